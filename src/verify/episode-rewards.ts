// What the scorer does for episodes: the term that sums an environment's rewards, and the ends that overrule a score.

import { z } from "zod";
import { at, range, sum } from "../base/arrays.js";
import { isRecord } from "../base/objects.js";
import type { EpisodeLog } from "../data/episode.js";
import { type Reward, skipped, type TermResult } from "./combine.js";
import { type FullSpec, type RewardSpec, rewardSpecSchema, termShape } from "./spec.js";
import type { RewardInput } from "./types.js";

const name = "environment";

export function isEnvironmentTerm(spec: unknown): boolean {
  return (isRecord(spec) ? spec.use : spec) === name;
}

const environmentTermSchema = z.strictObject({ use: z.literal(name), ...termShape });

/** One of a config's `rewards`, which may also be the term `environment`. */
export const termSpecSchema = z.custom<RewardSpec>().superRefine((spec, context) => {
  if (spec === name) return;
  const schema = isEnvironmentTerm(spec) ? environmentTermSchema : rewardSpecSchema;
  for (const issue of schema.safeParse(spec).error?.issues ?? []) context.addIssue({ ...issue });
});

export function environmentReward({ name: given, threshold = 1 }: FullSpec): Reward {
  const judge = ({ turnRewards: turns }: RewardInput): TermResult => {
    if (!turns) return skipped("no environment ran");
    const score = sum(turns);
    return { verdict: { score, turns: [...turns] }, passed: score >= threshold };
  };
  return {
    name: given ?? name,
    judge: async (inputs) => inputs.map(judge),
    sameAnswer: (first, second) => first === second,
    grouped: false,
    costly: false,
  };
}

/** An episode that a fault ended must not move its group's scores, nor cost anything. */
export function sparingFaults(reward: Reward): Reward {
  if (!reward.grouped && !reward.costly) return reward;
  return {
    ...reward,
    async judge(inputs) {
      const asked = range(inputs.length).filter((index) => at(inputs, index).end !== "fault");
      const judged = asked.length > 0 ? await reward.judge(asked.map((index) => at(inputs, index))) : [];
      return inputs.map((_, index) => judged[asked.indexOf(index)] ?? skipped("a fault ended the episode"));
    },
  };
}

/**
 * A fault is not judged. An agent that threw earns nothing, and keeps its penalties. `called: false` keeps a reward
 * from being blamed for tripping over such an episode.
 */
export function underEnd<Result extends TermResult>(
  result: Result,
  weight: number,
  episode: EpisodeLog | undefined,
): Result | (TermResult & { called: false }) {
  if (episode?.end !== "fault" && episode?.end !== "agent-error") return result;
  const reason = `${episode.end}: ${episode.reason}`;
  if (episode.end === "fault") return { verdict: { score: null, reason }, passed: false, called: false };
  const { score, skipped: isSkipped } = result.verdict;
  if (isSkipped || weight * (score ?? 0) < 0) return { ...result, passed: false };
  return { verdict: { score: 0, reason }, passed: false, called: false };
}
