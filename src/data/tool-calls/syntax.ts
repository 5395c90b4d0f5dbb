// What every way of writing tool calls has in common.
import { parse } from "lossless-json";
import { messageOf } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { ToolDefinition } from "../transcript.js";

/** Numbers among the arguments are `LosslessNumber`s, so that a long id keeps its digits. */
export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

export interface MalformedCall {
  /** What the model wrote. */
  text: string;
  /** Why it is no call, in words that can be shown to the model. */
  problem: string;
}

/** A stretch of a reply: ordinary text, a call, or a failed attempt at one. */
export type ReplyPart = string | Call | MalformedCall;

export interface ReasoningTags {
  open: string;
  close: string;
}

export const thinkTags: ReasoningTags = { open: "<think>", close: "</think>" };

/** The text around each argument, where a call does not hold them as one JSON object. */
export interface ArgumentFrame {
  open(key: string): string;
  close: string;
  between: string;
  /** What stands on each side of a string. Without it, strings are JSON like every other value. */
  quote?: string;
}

/** The text around a call's arguments, for a grammar that forces a call. */
export interface CallFrame {
  open(name: string): string;
  close: string;
  /** Absent if a forced reply holds one call only. */
  between?: string;
  argument?: ArgumentFrame;
}

export interface CallSyntax {
  name: string;
  /** Every call starts with one of these, so the text before the first can be streamed. */
  openers: string[];
  /** Never throws, whatever the text. */
  split(text: string, tools: readonly ToolDefinition[]): ReplyPart[];
  frame?: CallFrame;
  /** The control token that ends a reply with calls, where that is not the usual end of a turn. */
  endToken?: string;
  /** Default: `thinkTags`. */
  reasoning?: ReasoningTags;
}

export function parseJson(text: string): unknown {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`it is not valid JSON: ${messageOf(error)}`);
  }
}

/** Checks a call's two parts. Arguments may be left out, or given as JSON text. */
export function callOf(name: unknown, given: unknown): Call {
  if (typeof name !== "string" || !/^[^\s<>"]+$/.test(name)) throw new Error("it names no tool");
  const values = typeof given === "string" ? parseJson(given) : (given ?? {});
  if (!isRecord(values) || Object.getPrototypeOf(values) !== Object.prototype)
    throw new Error("its arguments are not an object");
  return { name, arguments: values };
}

/** `{ "name": …, "arguments": … }`. Llama says `parameters`, and other models sometimes follow it. */
export function jsonCall(value: unknown): Call {
  if (!isRecord(value)) throw new Error("it is not a JSON object");
  return callOf(value.name, value.arguments ?? value.parameters);
}

/** What `read` finds, or else `text` as a malformed call. */
export function attempt(text: string, read: () => ReplyPart[]): ReplyPart[] {
  try {
    return read();
  } catch (error) {
    return [{ text, problem: messageOf(error) }];
  }
}

export function isMalformed(part: ReplyPart): part is MalformedCall {
  return typeof part !== "string" && "problem" in part;
}

export function isCall(part: ReplyPart): part is Call {
  return typeof part !== "string" && "name" in part;
}

interface Delimited {
  open: string;
  close: string;
  /** Throws if `body` is malformed. */
  read(body: string, tools: readonly ToolDefinition[]): ReplyPart[];
}

/** An argument may quote the closing tag, so this many of them are tried as a call's end. */
const closesTried = 4;

/** The call that `text` starts with, and how many characters it takes. */
function leadingCall(
  text: string,
  { open, close, read }: Delimited,
  tools: readonly ToolDefinition[],
): [parts: ReplyPart[], length: number] {
  let fault: [ReplyPart[], number] | undefined;
  let end = text.indexOf(close, open.length);
  for (let tried = 0; end >= 0 && tried < closesTried; tried++) {
    const [body, length] = [text.slice(open.length, end), end + close.length];
    const parts = attempt(text.slice(0, length), () => read(body, tools));
    if (!parts.every(isMalformed)) return [parts, length];
    fault ??= [parts, length];
    end = text.indexOf(close, length);
  }
  const next = text.indexOf(open, open.length);
  const length = next < 0 ? text.length : next;
  if (fault && fault[1] <= length) return fault;
  return [[{ text: text.slice(0, length), problem: `it does not end with ${close}` }], length];
}

/** For calls that stand between two tags. */
export function delimited(tags: Delimited): Pick<CallSyntax, "openers" | "split"> {
  return {
    openers: [tags.open],
    split(text, tools) {
      const parts: ReplyPart[] = [];
      let rest = text;
      for (let start = rest.indexOf(tags.open); start >= 0; start = rest.indexOf(tags.open)) {
        const [found, length] = leadingCall(rest.slice(start), tags, tools);
        parts.push(rest.slice(0, start), ...found);
        rest = rest.slice(start + length);
      }
      return [...parts, rest];
    },
  };
}
