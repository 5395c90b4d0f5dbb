import { InputError } from "../base/errors.js";
import { addAdvantages, hasRewardKl } from "./advantages.js";
import { creditMode, creditsSteps } from "./credit.js";
import { type CheckedLoss, loadAdvantage, loadLoss } from "./custom.js";
import { isJudged, outcomesAgree } from "./estimators.js";
import { completionLoss, totalsOf } from "./online-loss.js";
import { isEstimator, isOnPolicy, type OnlineSettings } from "./presets.js";
import type { Needs, OnlineObjective, Term } from "./types.js";

export interface OnlineOptions {
  maxTokens: number;
  terms: readonly Term[];
  seed: number;
  /** If given, it is checked against the algorithm. */
  groupSize?: number | undefined;
}

/** Refuses settings that are sound alone but contradict the rest of the run. */
function checkRun(settings: OnlineSettings, { maxTokens, terms, groupSize }: OnlineOptions): void {
  const { advantage, overlong, ratio } = settings;
  const withinGroup = isEstimator(advantage) && ["group", "leave-one-out"].includes(advantage.baseline);
  if (groupSize === 1 && (withinGroup || settings.dynamicSampling)) {
    throw new InputError(
      `groupSize: ${settings.use} compares a prompt's completions with each other, so one alone teaches ` +
        "nothing. Use a groupSize of 2 or more, or the algorithm reinforce or ppo",
    );
  }
  if (overlong && overlong.tokens !== "auto" && overlong.tokens > maxTokens) {
    throw new InputError(
      `algorithm.overlong.tokens: ${overlong.tokens} is more than maxTokens (${maxTokens}). ` +
        "It counts the last tokens before the cap, so lower it",
    );
  }
  const stepwise = terms.find(creditsSteps);
  if (stepwise && ratio !== "token") {
    throw new InputError(
      `algorithm.ratio: ${ratio} gives every token of a completion one coefficient, which undoes the ` +
        `${creditMode(stepwise)} credit of the reward ${stepwise.name}. Use ratio: token, or credit: scalar`,
    );
  }
}

function needsOf(settings: OnlineSettings, custom: CheckedLoss | undefined): Needs {
  const { kl } = settings;
  const inReward = hasRewardKl(settings);
  const value = settings.critic !== false;
  return {
    reference: (kl.weight > 0 && kl.against === "reference") || custom?.reads.reference === true,
    old: inReward || !isOnPolicy(settings),
    entropy: settings.entropyBonus > 0 || custom?.reads.entropy === true,
    value,
    forAdvantages: { reference: inReward, old: inReward, value },
  };
}

/** Loads and checks the user's own loss and advantage, if any. */
export async function createOnlineObjective(
  settings: OnlineSettings,
  options: OnlineOptions,
): Promise<OnlineObjective> {
  checkRun(settings, options);
  const { maxTokens, terms, seed, groupSize = 4 } = options;
  const custom = settings.loss === "clipped" ? undefined : await loadLoss(settings.loss);
  const advantage = isEstimator(settings.advantage)
    ? settings.advantage
    : await loadAdvantage(settings.advantage, { terms, groupSize });
  return {
    needs: needsOf(settings, custom),
    keeps: (group) => !settings.dynamicSampling || !outcomesAgree(group.filter(isJudged), terms),
    advantages: (groups, step) =>
      addAdvantages(groups, step, { settings, advantage, terms, maxTokens, seed }),
    totals: totalsOf,
    loss: (completion, outputs, totals) =>
      completionLoss(completion, outputs, totals, { settings, maxTokens, custom }),
  };
}
