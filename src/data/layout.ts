// Turns a record in any of the usual layouts into a Row. Every original column stays; one whose name is needed
// for another value moves to `original_<name>`.

import { isDeepStrictEqual } from "node:util";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import { ColumnFinder, type Columns, isFilled, standardName, usualColumns } from "./columns.js";
import {
  asTurns,
  decodeMessages,
  dividePair,
  faultOfMessages,
  isPythonConversation,
  isSameTurn,
  toMessages,
  toReply,
} from "./messages.js";
import { readsAny } from "./placeholders.js";
import type { Message, Row } from "./types.js";

export interface LayoutOptions {
  columns?: Columns;
  /** Fields that every row must have. `completion|steps` asks for either. The default is `prompt`. */
  require?: readonly string[];
  promptTemplate?: string;
}

type Fields = Record<string, unknown>;

const places = new WeakMap<object, string>();

/** Where a row came from, such as `problems.jsonl:12`. Undefined for a copy of a row. */
export function placeOf(row: object): string | undefined {
  return places.get(row);
}

export function setPlace(row: Row, place: string): Row {
  places.set(row, place);
  return row;
}

/** In LeetCodeDataset, `prompt` is the code that runs before a solution, and the question is in `query`. */
export function hasPreamble({ prompt, query, entry_point }: Readonly<Fields>): boolean {
  const areTexts = typeof prompt === "string" && typeof query === "string";
  return (
    areTexts && String(entry_point).startsWith("Solution(") && /^(from|import) /.test(prompt.trimStart())
  );
}

function usualPrompt(finder: ColumnFinder): unknown {
  if (hasPreamble(finder.record)) return finder.get("query");
  const prompt = finder.first(usualColumns.prompt);
  // Alpaca's layout: `input` is what the instruction works on.
  const input = typeof prompt === "string" && prompt === finder.get("instruction") && finder.get("input");
  return typeof input === "string" && input.trim() !== "" ? `${prompt}\n\n${input}` : prompt;
}

function usualAnswer(finder: ColumnFinder, fields: Fields): unknown {
  // In BIG-Bench Mistake, `answer` is what the model said.
  if (finder.get("mistake_index") !== undefined) return finder.first(["target", "answer"]);
  // Beside a completion or steps, `label` is a verdict on them.
  const isGraded = fields.steps !== undefined || fields.completion !== undefined;
  return finder.first(usualColumns.answer) ?? (isGraded ? undefined : finder.first(["label"]));
}

/**
 * Whether a `prompt` column stays beside a conversation, of which `asked` is all but the last reply. It does if
 * it says the same, or if it is a problem of its own, as the opening question of a longer chat is.
 */
function outranks(prompt: unknown, asked: readonly Message[]): boolean {
  const own = toMessages(decodeMessages(prompt)) ?? asTurns(String(prompt));
  const trimmed = (turn?: Message): Message | undefined => turn && { ...turn, content: turn.content.trim() };
  const endsAlike = (count: number): boolean =>
    isSameTurn(trimmed(own.at(-count)), trimmed(asked.at(-count)));
  if (!asked.some(({ role }) => role === "user")) return true;
  if (asked.every((_, index) => endsAlike(index + 1))) return true;
  return asked.some(({ role }) => role === "assistant") && !endsAlike(1);
}

/** A conversation gives the prompt, and its last turn the completion if the assistant wrote it. */
function readConversation(fields: Fields, finder: ColumnFinder, columns: Columns): void {
  const messages = toMessages(decodeMessages(fields.messages));
  if (!messages) return;
  fields.messages = messages;
  const last = messages.at(-1);
  const answered = messages.length > 1 && last?.role === "assistant";
  const asked = answered ? messages.slice(0, -1) : messages;
  const own = finder.get("prompt");
  const hasOwnPrompt = "prompt" in columns || (isFilled(own) && outranks(own, asked));
  if (!hasOwnPrompt) fields.prompt = asked;
  const answersPrompt = !hasOwnPrompt || asked.every(({ role }) => role !== "assistant");
  if (answered && answersPrompt) fields.completion ??= last.content;
}

function readPair(fields: Fields, template: string | undefined): void {
  const [chosen, rejected] = [decodeMessages(fields.chosen), decodeMessages(fields.rejected)];
  if (chosen === undefined || rejected === undefined) return;
  // A template that is filled from other columns would never show what was moved into the prompt.
  const lacksPrompt =
    fields.prompt === undefined && (template === undefined || readsAny(template, ["prompt"]));
  const mayHoldPrompt = lacksPrompt || toMessages(chosen)?.[0]?.role.match(/^(user|system)$/);
  const pair = mayHoldPrompt ? dividePair(chosen, rejected) : undefined;
  fields.prompt = pair?.prompt ?? fields.prompt;
  fields.chosen = toReply(pair?.chosen ?? chosen) ?? chosen;
  fields.rejected = toReply(pair?.rejected ?? rejected) ?? rejected;
}

function recognise(finder: ColumnFinder, options: LayoutOptions): Fields {
  const { columns = {}, require: required = [], promptTemplate } = options;
  const fields: Fields = {
    prompt: usualPrompt(finder),
    completion: finder.first(usualColumns.completion),
    messages: finder.first(usualColumns.messages),
    answer: undefined,
  };
  for (const column of Object.keys(finder.record)) {
    const name = standardName(column);
    if (name !== undefined) fields[name] = finder.get(name) ?? undefined;
  }
  fields.chosen ??= finder.first(usualColumns.chosen);
  fields.rejected ??= finder.first(usualColumns.rejected);
  for (const [field, column] of Object.entries(columns)) fields[field] = finder.get(column) ?? undefined;

  // TRL's stepwise layout.
  if (Array.isArray(fields.completions) && Array.isArray(fields.labels)) fields.steps ??= fields.completions;
  readConversation(fields, finder, columns);
  readPair(fields, promptTemplate);
  if (!("answer" in columns)) fields.answer = usualAnswer(finder, fields);
  if (required.includes("completion") && Array.isArray(fields.steps))
    fields.completion ??= fields.steps.join("\n");

  const prompt = decodeMessages(fields.prompt);
  fields.prompt = typeof prompt === "number" ? String(prompt) : (toMessages(prompt) ?? prompt);
  fields.completion = toReply(decodeMessages(fields.completion)) ?? fields.completion;
  return fields;
}

function listColumns(record: Fields): string {
  const names = Object.entries(record).flatMap(([name, value]) =>
    isRecord(value) ? Object.keys(value).map((inner) => `${name}.${inner}`) : [name],
  );
  const shown = names.slice(0, 30).map((name) => JSON.stringify(name.slice(0, 60)));
  return names.length === 0
    ? "It has no columns."
    : `Its columns are ${shown.join(", ")}${names.length > 30 ? ", ..." : ""}.`;
}

function faultOf(row: Fields, field: string): string | undefined {
  const value = row[field];
  if (value === undefined) return "is missing";
  if (value === null) return "is empty";
  if (!["prompt", "completion", "chosen", "rejected"].includes(field)) return undefined;
  if (typeof value === "string" && !isPythonConversation(value))
    return field === "prompt" && value.trim() === "" ? "is empty" : undefined;
  const fault = faultOfMessages(value);
  return (
    fault && `must be text, or a list of messages that each have a role and a text content, but ${fault}`
  );
}

function checkRequired(row: Fields, record: Fields, wanted: string, place: string): void {
  const choices = wanted.split("|");
  const faults = choices.map((field) => faultOf(row, field));
  if (faults.includes(undefined)) return;
  const unread = isFilled(row.messages) && faultOfMessages(decodeMessages(row.messages));
  if (unread) throw new InputError(`${place}: the conversation can't be read: ${unread}.`);
  const present = faults.findIndex((fault) => fault !== "is missing");
  if (present >= 0) throw new InputError(`${place}: the ${choices[present]} ${faults[present]}.`);
  throw new InputError(
    `${place}: the row has no ${choices.join(" or ")}. ${listColumns(record)} ` +
      `If one of them holds it, name it: columns: { ${choices[0]}: NAME }, or --set columns.${choices[0]}=NAME.`,
  );
}

/** Makes the function that turns one source's records into rows, in order. */
export function rowMaker(options: LayoutOptions): (record: unknown, place: string) => Row {
  const { columns = {}, require: required = ["prompt"] } = options;
  const wantedNames = required.flatMap((wanted) => wanted.split("|"));
  let unchecked = Object.entries(columns);
  return (record, place) => {
    if (!isRecord(record))
      throw new InputError(`${place}: a row must be an object, such as { prompt, answer }.`);
    const finder = new ColumnFinder(record);
    // A name that even the first row lacks is a typing error. Later rows may leave out an optional column.
    for (const [field, column] of unchecked) {
      if (finder.get(column) !== undefined) continue;
      throw new InputError(
        `${place}: columns.${field} names "${column}", which the row lacks. ${listColumns(record)}`,
      );
    }
    unchecked = [];

    const row: Fields = {};
    // Adding to a spread copy is many times slower. `__proto__` would not be copied as a column.
    for (const name of Object.keys(record)) if (name !== "__proto__") row[name] = record[name];
    const fields = recognise(finder, options);
    for (const name of wantedNames) if (!(name in fields)) fields[name] = finder.get(name);
    for (const name in fields) {
      const [value, original] = [fields[name], row[name]];
      if (value === original || (value === undefined && !(name in columns))) continue;
      const isLost = original !== undefined && original !== null && !isDeepStrictEqual(original, value);
      if (isLost) row[`original_${name}`] = original;
      row[name] = value ?? null;
    }
    for (const wanted of required) checkRequired(row, record, wanted, place);
    // A caller that does not require a prompt does not read one.
    return setPlace(row as Row, place);
  };
}
