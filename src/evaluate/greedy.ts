// The held-out measurement: one greedy answer to each problem, judged. Runs, pipelines and evaluations all use it.

import { at } from "../base/arrays.js";
import type { Reporter } from "../base/progress.js";
import { progressCounter } from "../base/progress.js";
import type { Row } from "../data/types.js";
import { generateGroups } from "../rollout/roll-out.js";
import type { GroupRequest, Source } from "../rollout/types.js";
import type { Scorer } from "../verify/scorer.js";
import type { Judged } from "./judge.js";
import { judge } from "./judge.js";

export interface GreedyOptions {
  scorer: Scorer;
  maxTokens: number;
  /** Names the work in progress messages. */
  label: string;
  reporter: Reporter;
}

/** Greedy decoding draws nothing, so any seed will do. */
export function greedyRequests(rows: readonly Row[]): GroupRequest[] {
  return rows.map((row) => ({ row, seeds: [0] }));
}

export function answerGreedily<Request extends GroupRequest>(
  source: Source<Request>,
  requests: readonly Request[],
  { scorer, maxTokens, label, reporter }: GreedyOptions,
): Promise<Judged[]> {
  const { signal } = reporter;
  const onGroup = progressCounter(reporter, label, requests.length);
  return generateGroups(
    source,
    requests,
    { maxTokens, temperature: 0, signal, onGroup },
    async (group, { row }) => at(await judge(scorer, row, group, signal), 0),
  );
}
