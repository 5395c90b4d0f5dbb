// The table that a pipeline ends with.
import { at, mean, sum } from "../base/arrays.js";
import type { SampleResult } from "../sample/sample.js";
import { type Estimate, wilsonInterval } from "../stats/intervals.js";
import { type PairedDifference, pairedDifference } from "../stats/paired.js";
import type { Comparison } from "../store/run-records.js";

/** One model on the pipeline's held-out sets, row by row. Null where a row could not be judged. */
export interface Measures {
  perplexity: number;
  sets: { set: string; correct: (boolean | null)[]; reward: (number | null)[]; meanLength: number }[];
}

export interface SetResult {
  set: string;
  /** Those that could be judged. */
  rows: number;
  /** Greedy, with its 95% interval. */
  accuracy: Estimate;
  /** Of accuracy, paired with the base's. */
  change?: PairedDifference;
  reward: number;
  meanLength: number;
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

export function summarise(own: Measures, base?: Measures): Pick<StageResult, "heldOut" | "perplexity"> {
  const heldOut = own.sets.flatMap(({ set, correct, reward, meanLength }, index): SetResult[] => {
    const judged = correct.flatMap((right) => right ?? []).map(Number);
    if (judged.length === 0) return [];
    const change = base && pairedDifference(at(base.sets, index).correct, correct);
    return [
      {
        set,
        rows: judged.length,
        accuracy: wilsonInterval(sum(judged), judged.length),
        ...(change && change.pairs > 0 && { change }),
        reward: mean(reward.flatMap((value) => value ?? [])),
        meanLength,
      },
    ];
  });
  return { heldOut, perplexity: own.perplexity };
}
