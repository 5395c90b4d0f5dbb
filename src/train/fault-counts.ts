// Counts the rewards' calls and failures in each step, so that the totals survive a resume and cover every rank.

import { mapValues } from "../base/objects.js";
import type { Metrics } from "../objective/types.js";
import { faultCounts } from "../store/run-totals.js";
import type { Scorer } from "../verify/scorer.js";
import type { Method, MethodContext } from "./method.js";
import { sumMetrics } from "./method.js";

/** A function that gives the counts since this call. */
export function countFaults(scorer: Scorer | undefined): () => Metrics {
  const start = faultCounts(scorer?.faults ?? []);
  return () => mapValues(faultCounts(scorer?.faults ?? []), (total, key) => total - (start[key] ?? 0));
}

export function countingFaults(method: Method, { scorer, ranks, settings }: MethodContext): Method {
  if (settings.algorithm.kind === "offline") return method;
  return {
    ...method,
    async step(step, state) {
      const faultsSince = countFaults(scorer);
      const result = await method.step(step, state);
      return { ...result, metrics: { ...result.metrics, ...(await sumMetrics(ranks, faultsSince())) } };
    },
  };
}
