// Lints traces and free-form steps, one at a time or a file of them.

import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import type { Reporter } from "../base/progress.js";
import { type Columns, type DataSource, placeOf, streamRows } from "../data/source.js";
import type { Prompt, Row } from "../data/types.js";
import { structured } from "./cells.js";
import { problemText } from "./expression/problem.js";
import { lintSteps, spansOf, splitSteps } from "./steps/lint-steps.js";
import type { LintFinding } from "./trace/findings.js";
import { gsm8kToTrace } from "./trace/gsm8k.js";
import { lintTrace } from "./trace/lint-trace.js";
import { looksLikeTrace } from "./trace/syntax.js";

export type { LintFinding };
export type LintKind = "trace" | "steps";

export interface LintInput {
  /** The problem, which a trace's givens should come from. */
  prompt?: Prompt;
  completion?: string;
  steps?: readonly string[];
  /** The default is `steps` if there are steps, and `trace` for a completion. */
  as?: LintKind;
}

export interface LintResult {
  /** No finding is an error. */
  ok: boolean;
  score: number;
  findings: LintFinding[];
}

export interface LintedRow extends LintResult {
  /** The row's position, from 1. */
  index: number;
  row: Row;
  kind: LintKind;
  /** The lines or steps that the findings count. */
  parts: readonly string[];
}

const textsSchema = z.object({ completion: z.string().optional(), steps: z.array(z.string()).optional() });
/** How many rows are read to tell whether a file's completions are traces or prose. */
const SAMPLE = 100;

function lintParts({ prompt = "", completion, steps, as }: LintInput): Omit<LintedRow, "index" | "row"> {
  const kind = as ?? (steps ? "steps" : "trace");
  const text = completion ?? steps?.join("\n");
  if (text === undefined) throw new InputError("lint needs a completion or steps");
  const spans = kind === "trace" ? undefined : steps ? spansOf(steps) : splitSteps(text);
  const { ok, score, findings } = spans
    ? lintSteps(spans, problemText(prompt))
    : lintTrace(text, problemText(prompt));
  return { ok, score, findings, kind, parts: spans?.map((span) => span.text) ?? text.split("\n") };
}

export function lint(input: LintInput): LintResult {
  const { ok, score, findings } = lintParts({ ...input, ...parseInput(textsSchema, input, "lint") });
  return { ok, score, findings };
}

function inputOf(row: Row): LintInput {
  const listed = structured(row.steps ?? undefined);
  // A table's cell may hold the steps as lines, and is empty in rows that have a completion instead.
  const steps =
    typeof listed !== "string"
      ? listed
      : listed === ""
        ? undefined
        : splitSteps(listed).map(({ text }) => text);
  const texts = { completion: row.completion ?? row.trace ?? (steps ? undefined : ""), steps };
  return { prompt: row.prompt, ...parseInput(textsSchema, texts, placeOf(row) ?? "lint") };
}

/** Completions are traces, unless none of them has a trace's line and some have equations in prose. */
function kindOfCompletions(inputs: LintInput[]): LintKind {
  const texts = inputs.flatMap(({ completion, steps }) => (steps ? [] : (completion ?? [])));
  const hasEquations = (text: string): boolean => lintSteps(splitSteps(text), "").steps.length > 0;
  return !texts.some(looksLikeTrace) && texts.some(hasEquations) ? "steps" : "trace";
}

/**
 * For each of GSM8K's worked solutions, a row to train on. Undefined if it does not convert, or if its trace
 * would teach something that the linter flags.
 */
export async function* convertRows(options: {
  data: DataSource;
  columns?: Columns;
  onWarning?: Reporter["onWarning"];
}): AsyncGenerator<{ prompt: Prompt; answer: string; completion: string } | undefined> {
  const { data, ...reading } = options;
  for await (const { prompt, answer } of streamRows(data, { ...reading, require: ["prompt", "answer"] })) {
    const completion = gsm8kToTrace({ question: problemText(prompt), answer: String(answer) });
    const report = completion === undefined ? undefined : lintTrace(completion, problemText(prompt));
    yield completion && report?.answer && report.findings.length === 0
      ? { prompt, answer: report.answer, completion }
      : undefined;
  }
}

/** Rows in order, in flat memory. */
export async function* lintRows(options: {
  data: DataSource;
  columns?: Columns;
  as?: LintKind;
  onWarning?: Reporter["onWarning"];
}): AsyncGenerator<LintedRow> {
  const { data, as, ...reading } = options;
  let kind = as;
  let index = 0;
  const held: [Row, LintInput][] = [];
  function* release(): Generator<LintedRow> {
    kind ??= kindOfCompletions(held.map(([, input]) => input));
    for (const [row, input] of held.splice(0)) {
      yield { index: ++index, row, ...lintParts({ ...input, as: as ?? (input.steps ? "steps" : kind) }) };
    }
  }
  try {
    for await (const row of streamRows(data, { ...reading, require: ["completion|steps|trace"] })) {
      if (held.push([row, inputOf(row)]) === SAMPLE || kind) yield* release();
    }
  } catch (error) {
    // The rows before a faulty one still get their results.
    yield* release();
    throw error;
  }
  yield* release();
}
