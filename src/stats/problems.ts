// Problems, and never rows, are the unit of every interval and test. A problem's score is the mean of its rows'.

import { groupBy, mean } from "../base/arrays.js";
import { count } from "./figures.js";
import type { PairedDifference, Score } from "./paired.js";
import { isJudgedScore, pairedDifference } from "./paired.js";
import type { ChangeVerdict } from "./verdict.js";
import { verdictOf } from "./verdict.js";

/** What is known of a held-out row besides its score. */
export interface ProblemTag {
  /** Equal for the rows of one problem, or with `splitBy` of one value. */
  problem: string;
  /** The model, or one that it descends from, was trained on it. */
  trainedOn?: boolean;
}

/** Fewer clean problems than this, beside some that were trained on, make no held-out set. */
export const leastCleanProblems = 5;

/** A score for each problem, in order of first appearance. It is NaN where none of the problem's rows has one. */
export function problemMeans<Item extends { problem?: string }>(
  rows: readonly Item[],
  read: (row: Item) => Score,
): number[] {
  const problems = groupBy(rows.entries(), ([place, { problem }]) => problem ?? place);
  return [...problems.values()].map((own) =>
    mean(own.map(([, row]) => Number(read(row) ?? Number.NaN)).filter(Number.isFinite)),
  );
}

export function countProblems(rows: readonly ProblemTag[]): number {
  return new Set(rows.map(({ problem }) => problem)).size;
}

/**
 * The rows that a comparison may use. Where too few are clean it gets them all, for the sake of its figures, and
 * `invalid` says why they prove nothing.
 */
export function withoutTrainedOn<Item extends ProblemTag>(
  rows: readonly Item[],
): { rows: readonly Item[]; trainedOn: number; invalid?: string } {
  const spoiled = new Set(rows.filter(({ trainedOn }) => trainedOn).map(({ problem }) => problem));
  const clean = rows.filter(({ problem }) => !spoiled.has(problem));
  if (spoiled.size === 0 || countProblems(clean) >= leastCleanProblems)
    return { rows: clean, trainedOn: spoiled.size };
  const invalid =
    `The model was trained on ${spoiled.size} of these ${count(countProblems(rows), "problem")}, in this run or an earlier one, and ` +
    `fewer than ${leastCleanProblems} others remain. Measure it on problems that are not in its training data.`;
  return { rows, trainedOn: spoiled.size, invalid };
}

/** Pairs two scores of each row, by problem. A row counts only if both sides judged it. */
export function pairByProblem<Item extends { problem?: string }>(
  rows: readonly Item[],
  before: (row: Item) => Score,
  after: (row: Item) => Score,
): PairedDifference {
  const judged = rows.filter((row) => isJudgedScore(before(row)) && isJudgedScore(after(row)));
  const sides = [problemMeans(judged, before), problemMeans(judged, after)] as const;
  const change = pairedDifference(...sides);
  // The t-test trusts a few shares that all moved alike. But that many coins fall one way with this probability.
  const leastP = Math.min(1, 2 ** (1 - change.gained - change.lost));
  const areShares = sides.flat().every((score) => score >= 0 && score <= 1);
  if (!areShares || leastP < 0.05 || change.p >= leastP) return change;
  return { ...change, p: leastP, low: Math.min(0, change.low), high: Math.max(0, change.high) };
}

export interface ProblemComparison extends PairedDifference {
  verdict: ChangeVerdict;
  /** For `invalid`: why, and the fix. */
  reason?: string;
  /** Problems that were trained on. They are left out, unless the verdict is `invalid`. */
  trainedOn?: number;
}

/** The comparison behind every "did it improve?". `unlike` says why the two sides were not measured alike, if so. */
export function compareProblems(
  rows: readonly (ProblemTag & { before: Score; after: Score })[],
  { measure, unlike }: { measure?: string; unlike?: string } = {},
): ProblemComparison {
  const usable = withoutTrainedOn(
    rows.filter(({ before, after }) => isJudgedScore(before) && isJudgedScore(after)),
  );
  const change = pairByProblem(
    usable.rows,
    ({ before }) => before,
    ({ after }) => after,
  );
  const reason = unlike ?? usable.invalid;
  return {
    ...change,
    verdict: reason ? "invalid" : verdictOf({ ...change, measure }),
    ...(reason && { reason }),
    ...(usable.trainedOn > 0 && { trainedOn: usable.trainedOn }),
  };
}
