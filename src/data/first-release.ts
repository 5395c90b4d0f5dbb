// Release 0.1.0 misread some rows. A run that it trained on them can't be resumed, since its steps so far and its
// "before" measurement were made on other text. The hash of the rows shows only some of these cases.
import { isRecord } from "../base/objects.js";
import { ColumnFinder, isFilled, usualColumns } from "./columns.js";
import { hasList, optionsOf, toolsOf, undeclaredTools, withContext } from "./context.js";
import { summaryLabel } from "./formats/table-totals.js";
import { hasPreamble, placeOf } from "./layout.js";
import { asTurns, toMessages } from "./messages.js";
import type { TranscriptMessage } from "./transcript.js";
import type { Prompt, Row } from "./types.js";

/** The run's settings that decide what of a row is used. Without them, every part of a row counts. */
export interface RowUse {
  promptTemplate?: string;
  algorithm?: { kind: string };
}

/** The text of a `prompt` column that the row's conversation has replaced. */
function overridingPrompt({ prompt, original_prompt: original, messages }: Row): string | undefined {
  const isText = typeof original === "string" && isFilled(original) && !original.trimStart().startsWith("[");
  return isText && isFilled(messages) && Array.isArray(prompt) ? original : undefined;
}

/** The prompt that release 0.1.0 gave a row, by which a run of that release lists its held-out rows. */
export function promptInFirstRelease(row: Row): Prompt | undefined {
  if (hasPreamble({ ...row, prompt: row.original_prompt })) return String(row.original_prompt);
  const overriding = overridingPrompt(row);
  if (overriding !== undefined || !Array.isArray(row.prompt)) return overriding ?? row.prompt;
  // It took each of ShareGPT's turns for text, calls included, and knew only two of its roles.
  const written = new ColumnFinder(row).first(["original_messages", ...usualColumns.messages.slice(1)]);
  return row.prompt.map((turn, index) => {
    const given: unknown = Array.isArray(written) ? written[index] : undefined;
    if (!isRecord(given) || typeof given.value !== "string") return turn;
    const role = given.from === "human" || given.from === "gpt" ? turn.role : String(given.from);
    return { role, content: given.value };
  });
}

function promptFault(row: Row, template: string | undefined): string | undefined {
  const turns = toMessages(row.prompt) ?? asTurns(String(row.prompt ?? ""));
  const shown = withContext(row, turns, template);
  if (shown[0]?.role === "system" && turns[0]?.role !== "system") return "it ignored their system column";
  if (shown.length > turns.length) return "it ignored their history column";
  if (toolsOf(row, template) && undeclaredTools(row, shown)) return "it ignored their tools";
  const texts = [template ?? "", ...turns.map(({ content }) => content)];
  if (optionsOf(row, template) !== undefined && !texts.some(hasList))
    return "it left their options out of the prompt";
  if (hasPreamble({ ...row, prompt: row.original_prompt }))
    return "it took their code preamble for the question";
  if (overridingPrompt(row) !== undefined)
    return "it read their prompt column in place of their conversation";
  return turns.some(({ tool_calls }) => isFilled(tool_calls)) ? "it dropped their tool calls" : undefined;
}

function replyFault(row: Row): string | undefined {
  const sides = [row.messages, row.completion, row.chosen, row.rejected];
  const turns: TranscriptMessage[] = sides.flatMap((side) => toMessages(side) ?? []);
  if (turns.some(({ tool_calls }) => isFilled(tool_calls))) return "it dropped their tool calls";
  if (turns.some(({ reasoning_content }) => isFilled(reasoning_content))) return "it dropped their reasoning";
  if (turns.some(({ weight }) => weight === 0)) return "it trained on their turns of weight 0";
  const hasTurnsAsReply = [row.completion, row.chosen, row.rejected].some(Array.isArray);
  if (hasTurnsAsReply && toMessages(row.prompt)?.some(({ role }) => role === "assistant"))
    return "it trained on the replies in their prompts";
  const conversation = toMessages(row.messages) ?? [];
  const replies = conversation.filter(({ role }) => role === "assistant").length;
  const endsUnanswered = replies > 1 && conversation.at(-1)?.role !== "assistant";
  return endsUnanswered && isFilled(row.completion)
    ? "it ignored the completion beside their conversation"
    : undefined;
}

function tableFault(row: Row): string | undefined {
  if (!/\.[ct]sv(\.gz)?:\d+$/i.test(placeOf(row) ?? "")) return undefined;
  // The fields that were recognised come last, and repeat a cell.
  const cells = [...new Set(Object.values(row))].map((cell) => String(cell ?? ""));
  const label = summaryLabel(cells);
  return label && `it dropped the rows that begin with "${label}"`;
}

/** Why release 0.1.0 would have read or shown these rows differently, such as "it ignored their system column". */
export function misreadByFirstRelease(rows: readonly Row[], use: RowUse = {}): string | undefined {
  const trainsOnReplies = use.algorithm?.kind !== "online";
  for (const row of rows) {
    const fault =
      promptFault(row, use.promptTemplate) ??
      (trainsOnReplies ? replyFault(row) : undefined) ??
      tableFault(row);
    if (fault) return fault;
  }
  return undefined;
}
