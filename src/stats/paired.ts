import { at, mean, range } from "../base/arrays.js";
import { binomialTail, bisect, fairCoinCdf, studentTail, z95 } from "./distributions.js";
import { type Estimate, isBinary, meanInterval } from "./intervals.js";
import { variance } from "./summary.js";

/** `value` is the mean of after less before. */
export interface PairedDifference extends Estimate {
  pairs: number;
  before: number;
  after: number;
  /** Pairs whose score rose. */
  gained: number;
  lost: number;
  /** Two-sided: exact McNemar for scores of 0 or 1, and otherwise the paired t-test. */
  p: number;
  test: "mcnemar" | "t";
}

export function exactMcNemar(gained: number, lost: number): number {
  return Math.min(1, 2 * fairCoinCdf(Math.min(gained, lost), gained + lost));
}

/** Clopper and Pearson's lower bound for the share of changed pairs that went the leading way, as a change in accuracy. */
function exactMargin(leading: number, trailing: number, pairs: number): number {
  const share = bisect((chance) => binomialTail(leading, leading + trailing, chance) > 0.025, 0, 1);
  return Math.min(0, ((2 * share - 1) * (leading + trailing)) / pairs);
}

/**
 * Agresti and Min's interval: Wald's with half a pair added to each cell, so that few changes leave a width. Where it
 * would exclude zero and the exact test does not, its inner bound is the exact one, so the two never disagree.
 */
function changeInterval(gained: number, lost: number, pairs: number): Estimate {
  const size = pairs + 2;
  const centre = (gained - lost) / size;
  const half = (z95 * Math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / size)) / size;
  const interval = {
    value: (gained - lost) / pairs,
    low: Math.max(-1, centre - half),
    high: Math.min(1, centre + half),
  };
  if (exactMcNemar(gained, lost) < 0.05) return interval;
  if (interval.low > 0) return { ...interval, low: exactMargin(gained, lost, pairs) };
  return interval.high < 0 ? { ...interval, high: -exactMargin(lost, gained, pairs) } : interval;
}

function pairedT(changes: readonly number[]): number {
  const change = mean(changes);
  if (changes.length < 2 || change === 0) return 1;
  return studentTail(change / Math.sqrt(variance(changes) / changes.length), changes.length - 1);
}

/** A problem's score. It is null, absent or NaN where the problem could not be judged. */
export type Score = number | boolean | null | undefined;

export function isJudgedScore(score: Score): boolean {
  return Number.isFinite(Number(score ?? Number.NaN));
}

/** Each list holds one side's scores of the same problems. Leaves out the problems that any side lacks. */
export function judgedByAll(sides: readonly (readonly Score[])[]): number[][] {
  const { length } = at(sides, 0);
  const uneven = sides.find((side) => side.length !== length);
  if (uneven) throw new RangeError(`cannot pair ${length} scores with ${uneven.length}`);
  const judged = range(length).filter((problem) => sides.every((side) => isJudgedScore(side[problem])));
  return sides.map((side) => judged.map((problem) => Number(side[problem])));
}

/** Compares two scores of the same problems, given in the same order. `pairs` counts those that both sides judged. */
export function pairedDifference(
  beforeScores: readonly Score[],
  afterScores: readonly Score[],
): PairedDifference {
  const [before = [], after = []] = judgedByAll([beforeScores, afterScores]);
  const pairs = before.length;
  const changes = after.map((score, index) => score - at(before, index));
  const gained = changes.filter((change) => change > 0).length;
  const lost = changes.filter((change) => change < 0).length;
  const counts = { pairs, before: mean(before), after: mean(after), gained, lost };
  return isBinary(before) && isBinary(after)
    ? { ...changeInterval(gained, lost, pairs), ...counts, p: exactMcNemar(gained, lost), test: "mcnemar" }
    : { ...meanInterval(changes), ...counts, p: pairedT(changes), test: "t" };
}

/** Holm's adjustment of p-values for being several, in the order given. */
export function holm(pValues: readonly number[]): number[] {
  const adjusted = [...pValues];
  let highest = 0;
  for (const [rank, [index, p]] of [...pValues.entries()].sort((a, b) => a[1] - b[1]).entries()) {
    highest = Math.max(highest, Math.min(1, (pValues.length - rank) * p));
    adjusted[index] = highest;
  }
  return adjusted;
}
