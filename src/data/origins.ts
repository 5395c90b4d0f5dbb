// Which of a record's columns became which field of its row, for showing to the user.
import { type ColumnFinder, type Columns, contextColumns, isFilled, usualColumns } from "./columns.js";
import { historyOf, optionsOf, systemOf, toolsOf } from "./context.js";
import { hasPreamble } from "./layout.js";
import { placeholdersOf } from "./placeholders.js";
import type { Row } from "./types.js";

const candidates: Record<string, readonly string[]> = {
  ...usualColumns,
  answer: [...usualColumns.answer, "label"],
  completion: [...usualColumns.completion, ...usualColumns.messages, "steps"],
  steps: ["steps", "completions"],
};

function promptOrigins(record: ColumnFinder, { prompt }: Row): (string | undefined)[] {
  if (hasPreamble(record.record)) return ["query"];
  const same = record.nameOf(usualColumns.prompt, (value) => value === prompt);
  if (same !== undefined) return [same];
  const first = record.nameOf(usualColumns.prompt);
  if (Array.isArray(prompt))
    return [record.nameOf(usualColumns.messages) ?? first ?? record.nameOf(["chosen"])];
  if (first === undefined) return [record.nameOf(["chosen"])];
  return [first, first === record.nameOf(["instruction"]) ? record.nameOf(["input"]) : undefined];
}

export function originsOf(
  record: ColumnFinder,
  row: Row,
  { columns = {}, promptTemplate: template }: { columns?: Columns; promptTemplate?: string },
): { fields: Record<string, string[]>; otherColumns: string[] } {
  const found: Record<string, (string | undefined)[]> = {};
  for (const [field, names] of Object.entries(candidates)) {
    if (!isFilled(row[field])) continue;
    const same = record.nameOf(names, (value) => value === row[field]);
    found[field] = field === "prompt" ? promptOrigins(record, row) : [same ?? record.nameOf(names)];
  }
  if (systemOf(row, template)) found.system = [record.nameOf(contextColumns.system)];
  if (historyOf(row, template)) found.history = [record.nameOf(contextColumns.history)];
  if (toolsOf(row, template)) found.tools = [record.nameOf(contextColumns.tools)];
  if (optionsOf(row, template)) {
    const listed = record.nameOf(contextColumns.choices);
    found.choices = listed ? [listed] : Object.keys(record.record).filter((name) => /^[A-Z]$/.test(name));
  }
  for (const [field, column] of Object.entries(columns)) found[field] = [record.nameOf([column]) ?? column];
  if (template !== undefined)
    found.promptTemplate = placeholdersOf(template).map((name) => record.nameOf([name]) ?? name);

  const fields = Object.entries(found).map(
    ([field, names]) => [field, names.flatMap((name) => name ?? [])] as const,
  );
  const used = new Set(fields.flatMap(([, names]) => names.flatMap((name) => [name, name.split(".")[0]])));
  return {
    fields: Object.fromEntries(fields),
    otherColumns: Object.keys(record.record).filter((column) => !used.has(column)),
  };
}
