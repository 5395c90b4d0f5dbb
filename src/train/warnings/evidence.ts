// What a detector reads, and how it tells a real change from noise. All of it comes from the run's logs, so a
// resumed run warns exactly as an unbroken one does.

import { groupBy, mean, sum } from "../../base/arrays.js";
import type { Settings } from "../../config/train.js";
import { studentTail } from "../../stats/distributions.js";
import { count, describeChange, percent } from "../../stats/figures.js";
import type { PairedDifference } from "../../stats/paired.js";
import type { Probe, RolloutRecord, StepMetrics } from "../../store/run-records.js";
import type { Term } from "../../verify/scorer.js";

/** Greedy accuracy on some held-out rows at the newest evaluation, paired with earlier ones. */
export interface HeldOutChange {
  name: string;
  /**
   * `main`: rows like those trained on. `unseen`: templates or levels that training lacks. `second`: a further
   * set, of which nothing is known. `other-task`: a further set from another built-in task.
   */
  role: "main" | "unseen" | "second" | "other-task";
  sinceStart: PairedDifference;
  /** The mean greedy reward before training. */
  startReward: number;
  peakStep: number;
  sincePeak: PairedDifference;
}

export interface Evidence {
  settings: Pick<Settings, "maxTokens" | "algorithm" | "curriculum" | "earlyStopping">;
  terms: readonly Term[];
  history: readonly StepMetrics[];
  /** Empty except at a step that was evaluated. */
  heldOut: readonly HeldOutChange[];
  probes: readonly Probe[];
  /** The last step's. */
  rollouts(): RolloutRecord[];
}

/** The evidence and then the remedy, or undefined if all is well. */
export type Detector = (evidence: Evidence) => string | undefined;

/** Far below 0.05, because the same questions are asked again at every step. */
export const significance = 0.002;
/** Before this, a run has not had the time to show that it does not learn. */
const leastSteps = 20;

export interface Shift {
  before: number;
  after: number;
  /** Whether it rose by at least `size`, and by more than steps differ by chance. */
  rose(size?: number): boolean;
  fell(size?: number): boolean;
  /** Whether a rise of `size` is ruled out. Failing to show a rise is not that. */
  roseLessThan(size: number): boolean;
}

export function valuesOf(steps: readonly StepMetrics[], key: string): number[] {
  return steps.map((step) => step[key]).filter((value): value is number => Number.isFinite(value));
}

/** Mann and Whitney's test, two-sided, with ties. Ranks are not thrown by the fast change of a run's first steps. */
function rankTest(before: readonly number[], after: readonly number[]): number {
  const wins = sum(after.map((late) => sum(before.map((early) => Math.sign(late - early) / 2))));
  const total = before.length + after.length;
  const tied = sum(
    [...groupBy([...before, ...after], Number).values()].map(({ length }) => length ** 3 - length),
  );
  const variance = ((before.length * after.length) / 12) * (total + 1 - tied / (total * (total - 1)));
  // With this many degrees of freedom, Student's distribution is the normal one.
  return wins === 0 ? 1 : studentTail(wins / Math.sqrt(variance), 1e4);
}

function shiftBetween(early: readonly StepMetrics[], late: readonly StepMetrics[], key: string): Shift {
  const [first, last] = [valuesOf(early, key), valuesOf(late, key)];
  const [before, after] = [mean(first), mean(last)];
  const moved = (change: number, size: number): boolean =>
    change > 0 && change >= size && rankTest(first, last) < significance;
  return {
    before,
    after,
    rose: (size = 0) => moved(after - before, size),
    fell: (size = 0) => moved(before - after, size),
    roseLessThan(size) {
      const raised = first.map((value) => value + size);
      return after - before < size && rankTest(raised, last) < significance;
    },
  };
}

/** The later half of the run, up to 40 steps. None while the run is too short to judge. */
export function recentSteps(history: readonly StepMetrics[]): readonly StepMetrics[] {
  return history.length < leastSteps ? [] : history.slice(-Math.min(40, Math.floor(history.length / 2)));
}

/** A metric's first steps against its recent ones. With too few of either, nothing rose or fell. */
export function shiftOf(history: readonly StepMetrics[], key: string): Shift {
  const early = Math.min(10, Math.max(5, Math.floor(history.length / 6)));
  return shiftBetween(history.slice(0, early), recentSteps(history), key);
}

/** Accuracy can stay at 0 while a graded outcome improves, so both count. */
function outcomeKeys({ terms }: Evidence): string[] {
  return ["accuracy", `rewards/${terms.find((term) => term.outcome)?.name}/mean`];
}

/** Learning gets the benefit of the doubt: a gain of five points needs no test. */
function isGain({ before, after, rose }: Shift): boolean {
  return after - before >= 0.05 || rose();
}

/** Whether the outcome's score has risen since the start. */
export function isLearning(evidence: Evidence): boolean {
  return outcomeKeys(evidence).some((key) => isGain(shiftOf(evidence.history, key)));
}

/** Whether the last `steps` steps did no better than as many before them. */
export function hasStalled(evidence: Evidence, steps: number): boolean {
  const { history } = evidence;
  const [early, late] = [history.slice(-2 * steps, -steps), history.slice(-steps)];
  return (
    early.length === steps && !outcomeKeys(evidence).some((key) => isGain(shiftBetween(early, late, key)))
  );
}

/** The ways to keep a model near its start, leaving out what the run can't use. */
export function restraints({ algorithm }: Evidence["settings"]): string {
  if (algorithm.kind !== "online") return "Lower learningRate or steps";
  const { weight } = algorithm.kl;
  return `Lower learningRate or ${weight > 0 ? `raise algorithm.kl (now ${weight})` : "set algorithm.kl: 0.04"}`;
}

export function plain(value: number): string {
  return String(Number(value.toPrecision(Math.abs(value) < 1 ? 2 : 3)));
}

export function fromTo({ before, after }: { before: number; after: number }, format = roughly): string {
  return `from ${format(before)} to ${format(after)}`;
}

/** Warnings rest on noisy figures, so they give whole percents. */
export function roughly(share: number): string {
  return percent(share, 0);
}

export function describeHeldOut(change: PairedDifference): string {
  return `${fromTo(change)} on ${count(change.pairs, "problem")}, ${describeChange(change)}`;
}
