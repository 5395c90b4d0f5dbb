// Which columns a prompt template reads: `{column}` and `{{column}}`. Braces that belong to LaTeX are no
// placeholders, since filling `\boxed{answer}` would hand the model its gold answer.
import { plainName } from "./columns.js";

// A command, superscript or subscript with its arguments. `\n` and `\t` are more likely unexpanded escapes,
// and the underscore of `{a}_{b}` joins two placeholders.
const command = String.raw`(?:\\(?![nt]\{)[A-Za-z]+(?:\[[^\]]*\])?|\^|(?<!\})_)`;
const argument = String.raw`\{(?:[^{}]|\{[^{}]*\})*\}`;
const latex = `${command}(?:_?${argument})+`;
const name = String.raw`[\p{L}_][\p{L}\p{N}_.-]*`;
const spacedName = String.raw`\s*(${name}(?: [\p{L}\p{N}_.-]+)*)\s*`;

/** A placeholder's column is in one of the two groups. A match with neither is LaTeX. */
export const placeholderPattern = new RegExp(String.raw`${latex}|\{\{${spacedName}\}\}|\{(${name})\}`, "gu");

/** The distinct columns that a template reads. */
export function placeholdersOf(template: string): string[] {
  const names = Array.from(template.matchAll(placeholderPattern), (match) => match[1] ?? match[2]);
  return [...new Set(names)].filter((each) => each !== undefined);
}

/** Whether the template reads one of these columns, or a part of one. */
export function readsAny(template: string | undefined, columns: readonly string[]): boolean {
  if (template === undefined) return false;
  const read = placeholdersOf(template).map((path) => plainName(path.replace(/\..*/s, "")));
  return columns.some((column) => read.includes(plainName(column)));
}
