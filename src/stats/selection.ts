// What k samples of a problem achieve, estimated without bias from n ≥ k of them. Each function takes one
// problem; `shareInterval` gives the mean over problems with its interval.

import { at, groupBy, mean, range } from "../base/arrays.js";
import { Random } from "../base/random.js";
import type { GradedBallot } from "./vote.js";
import { winnerAccuracy } from "./vote.js";

function checkDraw(samples: number, k: number): void {
  if (!Number.isInteger(k) || k < 1 || k > samples) {
    throw new RangeError(`cannot draw ${k} of ${samples} samples`);
  }
}

/** The chance that k drawn from `samples` all lie among a given `part` of them: C(part, k)/C(samples, k). */
function allAmong(part: number, samples: number, k: number): number {
  if (part < k) return 0;
  return range(k).reduce((chance, drawn) => (chance * (part - drawn)) / (samples - drawn), 1);
}

/** The chance that at least one of k samples is right. */
export function passAtK({ samples, correct }: { samples: number; correct: number }, k: number): number {
  checkDraw(samples, k);
  return 1 - allAmong(samples - correct, samples, k);
}

/** The chance that the highest-scoring of k samples is right. Ties are broken at random. */
export function bestOf(samples: readonly { score: number; correct: boolean }[], k: number): number {
  checkDraw(samples.length, k);
  const levels = [...groupBy(samples, ({ score }) => score)].sort(([a], [b]) => a - b);
  let below = 0;
  let chance = 0;
  for (const [, tied] of levels) {
    const isTop = allAmong(below + tied.length, samples.length, k) - allAmong(below, samples.length, k);
    chance += isTop * mean(tied.map(({ correct }) => Number(correct)));
    below += tied.length;
  }
  return Math.min(1, chance);
}

function subsets<T>(items: readonly T[], k: number): T[][] {
  if (k === 0) return [[]];
  if (k === items.length) return [[...items]];
  return range(items.length - k + 1).flatMap((first) =>
    subsets(items.slice(first + 1), k - 1).map((rest) => [at(items, first), ...rest]),
  );
}

/** Enough that the error of drawing subsets is small beside the variation between problems. */
const maxSubsets = 500;

/**
 * The chance that a majority or weighted vote among k samples is right: exact while there are at most 500
 * subsets of k, and otherwise the mean over about that many, drawn from a seed that the ballots determine.
 */
export function voteOf(ballots: readonly GradedBallot[], k: number): number {
  const { length } = ballots;
  checkDraw(length, k);
  if (!ballots.some(({ correct }) => correct)) return 0;
  if (k === 1 || 1 / allAmong(k, length, k) <= maxSubsets)
    return mean(subsets(ballots, k).map(winnerAccuracy));
  const random = new Random("vote", k, ...ballots.map(({ answer }) => String(answer)));
  const perShuffle = Math.floor(length / k);
  const results = range(Math.ceil(maxSubsets / perShuffle)).flatMap(() => {
    const order = random.shuffled(ballots);
    return range(perShuffle).map((part) => winnerAccuracy(order.slice(part * k, (part + 1) * k)));
  });
  return mean(results);
}
