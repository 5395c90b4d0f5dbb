// Which of a row's columns hold its tests, and which seem to and are not run.
import { isRecord } from "../../base/objects.js";
import { plainName } from "../../data/columns.js";
import type { Row } from "../../data/types.js";
import { isPacked } from "./test-cell.js";

/** Of each group the first column that is present counts; groups add up. */
const TEST_COLUMNS = [
  [
    "test_list",
    "test",
    "tests",
    "test_cases",
    "unit_tests",
    "test_code",
    "input_output",
    "verification_info",
  ],
  ["public_tests", "public_test_cases"],
  ["private_tests", "private_test_cases"],
  ["hidden_tests", "hidden_test_cases"],
  ["challenge_test_list"],
  ["generated_tests"],
].map((names) => names.map(plainName));
const SETUP_COLUMNS = ["test_imports", "test_setup_code"].map(plainName);

export function isPresent(value: unknown): boolean {
  return value != null && value !== "" && !(Array.isArray(value) && value.length === 0);
}

function filledColumns(row: Row): string[] {
  return Object.keys(row).filter((column) => isPresent(row[column]) && row[column] !== "[]");
}

/** The columns that are run unless the user names others. */
export function usualTestColumns(row: Row): string[] {
  const present = new Map(filledColumns(row).map((column) => [plainName(column), column]));
  return TEST_COLUMNS.flatMap((names) => names.map((name) => present.get(name)).find(Boolean) ?? []);
}

function looksLikeTests(cell: unknown): boolean {
  if (Array.isArray(cell)) return cell.some(looksLikeTests);
  if (isRecord(cell)) return Object.keys(cell).some((key) => /input|output|expected|stdin|test/.test(key));
  const marks = /assert|expect\(|["'](?:inputs?|stdin|expected)["']/;
  return isPacked(cell) || (typeof cell === "string" && marks.test(cell));
}

export function unusedTestColumns(row: Row): string[] {
  const used = usualTestColumns(row);
  return filledColumns(row).filter((column) => {
    const name = plainName(column);
    const isNamedSo = /test|assert|check|cases|inputoutput|verification/.test(name.replace("contest", ""));
    const isRepeat = used.some((other) => row[other] === row[column]);
    return isNamedSo && !isRepeat && !SETUP_COLUMNS.includes(name) && looksLikeTests(row[column]);
  });
}
