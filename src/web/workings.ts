// Why each stored advantage is what it is, worked out again by the code that training used.

import { at } from "../base/arrays.js";
import { overlongPenalty } from "../objective/advantages.js";
import { baselinesAndDivisors } from "../objective/estimators.js";
import { isEstimator, type OnlineSettings } from "../objective/presets.js";
import type { Group, Rollout } from "./protocol.js";

/**
 * `groups` are one step's. A baseline and a divisor are given only where they yield the stored advantage, which they
 * don't under a critic, step credit, a KL in the reward, a shuffle or a user's function.
 */
export function withWorkings(groups: readonly Group[], settings: OnlineSettings, maxTokens: number): Group[] {
  const { advantage: estimator, rewardScale } = settings;
  const penaltyOf = ({ tokens, episode }: Rollout): number => {
    const longest = episode ? Math.max(0, ...episode.turns.map((turn) => turn.tokens ?? 0)) : tokens;
    return overlongPenalty(longest, settings, maxTokens);
  };
  const trained = groups.map(({ rollouts }) =>
    rollouts.filter(({ reward, advantage }) => reward !== null && advantage !== null),
  );
  const shaped = trained.map((group) =>
    group.map((one) => rewardScale * ((one.reward ?? 0) - penaltyOf(one))),
  );
  const parts = isEstimator(estimator) ? baselinesAndDivisors(shaped, estimator) : undefined;
  return groups.map((group, index) => ({
    ...group,
    rollouts: group.rollouts.map((rollout) => {
      const place = at(trained, index).indexOf(rollout);
      if (place < 0) return rollout;
      const own = parts?.[index]?.[place];
      const computed = own && (at(at(shaped, index), place) - own.baseline) / own.divisor;
      const isWhole = computed !== undefined && Math.abs(computed - (rollout.advantage ?? 0)) < 1e-6;
      return { ...rollout, workings: { penalty: penaltyOf(rollout), rewardScale, ...(isWhole && own) } };
    }),
  }));
}
