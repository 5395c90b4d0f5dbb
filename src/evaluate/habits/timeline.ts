// When a habit took hold, from what a run stored: its rollouts, or if they don't show it, its evaluations.

import { at, mean, range } from "../../base/arrays.js";
import type { Row } from "../../data/types.js";
import type { RunReader } from "../../store/run-reader.js";
import type { RolloutRecord } from "../../store/run-records.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import type { Answer, Trait } from "./answers.js";
import { readAnswer } from "./answers.js";

/** Answers at some steps of a run, in order. Each is read only when it is needed. */
type Timeline = { step: number; answers(): Answer[] }[];

const mostSteps = 60;
const mostAnswers = 64;

/** At most `most` of `items`, evenly spaced, from the first to the last. */
export function spread<Item>(items: readonly Item[], most: number): Item[] {
  if (items.length <= most) return [...items];
  return range(most).map((index) => at(items, Math.round((index * (items.length - 1)) / (most - 1))));
}

/** Without the training `rows`, a row is only what its rollouts stored of it. */
export function answersOf(rollouts: readonly RolloutRecord[], rows?: readonly Row[]): Answer[] {
  return rollouts.map(({ row, prompt, expected, completion, truncated, correct, episode }) => ({
    problem: String(row),
    row: rows?.[row] ?? { prompt, answer: expected },
    text: completion,
    truncated,
    correct,
    episode,
  }));
}

function rolloutTimeline(run: RunReader, lastStep: number): Timeline {
  return spread(range(lastStep), mostSteps).map((index) => ({
    step: index + 1,
    answers: () => answersOf(run.rollouts(index + 1)),
  }));
}

function heldOutTimeline(run: RunReader, lastStep: number): Timeline {
  const evaluations = run.evaluations();
  const own = evaluations.filter(({ set, step }) => set === evaluations[0]?.set && step <= lastStep);
  return spread(own, mostSteps).map(({ step, set }) => ({
    step,
    answers: () =>
      run.evaluatedRows(step, set).map(({ prompt, completion = "", truncated, episode }, place) => ({
        problem: String(place),
        row: { prompt },
        text: completion,
        truncated,
        episode,
      })),
  }));
}

/** The step that best parts the shares into a level before and a level from then on. Undefined if they hardly differ. */
function turningPoint(shares: readonly number[], sign: number): number | undefined {
  const splits = range(shares.length - 1).map((index) => {
    const [early, late] = [shares.slice(0, index + 1), shares.slice(index + 1)];
    const change = sign * (mean(late) - mean(early));
    return { place: index + 1, change, fit: change * Math.sqrt(early.length * late.length) };
  });
  const [best] = splits.sort((a, b) => b.fit - a.fit);
  return best && best.change >= 0.1 ? best.place : undefined;
}

/** It rose or fell, as `sign` says. */
type Signed = { trait: Trait; sign: number };

function stepsIn(
  traits: readonly Signed[],
  timeline: Timeline,
  settings: PromptSettings,
): (number | undefined)[] {
  // Two points say only that it happened between them.
  if (traits.length === 0 || timeline.length < 3) return [];
  const shares = timeline.map(({ answers }) => {
    const readings = spread(answers(), mostAnswers).map((answer) => readAnswer(answer, settings));
    return traits.map(({ trait }) => mean(readings.map((reading) => Number(trait.has(reading)))));
  });
  return traits.map(({ sign }, index) => {
    const place = turningPoint(
      shares.map((atStep) => at(atStep, index)),
      sign,
    );
    return place === undefined ? undefined : at(timeline, place).step;
  });
}

/** A run, up to the step of the weights that are looked at. */
export interface History {
  run: RunReader;
  step: number;
}

/** For each trait, the step at which it rose or fell. */
export function stepsOf(
  traits: readonly Signed[],
  { run, step }: History,
  settings: PromptSettings,
): (number | undefined)[] {
  const sampled = stepsIn(traits, rolloutTimeline(run, step), settings);
  const undated = traits.filter((_, index) => sampled[index] === undefined);
  const greedy = stepsIn(undated, heldOutTimeline(run, step), settings);
  return traits.map((trait, index) => sampled[index] ?? greedy[undated.indexOf(trait)]);
}
