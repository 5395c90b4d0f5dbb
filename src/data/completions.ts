// Completions that were made elsewhere, as a file's rows hold them.

import { ColumnFinder } from "./columns.js";
import type { Prompt, Row } from "./types.js";

export function isTrue(cell: unknown): boolean {
  return /^(true|yes|1)$/i.test(String(cell).trim());
}

/** A reply of several turns is judged on what the assistant wrote. */
export function replyText(reply: Prompt): string {
  if (typeof reply === "string") return reply;
  return reply.flatMap(({ role, content }) => (role === "assistant" ? [content] : [])).join("\n");
}

/** Whether the row says that a token cap cut its completion short. */
export function isTruncated(row: Row): boolean {
  const columns = new ColumnFinder(row);
  return isTrue(columns.get("truncated")) || columns.get("finish_reason") === "length";
}
