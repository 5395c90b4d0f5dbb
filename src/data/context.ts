// What a row's other columns add to its prompt: a system message, earlier turns, options and tools. A column that
// the prompt template reads is shown there, and nowhere else.
import { isRecord } from "../base/objects.js";
import { ColumnFinder, contextColumns, isFilled } from "./columns.js";
import { parseExactJson } from "./formats/exact-json.js";
import { isSameTurn, toMessages } from "./messages.js";
import { readsAny } from "./placeholders.js";
import type { ToolDefinition, TranscriptMessage } from "./transcript.js";
import type { Row } from "./types.js";

function cellOf(row: Row, field: keyof typeof contextColumns, template?: string): unknown {
  const finder = new ColumnFinder(row);
  const column = finder.nameOf(contextColumns[field]);
  return column === undefined || readsAny(template, [column]) ? undefined : finder.get(column);
}

/** The value that a cell spells as JSON, or else the cell itself. */
export function decoded(cell: unknown): unknown {
  try {
    return typeof cell === "string" ? parseExactJson(cell) : cell;
  } catch {
    return cell;
  }
}

export function systemOf(row: Row, template?: string): string | undefined {
  const cell = cellOf(row, "system", template);
  return typeof cell === "string" ? cell : undefined;
}

/** From a list of turns, or of [question, reply] pairs. Undefined if the row has neither. */
export function historyOf(row: Row, template?: string): TranscriptMessage[] | undefined {
  const cell = decoded(cellOf(row, "history", template));
  if (!Array.isArray(cell)) return undefined;
  const turnsOfPair = ([question, reply]: unknown[]): unknown[] => [
    { role: "user", content: question },
    { role: "assistant", content: reply },
  ];
  return toMessages(
    cell.flatMap((item) => (Array.isArray(item) && item.length === 2 ? turnsOfPair(item) : item)),
  );
}

/** `turns` after the row's system message and history, unless they already have those. */
export function withContext(
  row: Row,
  turns: readonly TranscriptMessage[],
  template?: string,
): TranscriptMessage[] {
  const start = turns[0]?.role === "system" ? 1 : 0;
  const history = (historyOf(row, template) ?? []).filter(({ role }) => start === 0 || role !== "system");
  const isRepeated = history.every((turn, index) => isSameTurn(turn, turns[start + index]));
  const all = turns.toSpliced(start, 0, ...(isRepeated ? [] : history));
  const system = systemOf(row, template);
  return system === undefined || all[0]?.role === "system"
    ? all
    : [{ role: "system", content: system }, ...all];
}

const letterColumns = ["A", "B"];

/** The cell that holds a multiple-choice row's options, or the row itself if it has a column for each letter. */
export function optionsOf(row: Row, template?: string): unknown {
  if (readsAny(template, [...contextColumns.choices, ...letterColumns])) return undefined;
  const cell = decoded(cellOf(row, "choices")) ?? row;
  if (Array.isArray(cell)) return cell.length > 1 && !cell.some(isRecord) ? cell : undefined;
  // Text that is no JSON may be a list in Python's notation.
  if (!isRecord(cell)) return /^\s*[[{]'/.test(String(cell)) ? cell : undefined;
  const isLettered = letterColumns.every((letter) => isFilled(cell[letter]));
  return isLettered || (cell !== row && Array.isArray(cell.text)) ? cell : undefined;
}

const listMarks = [
  [/(?<!\w)A[).:\]]/i, /(?<!\w)B[).:\]]/i],
  [/(?<!\w)1[).:\]]\s/, /(?<!\w)2[).:\]]\s/],
  [/^[-*•] .*\n+[-*•] /m],
];

/** Whether a text has a lettered, numbered or bulleted list. */
export function hasList(text: string): boolean {
  return listMarks.some((marks) => marks.every((mark) => mark.test(text)));
}

function toDefinition(tool: unknown): ToolDefinition | undefined {
  const given = decoded(tool);
  const inner = isRecord(given) && isRecord(given.function) ? given.function : given;
  if (!isRecord(inner) || typeof inner.name !== "string") return undefined;
  const { type: _, input_schema, inputSchema, ...rest } = inner;
  const parameters = decoded(inner.parameters ?? input_schema ?? inputSchema);
  const described = { ...rest, name: inner.name, ...(isRecord(parameters) && { parameters }) };
  return { type: "function", function: described };
}

/** In OpenAI's layout, whichever the row has. Undefined if it has no definitions of tools. */
export function toolsOf(row: Row, template?: string): ToolDefinition[] | undefined {
  const cell = decoded(cellOf(row, "tools", template));
  const tools = [cell].flat().map(toDefinition);
  return tools.length > 0 && tools.every((tool) => tool !== undefined) ? tools : undefined;
}

/** The row's tools, unless the text of `turns` declares them already, as the system message of Hermes's data does. */
export function undeclaredTools(row: Row, turns: readonly TranscriptMessage[]): ToolDefinition[] | undefined {
  const tools = toolsOf(row);
  if (!tools) return undefined;
  const text = turns
    .flatMap(({ role, content }) => (role === "system" || role === "user" ? content : []))
    .join("\n");
  const declared = Array.from(text.matchAll(/["']name["']: ?["']([^"'\n]+)/g), ([, name]) => name);
  return tools.every((tool) => declared.includes(tool.function.name)) ? undefined : tools;
}
