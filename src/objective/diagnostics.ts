// What each reward term does to one batch's advantages. Only the user's rewards count here: an algorithm's own
// penalties and KL are left out, so the figures can be had again from stored rewards alone.

import { at, mean, sum } from "../base/arrays.js";
import { median } from "../stats/summary.js";
import { tokenAdvantages } from "./advantages.js";
import { creditsSteps, rewardOf, scoreOf, separates, stepsOf } from "./credit.js";
import { judgedGroups, outcomesAgree } from "./estimators.js";
import { type Estimator, isEstimator, type OnlineSettings, onlinePresets } from "./presets.js";
import { stdOf } from "./standardise.js";
import type { Completion, JudgedCompletion, Metrics, Term } from "./types.js";

type Batch = readonly JudgedCompletion[][];
/** [group][completion][token]. */
type BatchAdvantages = Float64Array[][];

/** Stored rewards hold no critic's values and no user's function, so the group's mean stands in for both. */
export function estimatorOf({ advantage }: OnlineSettings): Estimator {
  if (!isEstimator(advantage)) return { baseline: "group", scale: "none", perTerm: false };
  return advantage.baseline === "critic" ? { ...advantage, baseline: "group" } : advantage;
}

/** The advantages that the user's rewards give under `estimator`, with none of an algorithm's own shaping. */
export function advantagesUnder(batch: Batch, terms: readonly Term[], estimator: Estimator): BatchAdvantages {
  const settings = {
    ...onlinePresets["dr-grpo"],
    kind: "online",
    use: "dr-grpo",
    advantage: estimator,
  } as const;
  return tokenAdvantages(batch, 0, { settings, advantage: estimator, terms, maxTokens: 0, seed: 0 })
    .advantages;
}

/** For each [group][completion], the mean over its tokens of |a − b|. By default b is 0. */
export function distances(a: BatchAdvantages, b?: BatchAdvantages): number[][] {
  return a.map((group, index) =>
    group.map((tokens, row) => {
      const other = b?.[index]?.[row];
      return mean(tokens.map((value, token) => Math.abs(value - (other?.[token] ?? 0)))) || 0;
    }),
  );
}

function shareOf(flags: readonly boolean[]): number {
  return mean(flags.map(Number));
}

/** Displacement is measured as Bei et al. did: in groups whose rewards have at least this deviation. */
const leastSpread = 0.05;

interface Step {
  batch: Batch;
  terms: readonly Term[];
  estimator: Estimator;
  advantages: BatchAdvantages;
  /** For each group, whether its outcomes differ. */
  decided: boolean[];
}

function diagnoseTerm(term: Term, { batch, terms, estimator, advantages, decided }: Step): Metrics {
  const movedBy = (factor: number): number[][] => {
    const changed = terms.map((each) => (each === term ? { ...term, weight: factor * term.weight } : each));
    return distances(advantages, advantagesUnder(batch, changed, estimator));
  };
  const within = (values: number[][], chosen: boolean[]): number[] =>
    values.filter((_, index) => chosen[index]).flat();
  const removed = movedBy(0);
  const varies = batch.map((group) => separates(group, term));
  const alone = varies.map((differs, index) => differs && (term.outcome || !at(decided, index)));
  const contested = varies.map((differs, index) => differs && at(decided, index));
  const measured = batch.map(
    (group, index) => at(decided, index) && stdOf(group.map((each) => rewardOf(each, terms))) >= leastSpread,
  );
  const steps = batch.flat().map((completion) => stepsOf(completion, term).length);
  return {
    spread: mean(batch.map((group) => stdOf(group.map((completion) => scoreOf(completion, term))))),
    separates: shareOf(alone),
    response: sum(within(movedBy(2), alone)) / sum(within(removed, alone)),
    contested: shareOf(contested),
    influence: sum(within(removed, contested)) / sum(within(distances(advantages), contested)),
    displacement: median(within(removed, measured)),
    ...((creditsSteps(term) || sum(steps) > 0) && { steps: mean(steps) }),
  };
}

/**
 * Flat metrics, `groups/…` and `terms/NAME/…`, for one step. A figure that the batch cannot give is absent.
 * `key` must be the one that training used if a term is shuffled.
 */
export function diagnose(
  groups: readonly (readonly Completion[])[],
  terms: readonly Term[],
  settings: OnlineSettings,
  key: { seed: number; step: number } = { seed: 0, step: 0 },
): Metrics {
  const batch = judgedGroups(groups, terms, [key.seed, key.step]).filter((group) => group.length > 0);
  const estimator = estimatorOf(settings);
  const advantages = advantagesUnder(batch, terms, estimator);
  const sizes = distances(advantages);
  const idle = sizes.map((group) => sum(group) === 0);
  const allAre = (correct: boolean): boolean[] =>
    batch.map((group) => group.every((one) => one.correct === correct));
  const [right, wrong] = [allAre(true), allAre(false)];
  const hasBoth = (group: Completion[]): boolean =>
    [true, false].every((correct) => group.some((one) => one.correct === correct));
  const metrics: Metrics = {
    "groups/judged": batch.length,
    "groups/all_right": shareOf(right),
    "groups/all_wrong": shareOf(wrong),
    "groups/mixed": shareOf(batch.map(hasBoth)),
    "groups/no_advantage": shareOf(idle),
    "groups/no_advantage_all_right": shareOf(idle.map((none, index) => none && at(right, index))),
    "groups/no_advantage_all_wrong": shareOf(idle.map((none, index) => none && at(wrong, index))),
    "groups/advantage_size": mean(sizes.flat()),
  };
  const decided = batch.map((group) => !outcomesAgree(group, terms));
  for (const term of terms) {
    const figures = diagnoseTerm(term, { batch, terms, estimator, advantages, decided });
    for (const [name, value] of Object.entries(figures)) metrics[`terms/${term.name}/${name}`] = value;
  }
  return Object.fromEntries(Object.entries(metrics).filter(([, value]) => Number.isFinite(value)));
}
