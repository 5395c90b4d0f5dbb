// Works out from a row which language it is in, what it asks for and which code it gives.
import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import { structured } from "../cells.js";
import { isPresent, readTests } from "./layouts.js";
import { CODE_START, codeBlocks, definitions, languageNamed } from "./source.js";
import type { Language, Problem, Test } from "./types.js";

export interface Overrides {
  language?: Language | undefined;
  tests?: string | undefined;
  entryPoint?: string | undefined;
}

function textOf(...cells: unknown[]): string | undefined {
  return cells.find((cell): cell is string => typeof cell === "string" && cell.trim() !== "");
}

function fieldOf(cell: unknown, key: string): unknown {
  const record = structured(cell);
  return isRecord(record) ? record[key] : undefined;
}

function testSource(test: Test): string {
  return test.kind === "script" ? test.source : test.kind === "call" ? test.call : "";
}

const PYTHON_MARKS =
  /^[ \t]*(?:def \w+\(|assert [^=]|from [\w.]+ import |import [\w.]+$|print\()|\binput\(\)/m;
const SCRIPT_MARKS =
  /^[ \t]*(?:(?:const|let|var) [\w$[{][^\n=]*=|(?:export |async )*function[ *]+[\w$]+ ?[(<])|\bconsole\.\w+\(|\bassert\.\w+\(|===/m;

/** TypeScript stands for JavaScript too, of which it is a superset. */
function languageOfCode(text: string): Language | undefined {
  return PYTHON_MARKS.test(text) ? "python" : SCRIPT_MARKS.test(text) ? "typescript" : undefined;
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
  const given = definitions(starter, language).map(({ name }) => name);
  return /\bcheck\(candidate\b/.test(tests) ? given.at(-1) : given.findLast((name) => used.has(name));
}

/** The code in a prompt: its first fenced block of code, or what follows any opening prose. */
function codeOfPrompt(prompt: string): string {
  const fenced = codeBlocks(prompt).find(({ code }) => languageOfCode(code));
  if (fenced) return fenced.code;
  const opensWithCode = /^\s*(?:[/#"']|\w+ ?=|(?:type|interface|declare) )/.test(prompt);
  return opensWithCode ? prompt : prompt.slice(CODE_START.exec(prompt)?.index ?? 0);
}

/** Throws an InputError if the row can't be judged. `response` settles the language only where the row doesn't. */
export function readProblem(row: Row, overrides: Overrides = {}, response = ""): Problem {
  const prompt = typeof row.prompt === "string" ? row.prompt : (row.prompt?.at(-1)?.content ?? "");
  const named =
    overrides.entryPoint ??
    textOf(
      row.entry_point,
      row.entryPoint,
      row.fn_name,
      row.function_name,
      row.func_name,
      row.function,
      fieldOf(row.metadata, "func_name"),
      fieldOf(row.input_output, "fn_name"),
    )?.trim();
  const given = textOf(row.starter_code) ?? codeOfPrompt(prompt);
  const lastGiven = definitions(given, languageOfCode(given) ?? "python").at(-1)?.name;
  const tests = readTests(row, named ?? lastGiven?.replace(/^(?:main|solve|[A-Z].*)$/, ""), overrides.tests);
  const source = tests.map(testSource).join("\n");
  const language = overrides.language ?? detectLanguage(row, [source, given], prompt, response);
  const piped = tests.every(({ kind }) => kind === "io");
  // An entry point may be an expression, such as `Solution().twoSum`.
  const entry = piped
    ? undefined
    : (named?.match(/[\p{ID_Continue}$]+/u)?.[0] ?? inferEntry(given, source, language));
  const starter = definitions(given, language).some(({ name }) => name === entry) ? given : "";
  const setup = [structured(row.test_imports), row.test_setup_code].flat().filter(isPresent).join("\n");
  // HumanEval defines `check`, and leaves the call to the harness.
  const callCheck = (test: Test): Test => {
    if (test.kind !== "script" || !/^(?:def|function) check\(\w/m.test(test.source)) return test;
    if (/^[ \t]*check\(/m.test(test.source)) return test;
    if (!entry) throw new InputError("the test defines check(candidate), but the row has no entry_point");
    return { kind: "script", source: `${test.source}\n\ncheck(${named ?? entry})\n` };
  };
  return { language, entry, starter, setup, tests: tests.map(callCheck) };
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
