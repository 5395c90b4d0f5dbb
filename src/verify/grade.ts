// Scores completions that already exist, in order and in flat memory.

import { isDeepStrictEqual } from "node:util";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { completionText, isTruncated } from "../data/completions.js";
import { type Columns, type DataSource, placeOf, streamRows } from "../data/source.js";
import type { Prompt, Row } from "../data/types.js";
import type { Fault, TermFaults } from "./faults.js";
import { createScorer, type Scored, type Scorer, type ScorerOptions } from "./scorer.js";
import type { RewardSpec } from "./spec.js";
import type { StepScore, Verdict } from "./types.js";

export interface Grade {
  /** The weighted sum of the rewards. Null if the row can't be judged. */
  score: number | null;
  /** Whether the outcome reached its threshold. Null if it can't judge the row. */
  correct: boolean | null;
  /** What the outcome read as the answer. */
  answer: string | null;
  reason: string;
  steps?: StepScore[];
  metrics?: Record<string, number>;
  /** Each reward's own verdict by name, if there are several. */
  terms?: Record<string, Verdict>;
}

export interface GradedRow extends Grade {
  /** The row's position, from 1. */
  index: number;
  row: Row;
}

export interface GradeOptions<R = Row> extends Pick<ScorerOptions, "extra"> {
  /** Rows with a `completion`: a file, a hub data set, or a list. */
  data: DataSource;
  rewards: readonly RewardSpec<R>[];
  columns?: Columns;
  /** How many rows are scored at once. */
  concurrency?: number;
  signal?: AbortSignal;
  /** Hears of anything in the data that was skipped or guessed. */
  onWarning?: (message: string) => void;
  onFault?: (fault: Fault) => void;
  /** Receives the count of each reward's faults when the rows end. */
  onEnd?: (faults: readonly TermFaults[]) => void;
}

const largestGroup = 4096;

function reasonOf(verdict: Verdict): string {
  return verdict.reason ?? (verdict.score === null ? "could not be judged" : `scored ${verdict.score}`);
}

function gradeOf({ reward, correct, answer, verdicts }: Scored, { terms }: Scorer): Grade {
  const grade = { score: reward, correct, answer: answer ?? null };
  if (terms.length === 1) {
    const verdict = at(verdicts, 0);
    const { steps, metrics } = verdict;
    return { ...grade, reason: reasonOf(verdict), ...(steps && { steps }), ...(metrics && { metrics }) };
  }
  const named = terms.map(({ name }, index) => [name, at(verdicts, index)] as const);
  const reason = named.map(([name, verdict]) => `${name}: ${reasonOf(verdict)}`).join("; ");
  return { ...grade, reason, terms: Object.fromEntries(named) };
}

async function gradeGroup(scorer: Scorer, rows: Row[], signal: AbortSignal | undefined): Promise<Grade[]> {
  const completions = rows.map((row) => ({
    text: completionText(row),
    truncated: isTruncated(row),
    row,
  }));
  const scored = await scorer.scoreGroup({ row: at(rows, 0), completions, signal });
  return scored.map((one) => gradeOf(one, scorer));
}

/** Neighbouring rows with the same prompt and answer. A fault in the data comes after all the rows before it. */
async function* groupsOf(
  rows: AsyncIterable<Row>,
  grouped: boolean,
): AsyncGenerator<Row[] | { error: unknown }> {
  let group: Row[] = [];
  try {
    for await (const row of rows) {
      const [first] = group;
      if (first && !isDeepStrictEqual([first.prompt, first.answer], [row.prompt, row.answer]))
        yield group.splice(0);
      if (!grouped || row.prompt == null) yield [row];
      else if (group.push(row) > largestGroup) {
        group = [];
        throw new InputError(
          `${placeOf(row)}: a group reward takes at most ${largestGroup} rows with one prompt`,
        );
      }
    }
    if (group.length > 0) yield group;
  } catch (error) {
    if (group.length > 0) yield group;
    yield { error };
  }
}

/** Yields one result for each row, in order. */
export function grade<R = Row>(options: GradeOptions<R>): AsyncGenerator<GradedRow>;
export async function* grade(options: GradeOptions): AsyncGenerator<GradedRow> {
  const { data, columns, concurrency = 64, signal, onWarning } = options;
  if (!(Number.isInteger(concurrency) && concurrency > 0))
    throw new InputError("concurrency must be 1 or more");
  const scorer = await createScorer(options.rewards, { onFault: options.onFault, extra: options.extra });
  const pending: { rows: Row[]; grades: Promise<Grade[]> }[] = [];
  let index = 0;
  const oldest = async (): Promise<GradedRow[]> => {
    const { rows, grades } = at(pending.splice(0, 1), 0);
    return (await grades).map((one, place) => ({ index: ++index, ...one, row: at(rows, place) }));
  };
  try {
    let failure: { error: unknown } | undefined;
    for await (const rows of groupsOf(
      streamRows(data, { columns, require: ["completion"], signal, onWarning }),
      scorer.grouped,
    )) {
      if ("error" in rows) failure = rows;
      else {
        const grades = gradeGroup(scorer, rows, signal);
        // An abort rejects every group in flight, and only the first is awaited.
        grades.catch(() => {});
        if (pending.push({ rows, grades }) >= concurrency) for (const row of await oldest()) yield row;
      }
    }
    while (pending.length > 0) yield* await oldest();
    if (failure) throw failure.error;
    options.onEnd?.(scorer.faults);
  } finally {
    await scorer.close();
  }
}

/** Scores one completion. The rewards are loaded for this call alone, so use `grade` for many. */
export async function score<R = Row>(
  rewards: RewardSpec<R> | readonly RewardSpec<R>[],
  row: { completion: string; prompt?: Prompt; answer?: unknown; [column: string]: unknown },
): Promise<Grade> {
  const results: Grade[] = [];
  for await (const graded of grade<R>({ data: [row], rewards: [rewards].flat() })) {
    const { index: _, row: __, ...result } = graded;
    results.push(result);
  }
  return at(results, 0);
}
