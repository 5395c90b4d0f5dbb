// From scores to an advantage for each token. Training, the diagnostics and replay all come through here.
import { at, mean, sum } from "../base/arrays.js";
import { addCredit } from "./credit.js";
import { generalisedAdvantages, whiten } from "./critic.js";
import type { CheckedAdvantage } from "./custom.js";
import {
  combine,
  estimateAdvantages,
  isJudged,
  judgedGroups,
  overTokens,
  type RewardPart,
  rewardParts,
} from "./estimators.js";
import type { CriticSettings, Estimator, OnlineSettings } from "./presets.js";
import { addMetrics, required } from "./records.js";
import type { Advantages, Completion, JudgedCompletion, Metrics, Term } from "./types.js";

export interface AdvantageOptions {
  settings: OnlineSettings;
  advantage: Estimator | CheckedAdvantage;
  terms: readonly Term[];
  maxTokens: number;
  seed: number;
}

type Batch = readonly JudgedCompletion[][];

/** Each as [group][completion][token]. */
interface Estimate {
  advantages: Float64Array[][];
  targets?: Float64Array[][];
  metrics?: Metrics;
}

/** From 0 to 1 over the last tokens before the cap: by default its last fifth, as in DAPO. */
function overrunOf(replyTokens: number, { overlong }: OnlineSettings, maxTokens: number): number {
  if (!overlong) return 0;
  const tokens = overlong.tokens === "auto" ? Math.ceil(maxTokens / 5) : overlong.tokens;
  return Math.min(1, Math.max(0, (replyTokens - (maxTokens - tokens)) / tokens));
}

function overrun(
  { length, longestReply = length }: Completion,
  { settings, maxTokens }: AdvantageOptions,
): number {
  return overrunOf(longestReply, settings, maxTokens);
}

/** What a reply of so many tokens takes off its episode's reward. */
export function overlongPenalty(replyTokens: number, settings: OnlineSettings, maxTokens: number): number {
  return settings.overlong ? settings.overlong.penalty * overrunOf(replyTokens, settings, maxTokens) : 0;
}

export function hasRewardKl({ kl }: OnlineSettings): boolean {
  return kl.weight > 0 && kl.in === "reward";
}

/** k1 at each token. */
function divergence({ old, reference, length }: Completion): Float64Array {
  const frozen = required(reference, "reference", length);
  return required(old, "old", length).map((logp, token) => logp - at(frozen, token));
}

/** The rewards that a group's advantages rest on. A critic takes the KL token by token instead. */
function shapedRewards(group: readonly JudgedCompletion[], options: AdvantageOptions): number[] {
  const { settings, advantage, terms } = options;
  const perTerm = typeof advantage === "object" && advantage.perTerm;
  const earned = rewardParts(group, terms, perTerm);
  if (settings.overlong) {
    earned.push({ weight: -settings.overlong.penalty, values: group.map((each) => overrun(each, options)) });
  }
  const parts: RewardPart[] = earned.map((part) => ({ ...part, weight: part.weight * settings.rewardScale }));
  if (hasRewardKl(settings) && !settings.critic) {
    parts.push({ weight: -settings.kl.weight, values: group.map((each) => sum(divergence(each))) });
  }
  return combine(group.length, parts, perTerm);
}

function isCounted(completion: Completion, settings: OnlineSettings): boolean {
  return isJudged(completion) && completion.length > 0 && !(settings.maskTruncated && completion.truncated);
}

function criticEstimate(
  completion: Completion,
  reward: number,
  settings: OnlineSettings,
  critic: CriticSettings,
): { advantages: Float64Array; targets: Float64Array } {
  const values = required(completion.value, "value", completion.length);
  const costs = hasRewardKl(settings) ? divergence(completion) : new Float64Array(completion.length);
  const rewards = costs.map(
    (k1, token) => (token === costs.length - 1 ? reward : 0) - settings.kl.weight * k1,
  );
  const advantages = generalisedAdvantages(rewards, values, critic);
  return { advantages, targets: advantages.map((advantage, token) => advantage + at(values, token)) };
}

function estimate(batch: Batch, step: number, options: AdvantageOptions): Estimate {
  const { settings, advantage } = options;
  const rewards = batch.map((group) => shapedRewards(group, options));
  const each = <T>(values: number[][], make: (value: number, completion: Completion) => T): T[][] =>
    batch.map((group, index) => group.map((completion, row) => make(at(at(values, index), row), completion)));

  if (typeof advantage === "function") {
    const results = batch.map((completions, index) =>
      completions.length > 0
        ? advantage({ rewards: [...at(rewards, index)], completions, batchRewards: rewards, step })
        : { advantages: [], metrics: {} },
    );
    const metrics: Metrics = {};
    const called = batch.filter((group) => group.length > 0).length;
    for (const result of results) addMetrics(metrics, result.metrics, 1 / called);
    return { advantages: results.map((result) => result.advantages), metrics };
  }
  const { critic } = settings;
  if (!critic) return { advantages: each(estimateAdvantages(rewards, advantage), overTokens) };

  const rows = each(rewards, (reward, completion) => ({
    ...criticEstimate(completion, reward, settings, critic),
    counted: isCounted(completion, settings),
  }));
  if (advantage.scale === "batch")
    whiten(rows.flat().flatMap((row) => (row.counted ? [row.advantages] : [])));
  return {
    advantages: rows.map((group) => group.map((row) => row.advantages)),
    targets: rows.map((group) => group.map((row) => row.targets)),
  };
}

/** Whether the loss can have a gradient where the advantage has none. */
function trainsWithoutAdvantage({ kl, entropyBonus, critic, loss }: OnlineSettings): boolean {
  return (kl.weight > 0 && kl.in === "loss") || entropyBonus > 0 || critic !== false || loss !== "clipped";
}

function shapingMetrics(judged: readonly Completion[], options: AdvantageOptions): Metrics {
  const { settings } = options;
  const metrics: Metrics = {};
  const tokens = sum(judged.map((each) => each.length));
  if (tokens === 0) return metrics;
  if (hasRewardKl(settings)) metrics.kl = sum(judged.map((each) => sum(divergence(each)))) / tokens;
  if (settings.overlong) {
    metrics.overlong_penalty = settings.overlong.penalty * mean(judged.map((each) => overrun(each, options)));
  }
  return metrics;
}

/** The advantages of judged completions, with each term's credit added. */
export function tokenAdvantages(batch: Batch, step: number, options: AdvantageOptions): Estimate {
  const estimated = estimate(batch, step, options);
  for (const [index, group] of batch.entries())
    addCredit(at(estimated.advantages, index), group, options.terms);
  return estimated;
}

/** Copies of all the completions, with their advantages. One that is unjudged or masked gets zeros. */
export function addAdvantages<C extends Completion>(
  groups: readonly (readonly C[])[],
  step: number,
  options: AdvantageOptions,
): { groups: (C & Advantages)[][]; metrics: Metrics } {
  const { settings, terms, seed } = options;
  const batch = judgedGroups(groups, terms, [seed, step]);
  const { advantages: estimated, targets, metrics } = tokenAdvantages(batch, step, options);
  const withAdvantages = groups.map((group, index) => {
    const rows = at(estimated, index);

    let row = -1;
    return group.map((completion): C & Advantages => {
      if (isJudged(completion)) row++;
      const counted = isCounted(completion, settings);
      const advantages = counted ? at(rows, row) : overTokens(0, completion);
      return {
        ...completion,
        advantages,
        advantage: counted ? mean(advantages) : 0,
        valueTargets: counted ? targets?.[index]?.[row] : undefined,
        counted,
        active: counted && (trainsWithoutAdvantage(settings) || advantages.some((value) => value !== 0)),
      };
    });
  });
  return { groups: withAdvantages, metrics: { ...metrics, ...shapingMetrics(batch.flat(), options) } };
}
