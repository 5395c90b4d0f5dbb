// Fills a prompt template's placeholders from a row.
import { InputError } from "../base/errors.js";
import { ColumnFinder } from "../data/columns.js";
import { placeholderPattern } from "../data/placeholders.js";

export { placeholdersOf } from "../data/placeholders.js";

type Columns = Readonly<Record<string, unknown>>;

/** A column by its name in any case, or by a dotted path into nested objects. Undefined if it is absent or null. */
export function columnOf(columns: Columns, path: string): unknown {
  return new ColumnFinder(columns).first([path]);
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(textOf).join(", ")}]`;
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** `rowName` is called only for an error's message. */
export function fillTemplate(template: string, columns: Columns, rowName: () => string): string {
  return template.replace(placeholderPattern, (whole, double?: string, single?: string) => {
    const column = double ?? single;
    if (column === undefined) return whole;
    const value = columnOf(columns, column);
    if (value !== undefined) return textOf(value);
    const present = Object.keys(columns).filter((key) => columnOf(columns, key) !== undefined);
    throw new InputError(
      `promptTemplate reads the column "${column}", which ${rowName()} lacks (it has ${present.join(", ")}). ` +
        `Name one of those, or write { ${column} } with spaces to keep the braces as text.`,
    );
  });
}
