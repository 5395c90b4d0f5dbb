// Sharpened or new? A problem is within reach if the base solves it at least once in 100 tries, on average. This
// estimates the part of a gain in pass@1 that comes from problems out of reach.
//
// No number of tries shows which side of that line one problem is on. But the try at which the base first succeeds
// has a known distribution at any rate, however early sampling stops after it. So each problem gets two weights that
// depend on that try alone: on average one is at most, and the other at least, 1 out of reach and 0 within it.

import { mean } from "../base/arrays.js";
import type { Estimate } from "./intervals.js";
import { shareInterval } from "./intervals.js";
import type { PairedDifference } from "./paired.js";
import { pairByProblem, problemMeans } from "./problems.js";
import { verdictOf } from "./verdict.js";

export type Novelty = "sharpened" | "new" | "both" | "unclear";

export interface NoveltyRow {
  problem?: string;
  /** The shares of their samples that the base and the model got right. */
  before: number;
  after: number;
  /** The base's first right sample, from 1. Infinity if none of its `tries` was. */
  firstSuccess: number;
}

const reach = 0.01;

/** The chance that a base right at the edge of reach fails so many times. */
function missesAtEdge(tries: number): number {
  return (1 - reach) ** tries;
}

/** The part of the gain from problems out of reach, where each problem had up to `tries` base samples. */
export function gainOutOfReach(rows: readonly NoveltyRow[], tries: number): Estimate {
  /** The mean of the model's pass@1 under a weight of at most `most`, with its interval. */
  const weighted = (weightOf: (firstSuccess: number) => number, most = 1): Estimate => {
    const { value, low, high } = shareInterval(
      problemMeans(rows, (row) => (row.after * weightOf(row.firstSuccess)) / most),
    );
    return { value: most * value, low: most * low, high: most * high };
  };
  const early = Math.min(1 / reach, Math.floor(tries / 2));
  const isUnsolved = (first: number): boolean => first > tries;
  const isLate = (first: number): boolean => first > early && first <= tries;
  const lateAtEdge = missesAtEdge(early) - missesAtEdge(tries);

  // From below: the unsolved problems, less as many as the late successes show to be only unlucky.
  const unsolved = weighted((first) => Number(isUnsolved(first)));
  const late = weighted((first) => Number(isLate(first)));
  const unluckyPerLate = missesAtEdge(tries) / lateAtEdge;
  // The base's own rate on those problems is under `reach`, and is no part of the gain.
  const ownRate = reach * mean(problemMeans(rows, (row) => isUnsolved(row.firstSuccess) && row.after > 0));
  const low = Math.max(0, unsolved.low - unluckyPerLate * late.high - ownRate);

  // From above: the unsolved problems, and with each late success as many as may have been solved early by luck.
  const luckyPerLate = Math.max(tries / (tries - early), (1 - missesAtEdge(tries)) / lateAtEdge);
  const withLucky = weighted(
    (first) => (isUnsolved(first) ? 1 : isLate(first) ? luckyPerLate : 0),
    luckyPerLate,
  );
  // Where hardly any problem is slow to solve, scaling all the slow ones alike gives a closer bound.
  const slow = Math.min(1 / reach, tries);
  const scaledSlow = weighted((first) => Number(first > slow)).high / missesAtEdge(slow);
  const high = Math.max(low, Math.min(1, withLucky.high, scaledSlow));

  const middle = (unsolved.value - unluckyPerLate * late.value + withLucky.value) / 2;
  return { value: Math.min(high, Math.max(low, middle)), low, high };
}

export function gainInPassAt1(rows: readonly Omit<NoveltyRow, "firstSuccess">[]): PairedDifference {
  return pairByProblem(
    rows,
    ({ before }) => before,
    ({ after }) => after,
  );
}

export function noveltyOf(gain: PairedDifference, outOfReach: Estimate): Novelty {
  if (verdictOf(gain) !== "improved") return "unclear";
  if (outOfReach.high < gain.value / 4) return "sharpened";
  if (outOfReach.low > gain.value / 2) return "new";
  return outOfReach.low > 0 && gain.low > outOfReach.high ? "both" : "unclear";
}
