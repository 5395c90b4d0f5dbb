// The names that data sets give to the fields we need, and how a name finds its column.
import { isRecord } from "../base/objects.js";
import type { KnownColumns } from "./formats/types.js";

/** From a field, such as `prompt`, to the column that holds it. A dot reaches into an object or a list. */
export type Columns = Record<string, string>;

/** Each field's usual columns, the likeliest first. */
export const usualColumns = {
  prompt: ["prompt", "question", "problem", "query", "instruction", "input"],
  answer: [
    "answer",
    "ground_truth",
    "reward_model.ground_truth",
    "gold",
    "gold_answer",
    "final_answer",
    "expected_answer",
    "correct_answer",
    "reference_answer",
    "gt_answer",
    "target",
    "solution",
  ],
  completion: [
    "completion",
    "response",
    "model_response",
    "model_output",
    "generation",
    "generated_text",
    "prediction",
    "output",
  ],
  messages: ["messages", "conversations", "conversation", "input.messages"],
  chosen: ["chosen", "preferred_output"],
  rejected: ["rejected", "non_preferred_output"],
} as const;

/** Columns that stay as they are in a row, and are shown to the model with its prompt. */
export const contextColumns = {
  system: ["system", "system_prompt", "system_message"],
  history: ["history"],
  choices: ["choices", "options"],
  tools: ["tools", "functions", "input.tools"],
} as const;

/** Columns that built-in rewards and trainers read by name. They are found in any case or spacing. */
const textColumns = [
  "chosen",
  "rejected",
  "solution",
  "trace",
  "target",
  "label",
  "level",
  "template",
  "test",
  "entry_point",
];
const structuredColumns = [
  "steps",
  "completions",
  "labels",
  "numbers",
  "nums",
  "choices",
  "test_list",
  "test_imports",
  "instruction_id_list",
  "kwargs",
  "reward_model",
  "extra_info",
];

const plainNames = new Map<string, string>();

/** `Ground Truth `, `groundTruth` and `ground_truth` are one name. */
export function plainName(column: string): string {
  let plain = plainNames.get(column);
  if (plain === undefined) {
    plain = column.toLowerCase().replace(/[\s_\u200b-]/g, "");
    if (plainNames.size < 1000) plainNames.set(column, plain);
  }
  return plain;
}

const standardNames = new Map([...textColumns, ...structuredColumns].map((name) => [plainName(name), name]));

/** The name by which rewards and trainers know this column, if they do. */
export function standardName(column: string): string | undefined {
  return standardNames.get(plainName(column));
}

/** A row's columns by name. An exact name wins over one that differs in case or spacing. */
export class ColumnFinder {
  #keys?: Map<string, string>;

  constructor(readonly record: Readonly<Record<string, unknown>>) {}

  #keyOf(name: string): string | undefined {
    if (!this.#keys) {
      this.#keys = new Map();
      for (const key of Object.keys(this.record).reverse()) this.#keys.set(plainName(key), key);
    }
    return this.#keys.get(plainName(name));
  }

  /** Undefined if there is no such column. */
  get(name: string): unknown {
    const key = this.#keyOf(name);
    if (key !== undefined) return this.record[Object.hasOwn(this.record, name) ? name : key];
    const dot = name.indexOf(".");
    if (dot < 0) return undefined;
    const outer = this.get(name.slice(0, dot));
    if (!isRecord(outer) && !Array.isArray(outer)) return undefined;
    return new ColumnFinder({ ...outer }).get(name.slice(dot + 1));
  }

  /** The value of the first of `names` that has one. */
  first(names: readonly string[]): unknown {
    for (const name of names) {
      const value = this.get(name);
      if (value !== undefined && value !== null) return value;
    }
    return undefined;
  }

  /** The first of `names` whose value `accepts` takes, as the row spells it. */
  nameOf(names: readonly string[], accepts: (value: unknown) => boolean = isFilled): string | undefined {
    const name = names.find((each) => accepts(this.get(each)));
    if (name === undefined || Object.hasOwn(this.record, name)) return name;
    return this.#keyOf(name) ?? name;
  }
}

/** Not a missing value, a blank cell or an empty list. */
export function isFilled(value: unknown): boolean {
  if (typeof value === "string") return !["", "[]", "{}"].includes(value.trim());
  return Array.isArray(value) ? value.length > 0 : value !== undefined && value !== null;
}

/** Makes the test of whether a column is one of `names`, in any case or spacing. */
export function among(names: readonly string[]): (column: string) => boolean {
  const plain = new Set(names.map(plainName));
  return (column) => plain.has(plainName(column));
}

/** `wanted` are the fields that the caller needs, and `placeholders` the columns that make up the prompt. */
export function knownColumns(
  columns: Columns,
  wanted: readonly string[],
  placeholders: readonly string[],
): KnownColumns {
  const { messages, prompt } = usualColumns;
  const structured = [...structuredColumns, ...messages];
  const named = Object.values(columns).flatMap((column) => [column, column.replace(/\..*/s, "")]);
  const namedStructured = Object.entries(columns).map(([field, column]) =>
    structured.includes(field) ? column : column.slice(0, Math.max(0, column.indexOf("."))),
  );
  return {
    isKnown: among([
      ...Object.values(usualColumns).flat(),
      ...textColumns,
      ...structured,
      ...named,
      ...wanted,
    ]),
    isPrompt: among([
      ...prompt,
      ...messages,
      "chosen",
      "completion",
      columns.prompt ?? "prompt",
      ...placeholders,
    ]),
    isStructured: among([...structured, ...namedStructured.filter(Boolean)]),
  };
}
