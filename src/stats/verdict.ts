// "Did it improve?" Every command and page takes its answer, and the words for it, from here.
import type { StoredEstimate } from "./figures.js";

export type ChangeVerdict = "improved" | "worse" | "unclear";

export const verdictSentences: Record<ChangeVerdict, string> = {
  improved: "It improved.",
  worse: "It got worse.",
  unclear: "No clear change.",
};

/** A claim needs both the test and the interval to rule out no change. For the measure `loss`, lower is better. */
export function verdictOf(change: StoredEstimate & { p: number; measure?: string }): ChangeVerdict {
  const { low, high, p, measure } = change;
  const rose = low !== null && low > 0;
  const fell = high !== null && high < 0;
  if (!(p < 0.05) || rose === fell) return "unclear";
  return rose === (measure === "loss") ? "worse" : "improved";
}
