import { at, mean, range } from "../base/arrays.js";
import { fairCoinCdf, studentTail, z95 } from "./distributions.js";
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

/** Agresti and Min's interval: Wald's with half a pair added to each cell, so that few changes leave a width. */
function changeInterval(gained: number, lost: number, pairs: number): Estimate {
  const size = pairs + 2;
  const centre = (gained - lost) / size;
  const half = (z95 * Math.sqrt(gained + lost + 1 - (gained - lost) ** 2 / size)) / size;
  return {
    value: (gained - lost) / pairs,
    low: Math.max(-1, centre - half),
    high: Math.min(1, centre + half),
  };
}

function pairedT(changes: readonly number[]): number {
  const change = mean(changes);
  if (changes.length < 2 || change === 0) return 1;
  return studentTail(change / Math.sqrt(variance(changes) / changes.length), changes.length - 1);
}

/** A problem's score. It is null, absent or NaN where the problem could not be judged. */
export type Score = number | boolean | null | undefined;

/** Each list holds one side's scores of the same problems. Leaves out the problems that any side lacks. */
export function judgedByAll(sides: readonly (readonly Score[])[]): number[][] {
  const { length } = at(sides, 0);
  const uneven = sides.find((side) => side.length !== length);
  if (uneven) throw new RangeError(`cannot pair ${length} scores with ${uneven.length}`);
  const judged = range(length).filter((problem) =>
    sides.every((side) => Number.isFinite(Number(side[problem] ?? Number.NaN))),
  );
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
