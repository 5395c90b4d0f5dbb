// What went wrong in a run's steps, added up from its logs.

import { sum } from "../base/arrays.js";
import type { Metrics } from "../objective/types.js";
import { count } from "../stats/figures.js";
import { describeFailures, failuresOf } from "../verify/faults.js";
import type { RunReader } from "./run-reader.js";
import type { RunSummary, RunWarning, StepMetrics } from "./run-records.js";

type RewardCalls = Required<RunSummary>["rewardCalls"][number];

const counters = ["calls", "nulls", "throws", "timeouts"] as const;

/** The running counts of `faults`, as metrics. The difference of two is what happened in between. */
export function faultCounts(faults: readonly RewardCalls[]): Metrics {
  return Object.fromEntries(
    faults.flatMap((one) => counters.map((counter) => [`faults/${one.term}/${counter}`, one[counter]])),
  );
}

function addUpCalls(lines: readonly Metrics[]): RewardCalls[] {
  const terms = new Set(
    lines.flatMap((line) => Object.keys(line).flatMap((key) => /^faults\/(.+)\/calls$/.exec(key)?.[1] ?? [])),
  );
  return [...terms].map((term) => {
    const total = (counter: string): number =>
      sum(lines.map((line) => line[`faults/${term}/${counter}`] ?? 0));
    return {
      term,
      calls: total("calls"),
      nulls: total("nulls"),
      throws: total("throws"),
      timeouts: total("timeouts"),
    };
  });
}

export function isSkipped({ grad_norm: norm }: StepMetrics): boolean {
  return !Number.isFinite(norm);
}

/** The totals, and the run's warnings with those totals in the ones that were raised at a first fault. */
export function runTotals(
  run: RunReader,
  history = run.metrics(),
): Required<Pick<RunSummary, "rewardCalls" | "skippedUpdates" | "warnings">> {
  const rewardCalls = addUpCalls(history);
  const heldOutCalls = addUpCalls(run.evaluations().map(({ faults = {} }) => faults));
  const skippedUpdates = history.filter(isSkipped).length;
  const withTotal = ({ kind, message }: RunWarning): string => {
    if (kind === "non-finite")
      return `${skippedUpdates} of ${count(history.length, "step")} skipped an update. At first, ${message}`;
    const counted = (calls: RewardCalls[], where: string): string[] =>
      calls
        .filter((own) => kind === `faults:${own.term}` && failuresOf(own) > 0)
        .map((own) => `${describeFailures(own)} ${where}`);
    const totals = [...counted(rewardCalls, "in training"), ...counted(heldOutCalls, "on held-out problems")];
    return totals.length > 0
      ? message.replace(/of \d+ calls, .*?(?=\. The first|$)/s, totals.join("; "))
      : message;
  };
  return {
    rewardCalls,
    skippedUpdates,
    warnings: run.warnings().map((warning) => ({ ...warning, message: withTotal(warning) })),
  };
}
