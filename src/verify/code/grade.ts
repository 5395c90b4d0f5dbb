import { inspect } from "node:util";
import pLimit from "p-limit";
import { at } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { escapeRegExp } from "../../base/regexp.js";
import type { Row } from "../../data/types.js";
import { type Check, Refusal } from "../built-in.js";
import { parseLiteral } from "../cells.js";
import { excerpt } from "../sandbox/sandbox.js";
import type { RewardInput, Verdict } from "../types.js";
import { hasDecimals, type Precision, sameOutput, sameValue } from "./compare.js";
import { javascriptRunner } from "./javascript/runner.js";
import type { CodeOptions } from "./options.js";
import { calledNames, readProblem } from "./problem.js";
import { helpersOf, programsOf } from "./programs.js";
import { pythonRunner } from "./python.js";
import { candidatePreambles } from "./starter.js";
import { unusedTestColumns } from "./test-columns.js";
import type { Job, Outcome, Problem, Runner, Test } from "./types.js";

const MAX_RESPONSE = 200_000;
/** With partial credit, tests after this many time-outs or crashes fail without being run. */
const MAX_SESSIONS = 3;

/** A test that calls the function as a statement can only be after what it does to its arguments. */
function testsInPlace(problem: Problem): boolean {
  const callee = [...calledNames(problem), "candidate"].map(escapeRegExp).join("|");
  const statement = new RegExp(`[^\\s(,[=]\\s*[\\n;][ \\t]*(?:${callee})(?:\\(\\)\\.\\w+)?\\(`);
  return problem.tests.some((test) => test.kind === "script" && statement.test(test.source));
}

function makeJob(problem: Problem, programs: string[], options: CodeOptions): Job {
  const { language, entry, starter, preamble, setup } = problem;
  const { partial, timeout, memoryMb, outputMb } = options;
  const tests = problem.tests.map((test) => {
    if (test.kind === "call") return { kind: test.kind, source: test.call, args: test.args };
    return { kind: test.kind, source: test.kind === "io" ? test.input : test.source };
  });
  return {
    language,
    entry,
    programs,
    helpers: helpersOf(problem),
    preamble,
    candidatePreambles: candidatePreambles(preamble, [starter, ...programs]),
    setup,
    tests,
    inPlace: testsInPlace(problem),
    partial,
    timeout,
    memoryMb,
    outputMb,
  };
}

function precisionOf({ tests, tolerance }: Problem, options: CodeOptions): Precision {
  return {
    tolerance: options.tolerance ?? tolerance ?? 1e-6,
    real: tolerance !== undefined || tests.some((test) => test.kind === "io" && hasDecimals(test.output)),
  };
}

/** Why the test failed, or undefined if it passed. */
function failureOf(test: Test, { error, output = "" }: Outcome, precision: Precision): string | undefined {
  if (error !== undefined || test.kind === "script") return error;
  const show = (value: unknown): string => excerpt(inspect(value), 80);
  if (test.kind === "io")
    return sameOutput(output, test.output, precision)
      ? undefined
      : `printed ${show(output)}, expected ${show(test.output)}`;
  const value = parseLiteral(output);
  return test.expected.some((expected) => sameValue(value, expected, precision.tolerance))
    ? undefined
    : `returned ${show(value)}, expected ${show(test.expected[0])}`;
}

async function runTests(
  problem: Problem,
  { response, signal }: RewardInput,
  run: Runner,
  options: CodeOptions,
): Promise<Verdict> {
  const tooLong = response.length > MAX_RESPONSE;
  const job = makeJob(problem, tooLong ? [] : programsOf(response, problem), options);
  const precision = precisionOf(problem, options);
  const total = problem.tests.length;
  let done = 0;
  let credit = 0;
  let reason: string | undefined;
  let stop = false;
  for (let session = 0; session < MAX_SESSIONS && done < total && !stop; session++) {
    signal.throwIfAborted();
    for await (const outcome of run({ ...job, tests: job.tests.slice(done) }, signal)) {
      // After a failure, the completion could have steered the way to this fault.
      if (outcome.fault && reason === undefined) return { score: null, reason: excerpt(outcome.fault) };
      const failure = outcome.fault ?? failureOf(at(problem.tests, done), outcome, precision);
      done++;
      credit += failure === undefined ? 1 : (outcome.share ?? 0);
      if (failure !== undefined) {
        reason ??= total > 1 && !outcome.hopeless ? `test ${done} of ${total}: ${failure}` : failure;
        stop = !options.partial || outcome.hopeless === true;
      }
      if (stop || outcome.dead || done === total) break;
    }
  }
  if (tooLong) reason = `the response is longer than ${MAX_RESPONSE} characters`;
  const passed = credit === total;
  return {
    score: options.partial ? credit / total : Number(passed),
    reason: passed ? "all tests passed" : excerpt(reason ?? "the tests did not finish"),
    answer: job.programs[0] ?? "",
  };
}

/** `warned` holds the columns that have been named already. */
function warnOfUnusedTests(row: Row, warned: Set<string>): void {
  for (const column of unusedTestColumns(row)) {
    if (warned.has(column)) continue;
    warned.add(column);
    process.emitWarning(
      `the column ${JSON.stringify(column)} seems to hold tests, and the code reward does not run them. ` +
        'List the columns to run in its option "tests".',
    );
  }
}

export function createCodeCheck(options: CodeOptions): Check {
  const javascript = javascriptRunner(options.concurrency);
  let opened: Runner | undefined;
  const python = (): Runner => {
    try {
      opened ??= pythonRunner(options);
      return opened;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new Refusal(`${error.message} Rows in JavaScript need no set-up: set "language: javascript".`);
    }
  };
  // JavaScript needs no set-up, so until a row is known to be Python a missing sandbox is no fault.
  if (options.language === "python" || options.python) python();
  const inSlot = pLimit(options.concurrency);
  const warned = new Set<string>();
  // Unpacked tests can be large, so a row is read only once its turn has come.
  const score = (input: RewardInput): Verdict | Promise<Verdict> => {
    if (options.tests === undefined) warnOfUnusedTests(input.row, warned);
    let problem: Problem;
    try {
      problem = readProblem(input.row, options, input.response.slice(0, MAX_RESPONSE));
    } catch (error) {
      if (error instanceof InputError) return { score: null, reason: error.message };
      throw error;
    }
    return runTests(problem, input, problem.language === "python" ? python() : javascript.run, options);
  };
  return {
    score: (input) => inSlot(score, input),
    close: javascript.close,
  };
}
