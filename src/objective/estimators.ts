// Advantages from rewards alone: one number for each completion.

import { at, sum } from "../base/arrays.js";
import type { SeedPart } from "../base/random.js";
import { creditMode, rewardOf, scoreOf, shuffleTerms } from "./credit.js";
import type { Estimator } from "./presets.js";
import { centred, epsilon, isConstant, standardised, stdOf } from "./standardise.js";
import type { Completion, JudgedCompletion, Term } from "./types.js";

/** A weighted part of a group's rewards, with one value for each completion. */
export interface RewardPart {
  weight: number;
  values: number[];
}

export function isJudged<C extends Completion>(completion: C): completion is C & { reward: number } {
  return completion.reward !== null;
}

/** Each group's judged completions, after any shuffle control. */
export function judgedGroups(
  groups: readonly (readonly Completion[])[],
  terms: readonly Term[],
  key: readonly SeedPart[],
): JudgedCompletion[][] {
  return groups.map((group, index) => shuffleTerms(group.filter(isJudged), terms, [...key, index]));
}

/** Where no outcome applies, as to the open-ended rows of a mix, the whole reward stands in for it. */
export function outcomesAgree(group: readonly JudgedCompletion[], terms: readonly Term[]): boolean {
  const outcomes = terms.filter((term) => term.outcome);
  const outcomeOf = (completion: JudgedCompletion): number =>
    completion.correct === null
      ? rewardOf(completion, terms)
      : sum(outcomes.map((term) => scoreOf(completion, term)));
  return isConstant(group.map(outcomeOf));
}

/** The reward from the terms with scalar credit: as one part, or with `perTerm` as one for each. */
export function rewardParts(
  group: readonly JudgedCompletion[],
  terms: readonly Term[],
  perTerm: boolean,
): RewardPart[] {
  const scalar = terms.filter((term) => creditMode(term) === "scalar");
  if (perTerm) {
    return scalar.map((term) => ({ weight: term.weight, values: group.map((each) => scoreOf(each, term)) }));
  }
  return [{ weight: 1, values: group.map((each) => rewardOf(each, scalar)) }];
}

/** Sums parts by weight. With `perTerm`, each is first standardised within the group. */
export function combine(size: number, parts: readonly RewardPart[], perTerm: boolean): number[] {
  const rewards = new Array<number>(size).fill(0);
  for (const { weight, values } of parts) {
    for (const [row, value] of (perTerm ? standardised(values) : values).entries()) {
      rewards[row] = at(rewards, row) + weight * value;
    }
  }
  return rewards;
}

function lessBaseline(rewards: readonly number[][], baseline: Estimator["baseline"]): number[][] {
  if (baseline === "group") return rewards.map(centred);
  if (baseline === "leave-one-out") {
    // A reward less the mean of the other n − 1 is n/(n − 1) times the reward less the mean of all n.
    return rewards.map((group) =>
      centred(group).map((value) => (value * group.length) / Math.max(1, group.length - 1)),
    );
  }
  const flat = centred(rewards.flat());
  let taken = 0;
  return rewards.map((group) => group.map(() => at(flat, taken++)));
}

function divisorsOf(rewards: readonly number[][], scale: Estimator["scale"]): number[] {
  const batchStd = stdOf(rewards.flat());
  return rewards.map((group) =>
    scale === "none" ? 1 : (scale === "group" ? stdOf(group) : batchStd) + epsilon,
  );
}

/** `rewards` is [group][completion]. Without values to read, a critic counts as the batch's mean. */
export function estimateAdvantages(rewards: readonly number[][], { baseline, scale }: Estimator): number[][] {
  const divisors = divisorsOf(rewards, scale);
  return lessBaseline(rewards, baseline).map((group, index) =>
    group.map((value) => value / at(divisors, index)),
  );
}

/** What `estimateAdvantages` takes off each reward, and then divides by. */
export function baselinesAndDivisors(
  rewards: readonly number[][],
  { baseline, scale }: Estimator,
): { baseline: number; divisor: number }[][] {
  const divisors = divisorsOf(rewards, scale);
  return lessBaseline(rewards, baseline).map((group, index) =>
    group.map((value, row) => ({
      baseline: at(at(rewards, index), row) - value,
      divisor: at(divisors, index),
    })),
  );
}

export function overTokens(advantage: number, completion: Completion): Float64Array {
  return new Float64Array(completion.length).fill(advantage);
}
