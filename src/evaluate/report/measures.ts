// One model's judged problems, summed up. Problems are the unit of every interval.

import { at, groupBy, mean, range, sum } from "../../base/arrays.js";
import type { RankerName } from "../../config/measuring.js";
import { calibration, confidenceTemperature } from "../../stats/calibration.js";
import { meanInterval, shareInterval } from "../../stats/intervals.js";
import { pairedDifference } from "../../stats/paired.js";
import { problemMeans } from "../../stats/problems.js";
import { bestOf, passAtK, voteOf } from "../../stats/selection.js";
import type { GradedBallot } from "../../stats/vote.js";
import { tally, voteConfidence } from "../../stats/vote.js";
import {
  type Attempt,
  attemptOf,
  type ProblemOutcome,
  type SampledAttempt,
  type SampleGroup,
} from "../attempts.js";
import { isReadable } from "../format-share.js";
import { voteWeight } from "../rankers.js";
import type {
  BudgetPoint,
  CompletionTraits,
  GreedyMeasures,
  Measures,
  SampledMeasures,
  Selection,
  SelectionMethod,
} from "./types.js";

export interface Reading {
  unit: Measures["unit"];
  /** Whether the outcome says what answer it read. If not, a finished completion counts as readable. */
  readsAnswers: boolean;
}

type Samples = readonly SampledAttempt[];

export function readingOf(problems: readonly ProblemOutcome[]): Reading {
  const attempts = problems.flatMap(({ greedy, group }) => [
    { tokens: greedy.tokens, hasAnswer: greedy.answer !== undefined },
    ...(group?.samples ?? []),
  ]);
  return {
    unit: attempts.every(({ tokens }) => tokens !== undefined) ? "tokens" : "characters",
    readsAnswers: attempts.some(({ hasAnswer }) => hasAnswer),
  };
}

export function lengthOf({ tokens = 0, characters }: Attempt, { unit }: Reading): number {
  return unit === "tokens" ? tokens : characters;
}

/** A score for each problem, from one for each row's attempts. */
function overProblems<Each extends Attempt>(
  rows: readonly (readonly Each[])[],
  read: (attempts: readonly Each[]) => number,
): number[] {
  return problemMeans(
    rows.map((attempts) => ({ problem: attempts[0]?.problem, attempts })),
    ({ attempts }) => read(attempts),
  );
}

function greedyAttempts(problems: readonly ProblemOutcome[]): Attempt[][] {
  return problems.map(({ greedy, problem }) => [{ ...attemptOf(greedy), problem }]);
}

/** Undefined unless the problem was sampled, and every sample could be judged. */
export function judgedGroup({ group }: ProblemOutcome): SampleGroup | undefined {
  return group?.samples.every(({ correct }) => correct !== null) ? group : undefined;
}

export function solvedOf(samples: Samples): number {
  return samples.filter(({ correct }) => correct).length;
}

export function passOf(samples: Samples, k: number): number {
  return passAtK({ samples: samples.length, correct: solvedOf(samples) }, k);
}

/** 1, 2, 4 and so on, and then `samples` itself. */
export function ksUpTo(samples: number): number[] {
  return [...new Set([...range(Math.floor(Math.log2(samples)) + 1).map((power) => 2 ** power), samples])];
}

export function fewest(groups: readonly Samples[]): number {
  return groups.reduce((least, { length }) => Math.min(least, length), Infinity);
}

export function ballotsOf(samples: Samples, weight?: (sample: SampledAttempt) => number): GradedBallot[] {
  return samples.map((sample) => ({
    answer: sample.answerClass,
    correct: sample.correct === true,
    weight: weight?.(sample),
  }));
}

function traitsOf(groups: readonly (readonly Attempt[])[], reading: Reading): CompletionTraits {
  const byProblem = (read: (attempt: Attempt) => number | boolean): number[] =>
    overProblems(groups, (attempts) => mean(attempts.map(read).map(Number)));
  return {
    meanLength: mean(byProblem((attempt) => lengthOf(attempt, reading))),
    truncated: mean(byProblem(({ truncated }) => truncated)),
    readable: mean(byProblem((attempt) => isReadable(attempt, attempt.hasAnswer, reading.readsAnswers))),
    selfChecking: shareInterval(byProblem(({ selfChecks }) => selfChecks)),
  };
}

function greedyMeasures(problems: readonly ProblemOutcome[], reading: Reading): GreedyMeasures {
  const top =
    tally(problems.map(({ answerClass = null, greedy }) => ({ answer: answerClass, text: greedy.answer })))[0]
      ?.ballots ?? [];
  const [shortest] = top.flatMap(({ text }) => text ?? []).sort((a, b) => a.length - b.length);
  return {
    accuracy: shareInterval(problemMeans(problems, ({ greedy }) => greedy.correct)),
    ...traitsOf(greedyAttempts(problems), reading),
    ...(shortest !== undefined && {
      commonestAnswer: { answer: shortest.slice(0, 200), share: top.length / problems.length },
    }),
  };
}

type Selector = (samples: Samples, k: number) => number;

function highest(score: (sample: SampledAttempt) => number | null | undefined): Selector {
  const scored = (sample: SampledAttempt): { score: number; correct: boolean } => ({
    score: score(sample) ?? -Number.MAX_VALUE,
    correct: sample.correct === true,
  });
  return (samples, k) => bestOf(samples.map(scored), k);
}

function vote(weight?: (sample: SampledAttempt) => number): Selector {
  return (samples, k) => voteOf(ballotsOf(samples, weight), k);
}

function weightBy(name: RankerName, groups: readonly Samples[]): (sample: SampledAttempt) => number {
  const weight = voteWeight(groups.flat().map(({ scores }) => scores[name]));
  return ({ scores }) => weight(scores[name]);
}

function selectionOf(groups: readonly Samples[], meanLength: number, { readsAnswers }: Reading): Selection[] {
  const rankers = Object.keys(at(at(groups, 0), 0).scores) as RankerName[];
  const majority = vote();
  const selectors: [SelectionMethod, Selector][] = [
    ["pass", passOf],
    ["verifier", highest(({ reward }) => reward)],
    ["vote", majority],
    ...rankers.flatMap((name): [SelectionMethod, Selector][] => [
      [name, highest(({ scores }) => scores[name])],
      [`${name}-vote`, vote(weightBy(name, groups))],
    ]),
  ];
  const most = fewest(groups);
  const chances = (select: Selector, k: number): number[] =>
    overProblems(groups, (samples) => select(samples, k));
  return selectors
    .filter(([method]) => readsAnswers || !method.endsWith("vote"))
    .map(([method, select]) => ({
      method,
      points: ksUpTo(most).map((k) => ({
        k,
        accuracy: shareInterval(chances(select, k)),
        cost: k * meanLength,
      })),
      ...(readsAnswers &&
        /^[op]rm/.test(method) && {
          againstVote: pairedDifference(chances(majority, most), chances(select, most)),
        }),
    }));
}

function sampledMeasures(groups: readonly SampleGroup[], reading: Reading): SampledMeasures {
  const samples = groups.map((group) => group.samples);
  const traits = traitsOf(samples, reading);
  const predictions = samples.map((some) => ({
    ...voteConfidence(ballotsOf(some)),
    problem: some[0]?.problem,
  }));
  const answers = samples.map((some) => new Set(some.flatMap(({ answerClass }) => answerClass ?? [])).size);
  return {
    problems: overProblems(samples, () => 0).length,
    samples: fewest(samples),
    ...traits,
    selection: selectionOf(samples, traits.meanLength, reading),
    ...(reading.readsAnswers &&
      fewest(samples) > 1 && {
        calibration: { ...calibration(predictions), temperature: confidenceTemperature(predictions) },
      }),
    diversity: {
      ...(reading.readsAnswers && { answers: mean(answers) }),
      completions: mean(groups.map(({ distinct }) => distinct.completions)),
      bigrams: mean(groups.map(({ distinct }) => distinct.bigrams)),
    },
  };
}

function budgetPoints(problems: readonly ProblemOutcome[]): BudgetPoint[] {
  const results = problems.flatMap(({ budgets = [], problem }) =>
    budgets.map((point) => ({ ...point, problem })),
  );
  return [...groupBy(results, ({ budget }) => budget)].map(([budget, all]) => ({
    budget,
    accuracy: shareInterval(problemMeans(all, ({ correct }) => correct)),
    unforced: mean(problemMeans(all, ({ correct, forced }) => correct && !forced)),
    forced: mean(all.map(({ forced }) => Number(forced))),
    cost: sum(all.map(({ tokens }) => tokens)) / all.length,
  }));
}

function lengthByDifficulty(
  groups: readonly (readonly Attempt[])[],

  reading: Reading,
): Measures["lengthByDifficulty"] {
  const names = groups.every(({ length }) => length === 1)
    ? ["solved", "", "", "not solved"]
    : ["always solved", "mostly solved", "seldom solved", "never solved"];
  const bins = groupBy(groups, (attempts) => {
    const rate = mean(attempts.map(({ correct }) => Number(correct)));
    return rate === 1 ? 0 : rate >= 0.5 ? 1 : rate > 0 ? 2 : 3;
  });
  return [...bins]
    .sort(([a], [b]) => a - b)
    .map(([bin, members]) => ({
      difficulty: at(names, bin),
      problems: members.length,
      length: meanInterval(members.map((attempts) => mean(attempts.map((one) => lengthOf(one, reading))))),
    }));
}

/** `problems` were all judged, and there is at least one. */
export function measure(problems: readonly ProblemOutcome[], reading: Reading): Measures {
  const groups = problems.flatMap((problem) => judgedGroup(problem) ?? []);
  const budgets = budgetPoints(problems);
  const attempts = groups.length > 0 ? groups.map(({ samples }) => samples) : greedyAttempts(problems);
  return {
    problems: problemMeans(problems, () => 0).length,
    unit: reading.unit,
    greedy: greedyMeasures(problems, reading),
    ...(groups.length > 0 && { sampled: sampledMeasures(groups, reading) }),
    ...(budgets.length > 0 && { budgets }),
    lengthByDifficulty: lengthByDifficulty(
      [...groupBy(attempts.flat(), ({ problem }) => problem).values()],
      reading,
    ),
  };
}
