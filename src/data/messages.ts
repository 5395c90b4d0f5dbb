// Conversations as data sets hold them, and how they divide into a prompt and replies.
import { isRecord } from "../base/objects.js";
import type { Message, Prompt } from "./types.js";

const shareGptRoles = new Map([
  ["human", "user"],
  ["gpt", "assistant"],
]);

/** Text, or the OpenAI API's list of text parts. */
function textOf(content: unknown): string | undefined {
  if (typeof content === "string") return content;
  if (!Array.isArray(content)) return undefined;
  const parts = content.map((part) => (isRecord(part) ? part.text : undefined));
  return parts.every((part) => typeof part === "string") ? parts.join("") : undefined;
}

function toMessage(value: unknown): Message | undefined {
  if (!isRecord(value)) return undefined;
  if (typeof value.from === "string" && typeof value.value === "string") {
    return { role: shareGptRoles.get(value.from) ?? value.from, content: value.value };
  }
  const content = textOf(value.content ?? (value.tool_calls ? "" : undefined));
  if (typeof value.role !== "string" || content === undefined) return undefined;
  return { ...value, role: value.role, content };
}

/** Undefined unless `value` is a list of one or more text messages. */
export function toMessages(value: unknown): Message[] | undefined {
  if (!Array.isArray(value) || value.length === 0) return undefined;
  const messages = value.map(toMessage);
  return messages.every((message) => message !== undefined) ? messages : undefined;
}

/** A reply's text. A reply of several turns stays a list of messages. */
export function toReply(value: unknown): Prompt | undefined {
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  const messages = toMessages(isRecord(value) ? [value] : value);
  return messages?.length === 1 ? messages[0]?.content : messages;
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
  const length = sharedLength(first, second, (a, b) => a?.role === b?.role && a?.content === b?.content);
  if (length === 0) return undefined;
  return { prompt: first.slice(0, length), chosen: first.slice(length), rejected: second.slice(length) };
}
