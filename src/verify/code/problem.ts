// Works out from a row which language it is in, what it asks for and which code it gives.
import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import { structured } from "../cells.js";
import { readTests } from "./layouts.js";
import { codeBlocks, definedNames, languageNamed, languageOfCode } from "./source.js";
import { givenCode, questionAndPreamble, solutionMethods, textOf } from "./starter.js";
import { isPresent } from "./test-columns.js";
import type { Language, Problem, Test } from "./types.js";

export interface Overrides {
  language?: Language | undefined;
  tests?: string | string[] | undefined;
  entryPoint?: string | undefined;
}

function fieldOf(cell: unknown, key: string): unknown {
  const record = structured(cell);
  return isRecord(record) ? record[key] : undefined;
}

function testSource(test: Test): string {
  return test.kind === "script" ? test.source : test.kind === "call" ? test.call : "";
}

function detectLanguage(row: Row, code: string[], prompt: string, response: string): Language {
  const named = textOf(
    row.language,
    row.lang,
    row.programming_language,
    fieldOf(row.verification_info, "language"),
  );
  const stated = named ? languageNamed(named) : undefined;
  // The column may as well name the prompt's human language.
  if (named && !stated && /^(?:java|c|cpp|c\+\+|c#|csharp|go|rust|ruby|php|kotlin|swift|scala)$/i.test(named))
    throw new InputError(`the row's language is ${named}; use the command reward for it`);
  const mentioned = /\b(?:python|javascript|typescript)\b/i.exec(`${row.task_id} ${prompt}`)?.[0];
  const written = codeBlocks(response).map(({ tag }) => languageNamed(tag));
  return (
    stated ??
    code.map(languageOfCode).find(Boolean) ??
    languageNamed(mentioned ?? "") ??
    written.findLast(Boolean) ??
    languageOfCode(response) ??
    "python"
  );
}

/** The last function of the starter code that the tests use, or its last of all if they take a `candidate`. */
function inferEntry(starter: string, tests: string, language: Language): string | undefined {
  const used = new Set(tests.match(/[\w$]+/g));
  const given = definedNames(starter, language);
  return /\bcheck\(candidate\b/.test(tests) ? given.at(-1) : given.findLast((name) => used.has(name));
}

/** Whether a test's arguments are all text that ends a line, or the question says where the text comes from. */
function readsAsInput(test: Test, row: Row, question: string): boolean {
  if (test.kind !== "call" || !test.args?.startsWith('["') || textOf(row.starter_code)) return false;
  return test.args.endsWith('\\n"]') || isPresent(row.input_output) || /standard input|stdin/i.test(question);
}

/** Where the row names no function, the last one that it shows is the one to call, unless the tests pipe text. */
function testsOf(row: Row, named: string | undefined, given: string, overrides: Overrides): Test[] {
  const columns = overrides.tests === undefined ? undefined : [overrides.tests].flat();
  if (named) return readTests(row, named, columns);
  const last = definedNames(given, languageOfCode(given) ?? "python").at(-1);
  const shown = solutionMethods(given).at(-1) ?? last?.replace(/^(?:main|solve|[A-Z].*)$/, "");
  const tests = readTests(row, shown, columns);
  const { question } = questionAndPreamble(row);
  return tests.every((test) => readsAsInput(test, row, question))
    ? readTests(row, undefined, columns)
    : tests;
}

/** The error that the question allows, as in "an absolute or relative error of at most 10^{-4}". */
function statedTolerance(question: string): number | undefined {
  const lead = /\b(?:error|tolerance)\b[^.]{0,120}|\bwithin\b[^.]{0,20} of\b/gi;
  const stated = question.match(lead)?.join("\n") ?? "";
  const power = /\b(?:1e|10 ?\^? ?[{(]? ?)[-−] ?(\d\d?)\b/i.exec(stated);
  const digits = Number(power?.[1]);
  return digits >= 2 && digits <= 12 ? Number(`1e-${digits}`) : undefined;
}

/** Throws an InputError if the row can't be judged. `response` settles the language only where the row doesn't. */
export function readProblem(row: Row, overrides: Overrides = {}, response = ""): Problem {
  const { question, preamble } = questionAndPreamble(row);
  const inColumns =
    overrides.entryPoint ??
    textOf(
      row.entry_point,
      row.entryPoint,
      row.fn_name,
      row.function_name,
      row.func_name,
      row.function,
      fieldOf(row.metadata, "func_name"),
    )?.trim();
  const given = givenCode(row, question);
  const tests = testsOf(row, inColumns, given, overrides);
  const [first] = tests;
  const named = inColumns ?? (first?.kind === "call" && first.args !== undefined ? first.call : undefined);
  const source = tests.map(testSource).join("\n");
  const language = overrides.language ?? detectLanguage(row, [source, given], question, response);
  const piped = tests.every(({ kind }) => kind === "io");
  // An entry point may be an expression, such as `Solution().twoSum`.
  const entry = piped
    ? undefined
    : (named?.match(/[\p{ID_Continue}$]+/u)?.[0] ?? inferEntry(given, source, language));
  const methods = solutionMethods(given);
  const method =
    named?.match(/^Solution\(\)\.(\w+)$/)?.[1] ??
    (entry === "Solution" ? methods.at(-1) : methods.find((name) => name === entry));
  const starts = definedNames(given, language).includes(method ? "Solution" : (entry ?? ""));
  const setup = [structured(row.test_imports), row.test_setup_code].flat().filter(isPresent).join("\n");
  // HumanEval defines `check`, and leaves the call to the harness.
  const callCheck = (test: Test): Test => {
    if (test.kind !== "script" || !/^(?:def|function) check\(\w/m.test(test.source)) return test;
    if (/^[ \t]*check\(/m.test(test.source)) return test;
    if (!entry) throw new InputError("the test defines check(candidate), but the row has no entry_point");
    const candidate = named ?? (method ? `Solution().${method}` : entry);
    return { kind: "script", source: `${test.source}\n\ncheck(${candidate})\n` };
  };
  return {
    language,
    entry,
    method,
    starter: starts ? given : "",
    preamble,
    setup,
    tests: tests.map(callCheck),
    tolerance: statedTolerance(question),
  };
}

/** The names that the tests call and don't define, for rows that name no entry point. */
export function calledNames({ entry, tests }: Problem): string[] {
  if (entry) return [entry];
  const source = tests.map(testSource).join("\n");
  const called = source.match(/(?<![\w$.])[A-Za-z_$][\w$]*(?= ?\()/g) ?? [];
  const known =
    /^(?:assert|not|and|or|in|if|for|while|function|set|sorted|list|tuple|len|abs|round|str|int|float|range)$/;
  return [...new Set(called)].filter((name) => !known.test(name));
}
