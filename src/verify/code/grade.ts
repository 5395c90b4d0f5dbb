import { inspect } from "node:util";
import pLimit from "p-limit";
import { at } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { type Check, Refusal } from "../built-in.js";
import { escapeRegExp, parseLiteral } from "../cells.js";
import { excerpt } from "../sandbox/sandbox.js";
import type { RewardInput, Verdict } from "../types.js";
import { sameOutput, sameValue } from "./compare.js";
import { javascriptRunner } from "./javascript/runner.js";
import type { CodeOptions } from "./options.js";
import { calledNames, readProblem } from "./problem.js";
import { helpersOf, programsOf } from "./programs.js";
import { pythonRunner } from "./python.js";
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
  const { language, entry, setup } = problem;
  const { partial, timeout, memoryMb, outputMb } = options;
  const tests = problem.tests.map((test) => {
    if (test.kind === "call") return { kind: test.kind, source: test.call, args: test.args };
    return { kind: test.kind, source: test.kind === "io" ? test.input : test.source };
  });
  const checker = { helpers: helpersOf(problem), setup, tests, inPlace: testsInPlace(problem) };
  return { language, entry, programs, ...checker, partial, timeout, memoryMb, outputMb };
}

/** Why the test failed, or undefined if it passed. */
function failureOf(test: Test, { error, output = "" }: Outcome, tolerance: number): string | undefined {
  if (error !== undefined || test.kind === "script") return error;
  const show = (value: unknown): string => excerpt(inspect(value), 80);
  if (test.kind === "io")
    return sameOutput(output, test.output, tolerance)
      ? undefined
      : `printed ${show(output)}, expected ${show(test.output)}`;
  const value = parseLiteral(output);
  return test.expected.some((expected) => sameValue(value, expected, tolerance))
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
      const failure = outcome.fault ?? failureOf(at(problem.tests, done), outcome, options.tolerance);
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
  return {
    score(input) {
      let problem: Problem;
      try {
        problem = readProblem(input.row, options, input.response.slice(0, MAX_RESPONSE));
      } catch (error) {
        if (error instanceof InputError) return { score: null, reason: error.message };
        throw error;
      }
      const run = problem.language === "python" ? python() : javascript.run;
      return inSlot(() => runTests(problem, input, run, options));
    },
    close: javascript.close,
  };
}
