// One model's judged completions of one problem, reduced to what the measures read.

import { at } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import type { Completion } from "../rollout/types.js";
import type { ProblemTag } from "../stats/problems.js";
import { checksItsWork } from "../verify/reasoning.js";
import type { Scorer } from "../verify/scorer.js";
import type { Judged } from "./judge.js";
import { judge } from "./judge.js";
import { type RankerScores, type Rankers, rank } from "./rankers.js";
import { answerClasses } from "./vote.js";

export interface Judges {
  scorer: Scorer;
  rankers: Rankers;
  signal?: AbortSignal;
}

/** A completion without its text. */
export interface Attempt extends Pick<Judged, "correct" | "reward" | "tokens" | "truncated"> {
  characters: number;
  hasAnswer: boolean;
  selfChecks: boolean;
  problem?: string;
}

export interface SampledAttempt extends Attempt {
  /** Shared by equivalent answers to this problem. */
  answerClass: number | null;
  scores: RankerScores;
}

export interface SampleGroup {
  samples: SampledAttempt[];
  /** Shares of texts, and of word pairs, that differ. */
  distinct: { completions: number; bigrams: number };
}

export interface ProblemOutcome extends Partial<ProblemTag> {
  greedy: Judged;
  /** Where a baseline was sampled on until it solved the problem: its most tries, and its first right one, from 1. */
  further?: { tries: number; firstSuccess: number };
  /** Shared by problems whose greedy answers are equivalent. */
  answerClass?: number | null;
  group?: SampleGroup;
  /** The greedy completion under the larger cap. */
  longer?: Judged;
  /** One for each budget. `tokens` counts those that were forced too. */
  budgets?: { budget: number; correct: boolean; forced: boolean; tokens: number }[];
}

export function attemptOf({ text, answer, correct, reward, tokens, truncated }: Judged): Attempt {
  const selfChecks = checksItsWork(text);
  return {
    correct,
    reward,
    tokens,
    truncated,
    characters: text.length,
    hasAnswer: answer !== undefined,
    selfChecks,
  };
}

function distinctBigrams(texts: readonly string[]): number {
  const pairs = texts.flatMap((text) => {
    const words = text.toLowerCase().match(/\p{sc=Han}|[\p{L}\p{M}\p{N}]+|\S/gu) ?? [];
    return words.length < 2
      ? [words.join("")]
      : words.slice(1).map((word, index) => `${words[index]} ${word}`);
  });
  return new Set(pairs).size / pairs.length;
}

export async function judgeSamples(
  { scorer, rankers, signal }: Judges,
  row: Row,
  completions: readonly Completion[],
): Promise<SampleGroup> {
  const judged = await judge(scorer, row, completions, signal);
  const scores = await rank(rankers, row, completions, signal);
  const classes = answerClasses(judged, scorer.sameAnswer);
  const texts = completions.map(({ text }) => text);
  return {
    samples: judged.map((one, index) => ({
      ...attemptOf(one),
      answerClass: at(classes, index),
      scores: at(scores, index),
    })),
    distinct: { completions: new Set(texts).size / texts.length, bigrams: distinctBigrams(texts) },
  };
}
