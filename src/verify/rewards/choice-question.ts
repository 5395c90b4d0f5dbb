// The options of a multiple-choice row, and which of them is the gold one.

import { isRecord } from "../../base/objects.js";
import { ColumnFinder, contextColumns } from "../../data/columns.js";
import type { Row } from "../../data/types.js";
import { structured } from "../cells.js";
import { questionOf } from "../prompt.js";

const letters = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];

/** From each letter to its option's text, which is empty if the row does not give it. */
export type Choices = Map<string, string>;

/** Text without Markdown's emphasis, or LaTeX's delimiters, fonts and spaces. */
export function withoutMarkup(text: string): string {
  return text
    .replace(/\\(?:text|textbf|mathrm|mathbf) ?\{([^{}]*)\}/g, "$1")
    .replace(/\\[ ,;]|~/g, " ")
    .replace(/\\[()[\]]|\\(?=[$%])|[*_`$"“”]/g, "")
    .replace(/ {2,}/g, " ")
    .trim();
}

/** Text as options are compared: without markup, case or a closing full stop. */
export function plainText(text: string): string {
  return withoutMarkup(text).toLowerCase().replace(/\s+/g, " ").replace(/ ?\.$/, "");
}

function lettered(texts: unknown[]): Choices {
  const entry = (text: unknown, index: number): [string, string] => {
    const letter = letters[index] ?? "";
    return [letter, String(text).replace(new RegExp(`^\\(?${letter}(?:\\) ?|[.:] )`), "")];
  };
  return new Map(texts.slice(0, letters.length).map(entry));
}

/** The values under the keys A, B, C and so on, as far as they go. */
function underLetters(record: Record<string, unknown>): unknown[] {
  const missing = letters.findIndex((letter) => record[letter] == null);
  return letters.slice(0, missing < 0 ? undefined : missing).map((letter) => record[letter]);
}

/** An option may come as `{ label, text }`, or as `{ B: text }` with any other letters null. */
function optionText(option: unknown, index: number): unknown {
  if (!isRecord(option)) return option;
  return option.text ?? option.value ?? option.content ?? option[letters[index] ?? ""];
}

function optionsCell(row: Row): unknown {
  return structured(new ColumnFinder(row).first(contextColumns.choices));
}

/** The letter of the option that the row itself labels so, as ARC labels some 1 to 4. */
export function letterOfLabel(label: string, row: Row): string | undefined {
  const given = optionsCell(row);
  const labels = Array.isArray(given) ? given.map((option) => option?.label) : isRecord(given) && given.label;
  return Array.isArray(labels) ? letters[labels.map(String).indexOf(label)] : undefined;
}

/** A list, ARC's `{ text, label }`, an object by letter, or columns named by letter. */
export function listedChoices(row: Row): Choices | undefined {
  const given = optionsCell(row);
  const record = (typeof given === "object" && given !== null ? given : row) as Record<string, unknown>;
  const list = Array.isArray(given) ? given : Array.isArray(record.text) ? record.text : underLetters(record);
  return list.length >= 2 ? lettered(list.map(optionText)) : undefined;
}

function promptChoices(row: Row): Choices | undefined {
  const parts = questionOf(row.prompt)
    .slice(-20_000)
    .split(/(?:^|\s)\(?([A-Z])(?:\) ?|[.:] )/);
  let texts: string[] = [];
  for (let index = 1; index < parts.length; index += 2) {
    const text = parts[index + 1]?.split("\n")[0]?.trim() ?? "";
    // Worked examples come first, so a later A starts the list again.
    if (parts[index] === "A" && parts[index + 2] === "B") texts = [text];
    else if (texts.length > 0 && parts[index] === letters[texts.length]) texts.push(text);
  }
  return texts.length >= 2 ? lettered(texts) : undefined;
}

export function choicesOf(row: Row): Choices {
  return listedChoices(row) ?? promptChoices(row) ?? lettered(Array(10).fill(""));
}

/** The letter of the one option with this text. */
export function letterOfText(text: string, choices: Choices): string | undefined {
  // Only between digits does a space matter: 1 1/2 is not 11/2.
  const compact = (spaced: string): string => plainText(spaced).replace(/(?<!\d) | (?!\d)/g, "");
  const wanted = compact(text);
  const found = [...choices].filter(([, option]) => wanted !== "" && compact(option) === wanted);
  return found.length === 1 ? found[0]?.[0] : undefined;
}

/** The gold may be a letter, an option's text, or an index that counts from `firstIndex`. */
export function goldLetter(row: Row, choices: Choices, firstIndex: number): string | undefined {
  const gold = row.answer ?? row.answerKey;
  if (!["string", "number", "boolean"].includes(typeof gold)) return undefined;
  const text = String(gold).trim();
  const byLabel = letterOfLabel(text, row);
  if (byLabel) return byLabel;
  const offered = (letter: string | undefined): string | undefined =>
    choices.has(letter ?? "") ? letter : undefined;
  const byIndex = /^\d+$/.test(text) ? offered(letters[Number(text) - firstIndex]) : undefined;
  const byLetter = offered(/^\(?([A-Z])[).]?$/i.exec(text)?.[1]?.toUpperCase());
  const byText = letterOfText(text, choices);
  if (typeof gold === "number") return byIndex ?? byText;
  return byLetter ?? byText ?? byIndex ?? offered(/^\(?([A-Z])[).:] /.exec(text)?.[1]);
}
