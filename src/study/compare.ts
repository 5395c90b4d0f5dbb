// The statistics of one endpoint: an arm's level, and the contrast of two arms.

import { at, mean, range } from "../base/arrays.js";
import { contrast, smallestDetectableEffect } from "../stats/contrast.js";
import { studentTail } from "../stats/distributions.js";
import { around, type Estimate, meanInterval } from "../stats/intervals.js";
import { holm, judgedByAll } from "../stats/paired.js";
import { variance } from "../stats/summary.js";
import { heldOutEndpoint, isShare, type Reading } from "./endpoints.js";
import type { ContrastReport, Interval, Level } from "./records.js";

function bound(value: number): number | null {
  return Number.isFinite(value) ? value : null;
}

function intervalOf({ value, low, high }: Estimate): Interval {
  return { value, low: bound(low), high: bound(high) };
}

function meanOfJudged(scores: readonly number[]): number {
  return mean(scores.filter(Number.isFinite));
}

/** `readings` holds one for each seed. Undefined if some run gave no such figure. */
export function levelOf(arm: string, endpoint: string, readings: readonly Reading[]): Level | undefined {
  const bySeed = readings.map(({ scores }) => meanOfJudged(scores));
  if (!bySeed.every(Number.isFinite)) return undefined;
  const { value, low, high } = meanInterval(bySeed);
  const before = mean(readings.map((reading) => meanOfJudged(reading.before ?? [])));
  const estimate = isShare(endpoint)
    ? { value, low: Math.max(0, low), high: Math.min(1, high) }
    : { value, low, high };
  return { arm, endpoint, ...intervalOf(estimate), bySeed, ...(Number.isFinite(before) && { before }) };
}

/** A diagnostic has one figure a run, so the seeds' differences are all there is: Student's paired test. */
function acrossSeeds(bySeed: number[]): Estimate & { p: number; detectable: number; bySeed: number[] } {
  const estimate = meanInterval(bySeed);
  if (bySeed.length < 2) return { ...estimate, p: 1, detectable: Number.POSITIVE_INFINITY, bySeed };
  const [error, degrees] = [Math.sqrt(variance(bySeed) / bySeed.length), bySeed.length - 1];
  const p = estimate.value === 0 ? 1 : error === 0 ? 0 : studentTail(estimate.value / error, degrees);
  return { ...estimate, p, detectable: smallestDetectableEffect(error, degrees), bySeed };
}

/** A problem counts only if every run of both arms judged it. Undefined if none is left. */
export function contrastOf(
  names: Pick<ContrastReport, "arm" | "against" | "endpoint" | "stage">,
  control: readonly Reading[],
  treatment: readonly Reading[],
): ContrastReport | undefined {
  const tables = judgedByAll([...control, ...treatment].map(({ scores }) => scores));
  const problems = at(tables, 0).length;
  if (problems === 0) return undefined;
  const paired =
    heldOutEndpoint(names.endpoint) &&
    contrast(tables.slice(0, control.length), tables.slice(control.length));
  const found =
    paired ??
    acrossSeeds(treatment.map(({ scores }, seed) => at(scores, 0) - at(at(control, seed).scores, 0)));
  const { p, bySeed } = found;
  // Arms that agree on every problem show no variance, but a floor or a margin of 0 would be false. The least values
  // come from Poisson counts. A difference is significant from 4 problems on, and a mean of 5.5 gives 4 or more with
  // 80% probability: that is the floor. A mean of 3.7 gives none with 2.5% probability: that is the margin.
  const problem = paired && isShare(names.endpoint) ? 1 / problems : 0;
  const margin = found.value === 0 && found.high === 0 ? 3.7 * problem : 0;
  const estimate = intervalOf(margin > 0 ? around(0, margin) : found);
  const detectable = Math.max(found.detectable, 5.5 * problem);
  // Two shares differ by at most 1.
  const most = isShare(names.endpoint) ? 1 : Number.POSITIVE_INFINITY;
  return {
    ...names,
    value: estimate.value,
    low: estimate.low === null ? null : Math.max(-most, estimate.low),
    high: estimate.high === null ? null : Math.min(most, estimate.high),
    p,
    holm: p,
    detectable: detectable < most ? detectable : null,
    bySeed,
    ...(paired && { pooled: { ...paired.pooled, ...intervalOf(paired.pooled), holm: paired.pooled.p } }),
  };
}

/** Holm's adjustment over a family of `size` contrasts. Those not yet measured count as p = 1. */
export function adjusted(family: readonly ContrastReport[], size: number): ContrastReport[] {
  const over = (read: (each: ContrastReport) => number | undefined): number[] =>
    holm(range(size).map((index) => (family[index] && read(family[index])) ?? 1));
  const [ofSeeds, ofPooled] = [over(({ p }) => p), over(({ pooled }) => pooled?.p)];
  return family.map((each, index) => ({
    ...each,
    holm: at(ofSeeds, index),
    ...(each.pooled && { pooled: { ...each.pooled, holm: at(ofPooled, index) } }),
  }));
}
