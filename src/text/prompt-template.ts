// Fills `{column}` and `{{column}}` from a row. Braces that belong to LaTeX stay as they are: filling
// `\boxed{answer}` would hand the model its gold answer.
import { InputError } from "../base/errors.js";

type Columns = Readonly<Record<string, unknown>>;

// A command, superscript or subscript with its arguments. `\n` and `\t` are more likely unexpanded escapes,
// and the underscore of `{a}_{b}` joins two placeholders.
const command = String.raw`(?:\\(?![nt]\{)[A-Za-z]+(?:\[[^\]]*\])?|\^|(?<!\})_)`;
const argument = String.raw`\{(?:[^{}]|\{[^{}]*\})*\}`;
const latex = `${command}(?:_?${argument})+`;
const name = String.raw`[\p{L}_][\p{L}\p{N}_.-]*`;
const spacedName = String.raw`\s*(${name}(?: [\p{L}\p{N}_.-]+)*)\s*`;
const pattern = new RegExp(String.raw`${latex}|\{\{${spacedName}\}\}|\{(${name})\}`, "gu");

/** The distinct columns that a template reads. */
export function placeholdersOf(template: string): string[] {
  const names = Array.from(template.matchAll(pattern), (match) => match[1] ?? match[2]);
  return [...new Set(names)].filter((each) => each !== undefined);
}

/** A column by its name, or by a dotted path into nested objects. Undefined if it is absent or null. */
export function columnOf(columns: Columns, path: string): unknown {
  let value: unknown = columns;
  for (const key of Object.hasOwn(columns, path) ? [path] : path.split(".")) {
    value =
      typeof value === "object" && value && Object.hasOwn(value, key) ? (value as Columns)[key] : undefined;
  }
  return value ?? undefined;
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(textOf).join(", ")}]`;
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** `rowName` is called only for an error's message. */
export function fillTemplate(template: string, columns: Columns, rowName: () => string): string {
  return template.replace(pattern, (whole, double?: string, single?: string) => {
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
