import { mapValues } from "../base/objects.js";
import type { Completion } from "../objective/types.js";
import type { StoredVerdict } from "./run-records.js";
/** An episode's verdicts as the objective reads them. A step that holds no token is left out. */
export function scoresOf(terms: Record<string, StoredVerdict>): Pick<Completion, "scores" | "steps"> {
  const stepped = Object.entries(terms).flatMap(([name, { steps }]) => {
    const spans = steps?.map(({ tokenStart, tokenEnd, score }) => ({
      start: tokenStart,
      end: tokenEnd,
      score,
    }));
    return spans ? [[name, spans.filter(({ start, end }) => end > start)]] : [];
  });
  return {
    scores: mapValues(terms, ({ score, skipped }) => (skipped ? null : score)),
    steps: Object.fromEntries(stepped),
  };
}
