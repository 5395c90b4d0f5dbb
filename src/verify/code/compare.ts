// Compares what a candidate returned or printed with what the row expects. Both are plain data by now.
import { isRecord } from "../../base/objects.js";

function close(actual: number, expected: number, tolerance: number): boolean {
  return actual === expected || Math.abs(actual - expected) <= tolerance * Math.max(1, Math.abs(expected));
}

/** An integer beyond 2^53 arrives as `{ $int: digits }`, and the row may hold it as text. */
export function sameValue(actual: unknown, expected: unknown, tolerance: number): boolean {
  if (isRecord(actual) && typeof actual.$int === "string")
    return typeof expected === "number" ? Number(actual.$int) === expected : actual.$int === String(expected);
  if (typeof actual === "number" && (typeof expected === "number" || typeof expected === "bigint")) {
    const wanted = Number(expected);
    // A large whole number is exact: one part in a million would hide an error of thousands.
    const exact =
      Number.isInteger(wanted) && (Number.isInteger(actual) || Math.abs(wanted) * tolerance > 0.01);
    return close(actual, wanted, exact ? 1e-16 : tolerance);
  }
  if (Array.isArray(expected))
    return (
      Array.isArray(actual) &&
      actual.length === expected.length &&
      expected.every((item, index) => sameValue(actual[index], item, tolerance))
    );
  if (!isRecord(expected)) return actual === expected;
  const keys = Object.keys(expected);
  return (
    isRecord(actual) &&
    Object.keys(actual).length === keys.length &&
    keys.every((key) => Object.hasOwn(actual, key) && sameValue(actual[key], expected[key], tolerance))
  );
}

const DECIMAL = /^[+-]?(?:\d*\.\d+(?:e[+-]?\d+)?|\d+e[+-]\d+)$/i;
const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

export function hasDecimals(output: string): boolean {
  return /\d\.\d|\de[+-]\d/i.test(output) && output.split(/\s+/).some((word) => DECIMAL.test(word));
}

export interface Precision {
  tolerance: number;
  /** The problem's answers are real numbers, so where one happens to be whole, `4.0` is as good as `4`. */
  real: boolean;
}

function tokens(text: string): string[][] {
  return text
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
}

/** Line by line and word by word. Two integers are compared exactly. */
export function sameOutput(actual: string, expected: string, { tolerance, real }: Precision): boolean {
  const got = tokens(actual);
  const wanted = tokens(expected);
  const sameWord = (word: string, gold: string): boolean => {
    if (word === gold) return true;
    const isInexact = DECIMAL.test(gold) || (real && DECIMAL.test(word) && NUMBER.test(gold));
    return isInexact && NUMBER.test(word) && close(Number(word), Number(gold), tolerance);
  };
  return (
    got.length === wanted.length &&
    wanted.every(
      (line, row) =>
        got[row]?.length === line.length &&
        line.every((gold, column) => sameWord(got[row]?.[column] ?? "", gold)),
    )
  );
}
