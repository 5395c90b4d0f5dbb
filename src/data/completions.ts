// Completions that were made elsewhere, as a file's rows hold them.

import { ColumnFinder } from "./columns.js";
import { toMessages } from "./messages.js";
import type { ToolCall } from "./transcript.js";
import type { Prompt, Row } from "./types.js";

export function isTrue(cell: unknown): boolean {
  return /^(true|yes|1)$/i.test(String(cell).trim());
}

/** Calls are written in the tags that most models use, so that a reward can read them. */
export function turnText({
  content,
  tool_calls,
}: {
  content: string;
  tool_calls?: Pick<ToolCall, "function">[] | null;
}): string {
  const calls = (tool_calls ?? []).map(
    ({ function: call }) =>
      `<tool_call>\n{"name": ${JSON.stringify(call.name)}, "arguments": ${call.arguments}}\n</tool_call>`,
  );
  return [content, ...calls].filter(Boolean).join("\n");
}

/** A reply of several turns is judged on what the assistant wrote. */
export function replyText(reply: Prompt): string {
  if (typeof reply === "string") return reply;
  return reply.flatMap((turn) => (turn.role === "assistant" ? [turnText(turn)] : [])).join("\n");
}

/** The row's completion, with the calls of the turn that it was taken from. */
export function completionText({ completion, messages }: Row): string {
  const last = toMessages(messages)?.at(-1);
  return last?.role === "assistant" && last.content === completion
    ? turnText(last)
    : replyText(completion as Prompt);
}

/** Whether the row says that a token cap cut its completion short. */
export function isTruncated(row: Row): boolean {
  const columns = new ColumnFinder(row);
  return isTrue(columns.get("truncated")) || columns.get("finish_reason") === "length";
}
