// What a step logs so that failures can be seen. Each figure takes one cheap pass over the step's completions.

import { at, groupBy, mean, sum } from "../../base/arrays.js";
import { toJson } from "../../base/json.js";
import { hasRewardKl } from "../../objective/advantages.js";
import type { OnlineSettings } from "../../objective/presets.js";
import type { Advantages, Metrics } from "../../objective/types.js";
import { calibration } from "../../stats/calibration.js";
import type { GradedBallot } from "../../stats/vote.js";
import { tally, voteConfidence } from "../../stats/vote.js";
import { checksItsWork } from "../../verify/reasoning.js";
import type { TrainingEpisode } from "../episode.js";

type Groups = readonly (readonly TrainingEpisode[])[];

/** A vote among fewer says little about confidence. */
const leastVoters = 4;
/** Hashes of the runs of `n` tokens. A shorter completion is one run. */
function grams(ids: readonly number[], n: number): number[] {
  const hashes: number[] = [];
  for (let start = 0; start === 0 || start + n <= ids.length; start++) {
    let hash = 0;
    for (let place = start; place < start + n; place++) {
      hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + (ids[place] ?? -1);
    }
    hashes.push(hash >> 1);
  }
  return hashes;
}

/** The same for `5 + 12 = 17` and `17`. Asking the verifier about every pair would cost more than the step. */
function answerKey({ answer }: TrainingEpisode): string | undefined {
  return answer
    ?.slice(answer.lastIndexOf("=") + 1)
    .replace(/[\s$]|\.$/g, "")
    .toLowerCase();
}

/** All right answers count as one. Under a reward that extracts none, the whole text is the answer. */
function ballotsOf(group: readonly TrainingEpisode[], extracts: boolean): GradedBallot[] {
  return group.map((episode) => {
    const wrongAnswer = extracts ? answerKey(episode) : episode.text.trim();
    return episode.correct ? { answer: 0, correct: true } : { answer: wrongAnswer ?? null, correct: false };
  });
}

/** 0 where a group's completions are all the same, and 1 where they share no four tokens in a row. */
function distinctGrams(group: readonly TrainingEpisode[]): number {
  const own = group.map(({ completion }) => new Set(grams(completion, 4)));
  const sizes = own.map(({ size }) => size);
  const all = new Set(own.flatMap((set) => [...set]));
  return (all.size - Math.max(...sizes)) / (sum(sizes) - Math.max(...sizes));
}

/** The chance that two completions give the same answer although their problems' answers differ. */
function pileUp(groups: Groups, extracts: boolean): number {
  const pairs = (lists: Iterable<readonly unknown[]>): number =>
    sum([...lists].map(({ length }) => length * length));
  const cast = groups.flatMap((group) => {
    const { answer } = at(group, 0).row;
    if (answer === undefined || answer === null) return [];
    const gold = toJson(answer);
    return group.map((episode) => ({ gold, key: extracts ? answerKey(episode) : episode.text.trim() }));
  });
  const apart = (some: typeof cast): number =>
    some.length ** 2 - pairs(groupBy(some, ({ gold }) => gold).values());
  const piles = [...groupBy(cast, ({ key }) => key)].filter(([key]) => key !== undefined);
  return sum(piles.map(([, same]) => apart(same))) / apart(cast);
}

/** Over half of it is a loop, or a reward that scores steps rejects one of them. */
function isUnsound({ completion, terms }: TrainingEpisode): boolean {
  const all = grams(completion, 8);
  return (
    new Set(all).size < all.length / 2 ||
    Object.values(terms).some(({ steps, turns }) => !turns && steps?.some(({ score }) => score < 0.5))
  );
}

/** A figure that the step can't give is left out. */
export function watchedMetrics(sampled: Groups): Metrics {
  const groups = sampled
    .map((group) => group.filter(({ correct }) => correct !== null))
    .filter(({ length }) => length > 0);
  const episodes = groups.flat();
  const right = episodes.filter(({ correct }) => correct);
  const extracts = episodes.some(({ answer }) => answer !== undefined);
  const ballots = groups.map((group) => ballotsOf(group, extracts));
  const answers = ballots.map(tally);
  const votes = ballots
    .filter((group, index) => group.length >= leastVoters && at(answers, index).length > 0)
    .map(voteConfidence);
  const { ece, brier } = calibration(votes);
  const lengthOf = (some: readonly TrainingEpisode[]): number => mean(some.map(({ length }) => length));
  const isEasy = (group: readonly TrainingEpisode[]): boolean =>
    mean(group.map(({ correct }) => Number(correct))) >= 0.5;
  const metrics = {
    "completions/length_right": lengthOf(right),
    "completions/length_wrong": lengthOf(episodes.filter(({ correct }) => !correct)),
    "completions/length_easy": lengthOf(groups.filter(isEasy).flat()),
    "completions/length_hard": lengthOf(groups.filter((group) => !isEasy(group)).flat()),
    "completions/rechecks": mean(episodes.map(({ text }) => Number(checksItsWork(text)))),
    "completions/unsound_right": mean(right.map((episode) => Number(isUnsound(episode)))),
    "diversity/answers": mean(answers.map(({ length }) => length)),
    "diversity/ngrams": mean(groups.filter(({ length }) => length > 1).map(distinctGrams)),
    "diversity/pile_up": pileUp(groups, extracts),
    "vote/ece": ece,
    "vote/brier": brier.value,
    "vote/overconfidence": mean(votes.map(({ confidence, correct }) => confidence - Number(correct))),
  };
  return Object.fromEntries(Object.entries(metrics).filter(([, value]) => Number.isFinite(value)));
}

/** The share of groups whose advantages, as trained on, are all zero. A dropped group has none. */
export function shareWithoutSignal(
  groups: readonly (TrainingEpisode & Partial<Advantages>)[][],
  algorithm: OnlineSettings,
): number {
  // A critic's errors and a KL in the reward are never quite zero, but say nothing of the task.
  if (algorithm.critic || hasRewardKl(algorithm)) {
    const scores = groups.flat().map(({ scores, steps }) => JSON.stringify([scores, steps]));
    if (scores.length > 1 && new Set(scores).size === 1) return 1;
  }
  return mean(groups.map((group) => Number(!group.some(({ advantages }) => advantages?.some(Boolean)))));
}
