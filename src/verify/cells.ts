import { InputError } from "../base/errors.js";
import { toJson } from "../base/json.js";
import type { Row } from "../data/types.js";

const PYTHON_WORDS: Record<string, string> = { True: "true", False: "false", None: "null" };
const PYTHON_ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t" };
const TOKEN =
  /(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')(?:\s+(?=["']))?|\b(?:True|False|None)\b|,?\s?[)\]]|\(/gs;

function asJson(token: string): string {
  if (token === "(") return "[";
  if (!/^["']/.test(token)) return PYTHON_WORDS[token] ?? "]";
  // NumPy puts only white space between the texts of a list.
  if (/\s$/.test(token)) return `${asJson(token.trimEnd())},`;
  const text = token
    .slice(1, -1)
    .replace(/\\(x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8}|.)/gs, (_, code: string) =>
      code.length > 1
        ? String.fromCodePoint(Number.parseInt(code.slice(1), 16))
        : (PYTHON_ESCAPES[code] ?? code),
    );
  return JSON.stringify(text);
}

/**
 * A cell that may hold a list or a record as text: JSON, or Python's notation, which pandas writes to CSV.
 * Anything else comes back as it is.
 */
export function structured(cell: unknown): unknown {
  if (typeof cell !== "string" || !/^\s*[[{]/.test(cell)) return cell;
  return parseLiteral(cell) ?? cell;
}

/** The value that `text` spells in JSON or in Python's notation, or undefined. */
export function parseLiteral(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    try {
      return JSON.parse(text.replace(TOKEN, asJson));
    } catch {
      return undefined;
    }
  }
}

export function cellText(row: Row, column: string): string {
  const value = row[column];
  if (value == null) throw new InputError(`the row has no column ${column}`);
  return typeof value === "object" ? toJson(value) : String(value);
}

/** Replaces each `{{NAME}}` for which `textOf` has a text. */
export function fillTemplate(template: string, textOf: (name: string) => string | undefined): string {
  return template.replace(/\{\{(\w+)\}\}/g, (whole, name: string) => textOf(name) ?? whole);
}
