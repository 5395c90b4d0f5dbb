// Learned scorers that pick among a problem's samples without knowing its answer.

import { at } from "../base/arrays.js";
import { isModulePath } from "../base/module.js";
import type { RankerName } from "../config/measuring.js";
import { rankerNames } from "../config/measuring.js";
import type { Row } from "../data/types.js";
import { sigmoid } from "../objective/offline.js";
import type { Scorers } from "../rollout/rewards.js";
import type { Completion } from "../rollout/types.js";
import type { Scorer } from "../verify/scorer.js";
import type { RewardSpec } from "../verify/spec.js";
import { judge } from "./judge.js";

export type Rankers = Partial<Record<RankerName, Scorer>>;
export type RankerScores = Partial<Record<RankerName, number | null>>;

/** A bare name is a trained scorer's run. Any other reward will do too. */
export async function openRankers(
  settings: Partial<Record<RankerName, RewardSpec>>,
  scorers: Scorers,
): Promise<Rankers> {
  const rankers: Rankers = {};
  for (const name of rankerNames) {
    const spec = settings[name];
    if (spec === undefined) continue;
    const isModel = typeof spec === "string" && !isModulePath(spec);
    rankers[name] = await scorers.open([isModel ? { use: "model", model: spec } : spec]);
  }
  return rankers;
}

/** One entry for each completion. */
export async function rank(
  rankers: Rankers,
  row: Row,
  completions: readonly Completion[],
  signal: AbortSignal | undefined,
): Promise<RankerScores[]> {
  const scores = completions.map((): RankerScores => ({}));
  // A ranker sees only the last reply, and not what an environment paid for it.
  const replies = completions.map((completion) => ({ ...completion, episode: undefined }));
  for (const [name, ranker] of Object.entries(rankers) as [RankerName, Scorer][]) {
    const judged = await judge(ranker, row, replies, signal);
    for (const [index, { reward }] of judged.entries()) at(scores, index)[name] = reward;
  }
  return scores;
}

/** Unless all of `scores` are chances they are read as log-odds, so that no vote has a negative weight. */
export function voteWeight(
  scores: readonly (number | null | undefined)[],
): (score: number | null | undefined) => number {
  const areChances = scores.every((score) => Math.abs((score ?? 0) - 0.5) <= 0.5);
  return (score) => (score == null ? 0 : areChances ? score : sigmoid(score));
}
