// Reads a row's tests, in the layouts that code data sets use.
import { stringify } from "lossless-json";
import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import { exactLiteral, openCell } from "./test-cell.js";
import { isPresent, usualTestColumns } from "./test-columns.js";
import type { Test } from "./types.js";

const INPUTS = ["input", "stdin", "inputs"];
const OUTPUTS = ["expected", "output", "expected_output", "stdout", "outputs", "expected_value"];

type Fields = Record<string, unknown>;

function pick(record: Fields, keys: string[]): unknown {
  const key = keys.find((name) => record[name] != null) ?? keys.find((name) => name in record);
  return key === undefined ? undefined : record[key];
}

/** JSON in which a BigInt keeps its digits. */
function exactJson(value: unknown): string {
  return stringify(value) ?? "null";
}

function isListOfOne(value: unknown): value is [unknown] {
  return Array.isArray(value) && value.length === 1;
}

function asLines(value: unknown): string {
  return Array.isArray(value) ? value.join("\n") : String(value ?? "");
}

/** The function that a test, or a set of tests, names for itself. */
function functionOf(record: Fields): string | undefined {
  const metadata = openCell(record.metadata);
  const name = record.fn_name ?? record.func_name ?? (isRecord(metadata) ? metadata.func_name : undefined);
  return typeof name === "string" && name ? name : undefined;
}

/** LiveCodeBench writes one argument a line, each as JSON. */
function argumentLines(input: unknown): unknown[] {
  return String(input).trim().split("\n").map(exactLiteral);
}

/** `asText`: values are cells of a table, so the text `[1, 2]` may stand for the list. */
function readCase(record: Fields, rowEntry: string | undefined, asText: boolean): Test {
  const entry = functionOf(record) ?? rowEntry;
  const output = pick(record, OUTPUTS);
  const input = pick(record, INPUTS);
  if (output === undefined)
    throw new InputError(
      `a test case has no "expected" or "output" (it has: ${Object.keys(record).join(", ")})`,
    );
  const functional = record.testtype === "functional";
  const literal = typeof output === "string" && (asText || functional) ? exactLiteral(output) : undefined;
  const expected: unknown[] = literal === undefined ? [output] : [literal, output];
  // Sets drawn from APPS wrap the expected value in a list of one.
  if (record.type === "function_call" && isListOfOne(output)) expected.unshift(output[0]);
  if (typeof record.call === "string") return { kind: "call", call: record.call, expected };
  const given = openCell(pick(record, ["args", "arguments"]));
  const piped = "stdin" in record || /^stdin/.test(String(record.testtype ?? record.type));
  if (given == null && (piped || !entry))
    return { kind: "io", input: asLines(input), output: asLines(output) };
  if (!entry) throw new InputError("the tests give arguments, but the row has no entry_point to call");
  const args = given ?? (functional ? argumentLines(input) : input);
  return { kind: "call", call: entry, args: exactJson([asText ? openCell(args) : args].flat()), expected };
}

function readCell(cell: unknown, entry: string | undefined, asText = false): Test[] {
  const value = openCell(cell);
  if (!isPresent(value)) return [];
  if (typeof value === "string") return [{ kind: "script", source: value }];
  if (Array.isArray(value))
    return value.flatMap((item) => (isRecord(item) ? [readCase(item, entry, false)] : readCell(item, entry)));
  if (!isRecord(value))
    throw new InputError(`the tests are ${exactJson(value)}, not code or a list of cases`);
  const name = functionOf(value) ?? entry;
  if (value.test_cases) return readCell(value.test_cases, name);
  // Parallel lists: `inputs` and `outputs` in APPS and TACO, `input` and `output` in CodeContests.
  const inputs = openCell(value.inputs ?? (name ? undefined : value.input));
  const outputs = openCell(value.outputs ?? value.output);
  const single = value.inputs == null && asText && typeof value.input === "string";
  if (single || !Array.isArray(inputs) || !Array.isArray(outputs)) return [readCase(value, name, asText)];
  if (inputs.length !== outputs.length)
    throw new InputError(`the tests have ${inputs.length} inputs but ${outputs.length} outputs`);
  const isNamed = functionOf(value) !== undefined;
  const isLines = (input: unknown): boolean =>
    typeof input === "string" && !argumentLines(input).includes(undefined);
  const layout = {
    type: isNamed && outputs.every(isListOfOne) ? "function_call" : undefined,
    testtype: isNamed && inputs.every(isLines) ? "functional" : undefined,
  };
  return inputs.map((input, index) => readCase({ input, output: outputs[index], ...layout }, name, false));
}

/** `entry` is the function that the row names or begins. With one, inputs are arguments; without, standard input. */
export function readTests(row: Row, entry: string | undefined, columns: string[] | undefined): Test[] {
  const absent = columns?.find((name) => !(name in row));
  if (absent) throw new InputError(`the row has no column ${absent}`);
  let tests = (columns ?? usualTestColumns(row)).flatMap((name) => readCell(row[name], entry));
  if (tests.length === 0 && !columns) {
    const gold = openCell(row.answer ?? row.ground_truth);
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
  const wanted = columns?.join(" or ") ?? "test, test_list, tests, input and output, or call and expected";
  throw new InputError(`the row has no tests: expected a column ${wanted}`);
}
