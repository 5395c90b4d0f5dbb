// The table that a pipeline ends with.

import { isDeepStrictEqual } from "node:util";
import { at, mean } from "../base/arrays.js";
import { type Answered, formatPartOf } from "../evaluate/format-share.js";
import type { SampleResult } from "../sample/sample.js";
import type { Estimate } from "../stats/intervals.js";
import { shareInterval } from "../stats/intervals.js";
import type { Score } from "../stats/paired.js";
import type { ProblemComparison, ProblemTag } from "../stats/problems.js";
import { compareProblems, problemMeans, withoutTrainedOn } from "../stats/problems.js";
import type { Comparison } from "../store/run-records.js";
import { digest } from "../store/sample-store.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import type { RunResult } from "../train/train.js";
import { baseName } from "./plan.js";

/** One model on the pipeline's held-out sets, row by row. Null where a row could not be judged. */
export interface Measures {
  perplexity: number;
  /** The prompt settings that it was measured under. */
  prompt?: PromptSettings;
  sets: {
    set: string;
    tags?: ProblemTag[];
    correct: (boolean | null)[];
    reward: (number | null)[];
    meanLength: number;
    /** What the outcome read in each completion, and whether it was cut off. Absent in format 1. */
    readings?: Omit<Answered, "correct">[];
  }[];
}

type MeasuredSet = Measures["sets"][number];
type AccuracyChange = ProblemComparison & Pick<Comparison, "format">;

export interface SetResult {
  set: string;
  /** How many problems were judged and not trained on. It counts problems, despite its name. */
  rows: number;
  /** Greedy, with its 95% interval. */
  accuracy: Estimate;
  /** Of accuracy, paired with the base's. */
  change?: AccuracyChange;
  reward: number;
  meanLength: number;
}

/** `comparisons` set the last model against the base. The rest of the summary is the last model's own. */
export interface PipelineResult extends RunResult {
  /** The base, and then each finished stage. */
  stages: StageResult[];
}

/** The base, or a finished stage. */
export interface StageResult {
  name: string;
  /** The algorithm's name, `sample`, or `none` for the base. */
  method: string;
  /** The stage's folder. */
  out?: string;
  steps?: number;
  /** What a sampling stage wrote. */
  files?: SampleResult["files"];
  /** The stage's own evaluation, before and after it. */
  comparisons?: Comparison[];
  /** For a model that answers: the pipeline's held-out sets, and perplexity on general text. */
  heldOut?: SetResult[];
  perplexity?: number;
}

/** The name of the base's measure under `prompt`. A stage with another prompt than the first is paired with that. */
export function baseUnder(
  prompt: PromptSettings | undefined,
  measures: ReadonlyMap<string, Measures>,
): string {
  const own = measures.get(baseName)?.prompt;
  return !prompt || !own || isDeepStrictEqual(own, prompt) ? baseName : `${baseName}:${digest(prompt)}`;
}

interface PairedRow extends ProblemTag {
  before: Score;
  after: Score;
  reward: Score;
}

function pairRows({ tags, correct, reward }: MeasuredSet, before: readonly Score[]): PairedRow[] {
  return correct.map((after, row) => ({
    problem: String(row),
    ...tags?.[row],
    before: before[row],
    after,
    reward: reward[row],
  }));
}

/** The change in accuracy, and the part of it that is format where both sides stored their readings. */
function compareSets(before: MeasuredSet, after: MeasuredSet, unlike?: string): AccuracyChange {
  const rows = pairRows(after, before.correct);
  const change = compareProblems(rows, { unlike });
  if (!before.readings || !after.readings || change.pairs === 0) return change;
  const side = ({ correct, readings }: MeasuredSet, row: number): Answered => ({
    ...readings?.[row],
    correct: correct[row],
  });
  const pairs = rows.map((pair, row) => ({ ...pair, before: side(before, row), after: side(after, row) }));
  return { ...change, format: formatPartOf(pairs) };
}

/** What the model `name` added to the model `earlier`, on each set. */
export function compareStages(
  earlier: string,
  name: string,
  measures: ReadonlyMap<string, Measures>,
): Comparison[] {
  const own = measures.get(name);
  const other = measures.get(earlier === baseName ? baseUnder(own?.prompt, measures) : earlier);
  if (!own || !other) return [];
  const isAlike = !own.prompt || !other.prompt || isDeepStrictEqual(own.prompt, other.prompt);
  const unlike = isAlike ? undefined : "The two stages were measured under different prompts.";
  return own.sets.flatMap((measured, index): Comparison[] => {
    const { set } = measured;
    const change = compareSets(at(other.sets, index), measured, unlike);
    return change.pairs > 0 ? [{ set, measure: "accuracy", ...change }] : [];
  });
}

/** The table's entries for the model `name`. Empty if it has not been measured. */
export function summarise(
  name: string,
  measures: ReadonlyMap<string, Measures>,
): Pick<StageResult, "heldOut" | "perplexity"> {
  const own = measures.get(name);
  if (!own) return {};
  const base = name === baseName ? undefined : measures.get(baseUnder(own.prompt, measures));
  const heldOut = own.sets.flatMap((measured, index): SetResult[] => {
    const { set, meanLength } = measured;
    const fair = withoutTrainedOn(pairRows(measured, [])).rows;
    const scores = problemMeans(fair, ({ after }) => after).filter(Number.isFinite);
    if (scores.length === 0) return [];
    const change = base && compareSets(at(base.sets, index), measured);
    const meanReward = mean(problemMeans(fair, (row) => row.reward).filter(Number.isFinite));
    return [
      {
        set,
        rows: scores.length,
        accuracy: shareInterval(scores),
        ...(change && change.pairs > 0 && { change }),
        reward: meanReward,
        meanLength,
      },
    ];
  });
  return { heldOut, perplexity: own.perplexity };
}
