// "Did it improve?" Every command and page takes its answer, and the words for it, from here.

import type { StoredEstimate } from "./figures.js";
import { count, percent } from "./figures.js";

export type ChangeVerdict = "improved" | "worse" | "unclear" | "invalid";

export const verdictSentences: Record<ChangeVerdict, string> = {
  improved: "It improved.",
  worse: "It got worse.",
  unclear: "No clear change.",
  invalid: "This comparison is invalid.",
};

/** A claim needs both the test and the interval to rule out no change. For the measure `loss`, lower is better. */
export function verdictOf(
  change: StoredEstimate & { p: number; measure?: string; verdict?: ChangeVerdict },
): ChangeVerdict {
  if (change.verdict === "invalid") return "invalid";
  const { low, high, p, measure } = change;
  const rose = low !== null && low > 0;
  const fell = high !== null && high < 0;
  if (!(p < 0.05) || rose === fell) return "unclear";
  return rose === (measure === "loss") ? "worse" : "improved";
}

/** The verdict, with the reason for an invalid one and the count of problems that were left out. */
export function describeVerdict(
  change: Parameters<typeof verdictOf>[0] & { reason?: string; trainedOn?: number },
): string {
  return [verdictSentences[verdictOf(change)], caveatOf(change)].filter(Boolean).join(" ");
}

export function caveatOf({ reason, trainedOn }: { reason?: string; trainedOn?: number }): string | undefined {
  return (
    reason ??
    (trainedOn ? `Left out, since the model was trained on them: ${count(trainedOn, "problem")}.` : undefined)
  );
}

/** `format` is the part of a gain that comes from problems on which one side gave no readable answer. */
export function describeFormatShare(gain: number, format: number): string {
  const share = Math.min(1, format / gain);
  return share < 0.005
    ? "None of the gain is format."
    : `At most ${percent(share, 0)} of the gain is format: answers that were cut off or unreadable before.`;
}

/** The same for a stored comparison. Undefined unless it is a gain whose format part was measured. */
export function formatNoteOf(change: {
  verdict?: ChangeVerdict;
  value: number;
  format?: { value: number };
}): string | undefined {
  const { verdict, value, format } = change;
  return format && verdict === "improved" ? describeFormatShare(value, format.value) : undefined;
}
