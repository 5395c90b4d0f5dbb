// An episode as the objective reads it, and as the run logs it.

import { at, mean, sum } from "../base/arrays.js";
import { type EpisodeLog, episodeEnds, openingIn } from "../data/episode.js";
import type { Row } from "../data/types.js";
import type { Sequence } from "../model/packing.js";
import type { Advantages, Completion, Metrics } from "../objective/types.js";
import type { Call, Episode } from "../rollout/types.js";
import type { Sample } from "../sampler/types.js";
import { standardDeviation } from "../stats/summary.js";
import type { RolloutRecord, StoredVerdict } from "../store/run-records.js";
import { scoresOf } from "../store/stored-scores.js";
import type { TextFormat } from "../text/prompt.js";
import type { Verdict } from "../verify/types.js";
import { sequencesOf, unforced } from "./episode-passes.js";

export interface TrainingEpisode extends Completion {
  row: Row;
  /** The row's place in the training rows. */
  index: number;
  /** Numbers the step's groups, from 0. */
  group: number;
  /** What goes through the model. Their completions, joined, are `completion`. */
  sequences: Sequence[];
  /** The ids that are trained: all that were sampled, but for any that a grammar forced. */
  completion: number[];
  /** As the sampler reported them, for each token of `completion`. */
  sample: Pick<Sample, "logp" | "entropy">;
  /** How many ids were sampled. */
  tokens: number;
  /** Each call's tokens, as a span of `completion`. */
  turns: { start: number; end: number }[];
  /** The last reply, which is what `text` is of. */
  lastCall: Call | undefined;
  text: string;
  answer?: string;
  /** Each reward's verdict by name. `scores` and `steps` are the objective's view of these. */
  terms: Record<string, StoredVerdict>;
  episode?: EpisodeLog | undefined;
}

type Tokens = Pick<TrainingEpisode, "turns" | "lastCall">;

/** The span in the episode's text of each trained token of its last reply. */
function spansOf({ lastCall }: Tokens, { tokenizer }: TextFormat): [number, number][] {
  if (!lastCall) return [];
  const { sample, openedLength } = lastCall;
  return unforced(lastCall, tokenizer.offsets(sample.ids)).map(([start, end]) => [
    start + openedLength,
    end + openedLength,
  ]);
}

/** A turn's reward is a step over its tokens. That of a turn with none to train goes to the turn before. */
function turnSteps(scores: readonly number[], { turns }: Tokens): StoredVerdict["steps"] {
  const steps: Required<StoredVerdict>["steps"] = [];
  for (const [turn, score] of scores.entries()) {
    const { start, end } = at(turns, turn);
    if (end > start || steps.length === 0)
      steps.push({ start: 0, end: 0, score, tokenStart: start, tokenEnd: end });
    else at(steps, -1).score += score;
  }
  return steps;
}

/** A token belongs to the step in which its last character lies. */
function withTokenSpans(
  { steps, ...verdict }: Verdict,
  tokens: Tokens,
  textFormat: TextFormat,
): StoredVerdict {
  if (verdict.turns) return { ...verdict, steps: turnSteps(verdict.turns, tokens) };
  if (!steps) return verdict;
  const spans = spansOf(tokens, textFormat).filter(
    ([start], token, all) => start < at(all, -1)[1] || token === 0,
  );
  const before = tokens.turns.at(-1)?.start ?? 0;
  const endedBy = (offset: number): number => before + spans.filter(([, end]) => end <= offset).length;
  return {
    ...verdict,
    steps: steps.map((step) => ({ ...step, tokenStart: endedBy(step.start), tokenEnd: endedBy(step.end) })),
  };
}

/** All but its row and its place, which makes it plain data that ranks can pass to each other. */
export function forTraining(
  { calls, episode, text, truncated, answer, correct, reward, verdicts }: Episode,
  scorerTerms: readonly { name: string }[],
  textFormat: TextFormat,
): Omit<TrainingEpisode, "row" | "index" | "group"> {
  if (!calls) throw new Error("an episode can be trained on only if it was sampled as token ids");
  const trained = (field: "ids" | "logp" | "entropy"): number[] =>
    calls.flatMap((call) => unforced(call, call.sample[field]));
  const lengths = calls.map((call) => unforced(call, call.sample.ids).length);
  const turns = lengths.map((_, turn) => ({
    start: sum(lengths.slice(0, turn)),
    end: sum(lengths.slice(0, turn + 1)),
  }));
  const tokens = { turns, lastCall: calls.at(-1) };
  const terms = Object.fromEntries(
    scorerTerms.map(({ name }, term) => [name, withTokenSpans(at(verdicts, term), tokens, textFormat)]),
  );
  const sampled = calls.map(({ sample }) => sample.ids.length);
  return {
    ...tokens,
    ...scoresOf(terms),
    sequences: calls.flatMap(sequencesOf),
    completion: trained("ids"),
    sample: { logp: trained("logp"), entropy: trained("entropy") },
    length: sum(lengths),
    longestReply: Math.max(0, ...sampled),
    tokens: sum(sampled),
    episode,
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
  const before = episode.turns.at(-1)?.start ?? 0;
  spansOf(episode, textFormat).forEach(([start, end], token) => {
    const advantage = Number(at(advantages, before + token).toPrecision(4));
    const last = credit.at(-1);
    if (last?.advantage === advantage) last.end = end;
    else if (end > start) credit.push({ start, end, advantage });
  });
  return credit;
}

/** The log, with how many of each turn's tokens were trained, and their mean advantage. */
function withTurnCredit(
  log: EpisodeLog,
  { turns, advantages, counted }: TrainingEpisode & Partial<Advantages>,
): EpisodeLog {
  const credited = log.turns.map((turn, index) => {
    const { start, end } = at(turns, index);
    const own = counted ? advantages?.subarray(start, end) : undefined;
    return { ...turn, trained: own?.length ?? 0, ...(own?.length && { advantage: mean(own) }) };
  });
  return { ...log, turns: credited };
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
    prompt: episode.row.prompt ?? openingIn(episode.episode) ?? textFormat.prompter.messages(episode.row),
    expected: episode.row.answer,
    completion: episode.text,
    tokens: episode.tokens,
    truncated: episode.truncated,
    answer: episode.answer,
    correct: episode.correct,
    reward: episode.reward,
    terms: episode.terms,
    advantage: episode.advantage ?? null,
    credit: creditOf(episode, episode.advantages, textFormat),
    ...(episode.episode && { episode: withTurnCredit(episode.episode, episode) }),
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
  average("completions/mean_length", ({ tokens }) => tokens);
  average("completions/clipped_ratio", ({ truncated }) => truncated);
  average("episodes/turns", ({ episode }) => episode?.turns.length);
  average("episodes/tool_calls", ({ episode }) => episode?.toolCalls);
  average("episodes/failed_calls", ({ episode }) => episode?.failedCalls);
  average("episodes/forked", ({ episode }) => episode?.turns.some(({ fork }) => fork));
  for (const end of episodeEnds)
    average(`episodes/end/${end}`, ({ episode }) => episode && episode.end === end);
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
    metrics.reward_std = mean(rewards.map((group) => (group.length > 1 ? standardDeviation(group) : 0)));
  }
  const trained = sum(episodes.map(({ length }) => length));
  if (trained > 0) metrics.entropy = sum(episodes.map(({ sample }) => sum(sample.entropy))) / trained;
  return { ...metrics, "completions/tokens": sum(episodes.map(({ tokens }) => tokens)) };
}
