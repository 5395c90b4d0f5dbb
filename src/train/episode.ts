// An episode as the objective reads it, and as the run logs it.

import { at, mean, sum } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import type { Sequence } from "../model/packing.js";
import type { Advantages, Completion, Metrics } from "../objective/types.js";
import type { Call, Episode } from "../rollout/types.js";
import { variance } from "../stats/summary.js";
import type { RolloutRecord, StoredVerdict } from "../store/run-records.js";
import { scoresOf } from "../store/stored-scores.js";
import type { TextFormat } from "../text/prompt.js";
import type { Verdict } from "../verify/types.js";

export interface TrainingEpisode extends Completion, Sequence, Omit<Call, "promptIds"> {
  row: Row;
  /** The row's place in the training rows. */
  index: number;
  /** Numbers the step's groups, from 0. */
  group: number;
  text: string;
  answer?: string;
  /** Each reward's verdict by name. `scores` and `steps` are the objective's view of these. */
  terms: Record<string, StoredVerdict>;
}

type Tokens = Pick<TrainingEpisode, "completion" | "openedLength">;

/** Each token's span in the episode's text. */
function spansOf({ completion, openedLength }: Tokens, { tokenizer }: TextFormat): [number, number][] {
  return tokenizer.offsets(completion).map(([start, end]) => [start + openedLength, end + openedLength]);
}

/** A token belongs to the step in which its last character lies. */
function withTokenSpans(
  { steps, ...verdict }: Verdict,
  tokens: Tokens,
  textFormat: TextFormat,
): StoredVerdict {
  if (!steps) return verdict;
  const spans = spansOf(tokens, textFormat).filter(
    ([start], token, all) => start < at(all, -1)[1] || token === 0,
  );
  const endedBy = (offset: number): number => spans.filter(([, end]) => end <= offset).length;
  return {
    ...verdict,
    steps: steps.map((step) => ({ ...step, tokenStart: endedBy(step.start), tokenEnd: endedBy(step.end) })),
  };
}

/** All but its row and its place, which makes it plain data that ranks can pass to each other. */
export function forTraining(
  { call, text, truncated, answer, correct, reward, verdicts }: Episode,
  scorerTerms: readonly { name: string }[],
  textFormat: TextFormat,
): Omit<TrainingEpisode, "row" | "index" | "group"> {
  if (!call) throw new Error("an episode can be trained on only if it was sampled as token ids");
  const { promptIds, sample, openedLength } = call;
  const tokens = { completion: sample.ids, openedLength };
  const terms = Object.fromEntries(
    scorerTerms.map(({ name }, term) => [name, withTokenSpans(at(verdicts, term), tokens, textFormat)]),
  );
  return {
    ...tokens,
    ...scoresOf(terms),
    prompt: promptIds,
    length: sample.ids.length,
    sample,
    text,
    truncated,
    answer,
    correct,
    reward,
    terms,
  };
}

function creditOf(
  episode: TrainingEpisode,
  advantages: Float64Array | undefined,
  textFormat: TextFormat,
): RolloutRecord["credit"] {
  if (!advantages || advantages.every((advantage) => advantage === advantages[0])) return undefined;
  const credit: Required<RolloutRecord>["credit"] = [];
  spansOf(episode, textFormat).forEach(([start, end], token) => {
    const advantage = Number(at(advantages, token).toPrecision(4));
    const last = credit.at(-1);
    if (last?.advantage === advantage) last.end = end;
    else if (end > start) credit.push({ start, end, advantage });
  });
  return credit;
}

export function recordsOf(
  episodes: readonly (TrainingEpisode & Partial<Advantages>)[],
  step: number,
  textFormat: TextFormat,
): RolloutRecord[] {
  return episodes.map((episode) => ({
    step,
    group: episode.group,
    row: episode.index,
    prompt: episode.row.prompt ?? textFormat.prompter.messages(episode.row),
    expected: episode.row.answer,
    completion: episode.text,
    tokens: episode.length,
    truncated: episode.truncated,
    answer: episode.answer,
    correct: episode.correct,
    reward: episode.reward,
    terms: episode.terms,
    advantage: episode.advantage ?? null,
    credit: creditOf(episode, episode.advantages, textFormat),
  }));
}

/** What was sampled in a step, under TRL's names where it has one. A mean of nothing is left out. */
export function describeEpisodes(
  groups: readonly TrainingEpisode[][],
  terms: readonly { name: string }[],
): Metrics {
  const episodes = groups.flat();
  const metrics: Metrics = {};
  const average = (
    name: string,
    read: (episode: TrainingEpisode) => number | boolean | null | undefined,
  ): void => {
    const values = episodes.flatMap((episode) => read(episode) ?? []).map(Number);
    if (values.length > 0) metrics[name] = mean(values);
  };
  average("reward", ({ reward }) => reward);
  average("accuracy", ({ correct }) => correct);
  average("unjudged", ({ reward }) => reward === null);
  average("completions/mean_length", ({ length }) => length);
  average("completions/clipped_ratio", ({ truncated }) => truncated);
  for (const { name } of terms) {
    average(`rewards/${name}/mean`, ({ scores }) => scores[name]);
    const own = new Set(episodes.flatMap((episode) => Object.keys(episode.terms[name]?.metrics ?? {})));
    for (const key of own)
      average(`rewards/${name}/${key}`, (episode) => episode.terms[name]?.metrics?.[key]);
  }
  const rewards = groups
    .map((group) => group.flatMap(({ reward }) => reward ?? []))
    .filter((group) => group.length > 0);
  if (rewards.length > 0) {
    metrics.frac_reward_zero_std = mean(rewards.map((group) => Number(new Set(group).size === 1)));
    metrics.reward_std = mean(rewards.map((group) => (group.length > 1 ? Math.sqrt(variance(group)) : 0)));
  }
  const tokens = sum(episodes.map(({ length }) => length));
  const entropy = sum(episodes.map(({ sample }) => sum(sample.entropy))) / tokens;
  return { ...metrics, entropy, "completions/tokens": tokens };
}
