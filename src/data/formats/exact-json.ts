// JSON in which a number that a double would change is kept as its text.
import { compareNumber, parse } from "lossless-json";

const deepestNesting = 200;

/** A value that `JSON.parse` could get wrong: 16 digits, a long exponent, or Python's words for special floats. */
const suspect = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]{1,16}[eE][+-]?\d{3}|NaN|Infinity)/;
const stringOrPythonFloat = /"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/g;

function parseLosslessly(text: string): unknown {
  const json = text.replace(stringOrPythonFloat, (token) => {
    if (token.startsWith('"')) return token;
    return token === "NaN" ? "null" : `"${token}"`;
  });
  const isExact = (digits: string): boolean =>
    /^-?\d+$/.test(digits)
      ? Number.isSafeInteger(Number(digits))
      : Number.isFinite(Number(digits)) && compareNumber(digits, String(Number(digits))) === 0;
  return parse(json, null, {
    parseNumber: (digits) => (isExact(digits) ? Number(digits) : digits),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

/** Code that copies or prints a row recurses, and would overflow its stack. */
function checkDepth(value: unknown, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  if (depth > deepestNesting) throw new SyntaxError(`nested more than ${deepestNesting} deep`);
  for (const inner of Array.isArray(value) ? value : Object.values(value)) checkDepth(inner, depth + 1);
}

/** Throws if `text` is no JSON. Python's `NaN`, which pandas writes for an empty cell, becomes null. */
export function parseExactJson(text: string): unknown {
  const value: unknown = suspect.test(text) ? parseLosslessly(text) : JSON.parse(text);
  if (text.length > 2 * deepestNesting) checkDepth(value, 1);
  return value;
}
