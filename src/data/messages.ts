// Conversations as data sets hold them, and how they divide into a prompt and replies.
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { parseExactJson } from "./formats/exact-json.js";
import type { TranscriptMessage } from "./transcript.js";
import { isAnnotated, linkCalls, readTurn } from "./turns.js";
import type { Prompt } from "./types.js";

/** The turns, or why `value` is no conversation. */
function readMessages(value: unknown): TranscriptMessage[] | string {
  if (!Array.isArray(value) || value.length === 0) return "it is no list of turns";
  const turns: TranscriptMessage[] = [];
  for (const [index, turn] of value.entries()) {
    try {
      turns.push(...readTurn(turn));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return `turn ${index + 1} ${error.message}`;
    }
  }
  linkCalls(turns);
  return turns;
}

/** Undefined unless `value` is a list of one or more text messages. */
export function toMessages(value: unknown): TranscriptMessage[] | undefined {
  const read = readMessages(value);
  return typeof read === "string" ? undefined : read;
}

/** How a list of turns begins, in JSON or in Python's notation. */
const conversationStart = /^\s*\[\s*\{\s*(["'])(role|content|from)\1/;

/** Tables, and some Parquet files, hold a conversation as JSON text. Any other value comes back as it is. */
export function decodeMessages(value: unknown): unknown {
  if (typeof value !== "string" || !conversationStart.test(value)) return value;
  try {
    return toMessages(parseExactJson(value)) ?? value;
  } catch {
    return value;
  }
}

/** What pandas writes to a table for a list of turns. As text, it would be shown with its brackets and keys. */
export function isPythonConversation(value: unknown): boolean {
  if (typeof value !== "string" || conversationStart.exec(value)?.[1] !== "'") return false;
  return /'(role|from)': '/.test(value) && value.trimEnd().endsWith("}]");
}

/** Why `value` can't be read as a conversation. Undefined if it can. */
export function faultOfMessages(value: unknown): string | undefined {
  if (isPythonConversation(value)) return "it is in Python's notation. Write it as JSON, with json.dumps";
  const read = readMessages(value);
  return typeof read === "string" ? read : undefined;
}

/** A reply's text. A reply of several turns, or with calls or reasoning, stays a list of messages. */
export function toReply(value: unknown): Prompt | undefined {
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const messages = toMessages(isRecord(value) ? [value] : value);
  return messages?.length === 1 && !messages.some(isAnnotated) ? messages[0]?.content : messages;
}

/** A prompt as turns: text is the user's. */
export function asTurns(prompt: Prompt): TranscriptMessage[] {
  return Array.isArray(prompt) ? prompt : [{ role: "user", content: prompt }];
}

export function isSameTurn(a: TranscriptMessage | undefined, b: TranscriptMessage | undefined): boolean {
  const calls = (turn?: TranscriptMessage): unknown => turn?.tool_calls?.map((call) => call.function) ?? [];
  return a?.role === b?.role && a?.content === b?.content && isDeepStrictEqual(calls(a), calls(b));
}

interface Pair {
  prompt: Prompt;
  chosen: unknown;
  rejected: unknown;
}

function sharedLength<T>(first: ArrayLike<T>, second: ArrayLike<T>, same: (a?: T, b?: T) => boolean): number {
  // Each side keeps at least its last item.
  const most = Math.min(first.length, second.length) - 1;
  let length = 0;
  while (length < most && same(first[length], second[length])) length++;
  return length;
}

/** Divides a preference pair whose two sides each begin with the prompt. Undefined if they share no start. */
export function dividePair(chosen: unknown, rejected: unknown): Pair | undefined {
  if (typeof chosen === "string" && typeof rejected === "string") {
    // The prompt ends before a space, so that it never ends inside a word or a token.
    let length = sharedLength(chosen, rejected, (a, b) => a === b);
    while (length > 0 && !/\s/.test(chosen.charAt(length))) length--;
    if (length === 0) return undefined;
    return {
      prompt: chosen.slice(0, length),
      chosen: chosen.slice(length),
      rejected: rejected.slice(length),
    };
  }
  const [first, second] = [toMessages(chosen), toMessages(rejected)];
  if (!first || !second) return undefined;
  const length = sharedLength(first, second, isSameTurn);
  if (length === 0) return undefined;
  return { prompt: first.slice(0, length), chosen: first.slice(length), rejected: second.slice(length) };
}
