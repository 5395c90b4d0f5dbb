// Reads a row's tests, in the layouts that code data sets use.
import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import { parseLiteral, structured } from "../cells.js";
import type { Test } from "./types.js";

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
  ["private_tests", "hidden_tests", "challenge_test_list"],
  ["generated_tests"],
];
const INPUTS = ["input", "stdin", "inputs"];
const OUTPUTS = ["expected", "output", "expected_output", "stdout", "outputs", "expected_value"];

type Fields = Record<string, unknown>;

export function isPresent(value: unknown): boolean {
  return value != null && value !== "" && !(Array.isArray(value) && value.length === 0);
}

function pick(record: Fields, keys: string[]): unknown {
  const key = keys.find((name) => record[name] != null) ?? keys.find((name) => name in record);
  return key === undefined ? undefined : record[key];
}

/** JSON in which a BigInt keeps its digits. */
function toJson(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (!isRecord(value)) return JSON.stringify(value) ?? "null";
  return `{${Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${toJson(item)}`)}}`;
}

function asLines(value: unknown): string {
  return Array.isArray(value) ? value.join("\n") : String(value ?? "");
}

/** `asText`: values are cells of a table, so the text `[1, 2]` may stand for the list. */
function readCase(record: Fields, entry: string | undefined, asText: boolean): Test {
  const output = pick(record, OUTPUTS);
  const input = pick(record, INPUTS);
  if (output === undefined)
    throw new InputError(
      `a test case has no "expected" or "output" (it has: ${Object.keys(record).join(", ")})`,
    );
  const functional = record.testtype === "functional";
  const literal = typeof output === "string" && (asText || functional) ? parseLiteral(output) : undefined;
  const expected = literal === undefined ? [output] : [literal, output];
  if (typeof record.call === "string") return { kind: "call", call: record.call, expected };
  const given = structured(pick(record, ["args", "arguments"]));
  const piped = "stdin" in record || /^stdin/.test(String(record.testtype ?? record.type));
  if (given == null && (piped || !entry))
    return { kind: "io", input: asLines(input), output: asLines(output) };
  if (!entry) throw new InputError("the tests give arguments, but the row has no entry_point to call");
  const args = given ?? (functional ? String(input).split("\n").map(parseLiteral) : input);
  return { kind: "call", call: entry, args: toJson([asText ? structured(args) : args].flat()), expected };
}

function readCell(cell: unknown, entry: string | undefined, asText = false): Test[] {
  const value = structured(cell);
  if (!isPresent(value)) return [];
  if (typeof value === "string") return [{ kind: "script", source: value }];
  if (Array.isArray(value))
    return value.flatMap((item) => (isRecord(item) ? [readCase(item, entry, false)] : readCell(item, entry)));
  if (!isRecord(value)) throw new InputError(`the tests are ${toJson(value)}, not code or a list of cases`);
  const name = typeof value.fn_name === "string" && value.fn_name ? value.fn_name : entry;
  if (value.test_cases) return readCell(value.test_cases, name);
  // Parallel lists: `inputs` and `outputs` in APPS and TACO, `input` and `output` in CodeContests.
  const inputs = structured(value.inputs ?? (name ? undefined : value.input));
  const outputs = structured(value.outputs ?? value.output);
  const single = value.inputs == null && asText && typeof value.input === "string";
  if (single || !Array.isArray(inputs) || !Array.isArray(outputs)) return [readCase(value, name, asText)];
  if (inputs.length !== outputs.length)
    throw new InputError(`the tests have ${inputs.length} inputs but ${outputs.length} outputs`);
  // APPS wraps each expected value in a list of one.
  const wrapped = Boolean(value.fn_name) && outputs.every((item) => Array.isArray(item) && item.length === 1);
  return inputs.map((input, index) => {
    const test = readCase({ input, output: outputs[index] }, name, false);
    return wrapped && test.kind === "call"
      ? { ...test, expected: [outputs[index][0], outputs[index]] }
      : test;
  });
}

/** `entry` is the function that the row names or begins. With one, inputs are arguments; without, standard input. */
export function readTests(row: Row, entry: string | undefined, column: string | undefined): Test[] {
  const columns = column ? [column] : TEST_COLUMNS.map((names) => names.find((name) => isPresent(row[name])));
  let tests = columns.flatMap((name) => (name ? readCell(row[name], entry) : []));
  if (tests.length === 0 && !column) {
    const gold = structured(row.answer ?? row.ground_truth);
    if ([...INPUTS, "call", "args"].some((name) => name in row))
      tests = readCell(
        { ...row, ...(pick(row, OUTPUTS) === undefined && { output: row.answer }) },
        entry,
        true,
      );
    else if (typeof gold === "object" || /assert/.test(String(gold))) tests = readCell(gold, entry);
  }
  if (new Set(tests.map(({ kind }) => kind === "io")).size > 1)
    throw new InputError(
      'the row mixes tests on standard input with tests of functions; set the option "tests"',
    );
  if (tests.length > 0) return tests;
  const wanted = column ?? "test, test_list, tests, input and output, or call and expected";
  throw new InputError(`the row has no tests: expected a column ${wanted}`);
}
