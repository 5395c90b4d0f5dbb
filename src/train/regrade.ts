// A run may resume under rewards whose code has changed. "Before" and "after" must still be graded alike.

import pLimit from "p-limit";
import { at } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import type { EvaluatedRow } from "../store/run-records.js";
import type { Scorer } from "../verify/scorer.js";

/** Rows that are graded at once. */
const rowsAtOnce = 64;

/** Whether the stored answers are all that a reward would be given. Format 1 kept no token ids. */
export function canRegrade(stored: readonly EvaluatedRow[]): boolean {
  return stored.every(({ tokenIds }) => tokenIds !== undefined);
}

export async function regrade(
  stored: readonly EvaluatedRow[],
  rows: readonly Row[],
  scorer: Scorer,
  signal: AbortSignal | undefined,
): Promise<EvaluatedRow[]> {
  const outcome = scorer.terms.findIndex((term) => term.outcome);
  return pLimit(rowsAtOnce).map(stored, async (earlier, index) => {
    const { completion = "", tokenIds, truncated } = earlier;
    const group = { row: at(rows, index), completions: [{ text: completion, tokenIds, truncated }], signal };
    const { correct, reward, answer, verdicts } = at(await scorer.probe(group, { free: false }), 0);
    return { ...earlier, correct, reward, answer, reason: at(verdicts, outcome).reason };
  });
}

export function gradesDiffer(stored: readonly EvaluatedRow[], now: readonly EvaluatedRow[]): boolean {
  return stored.some(
    ({ correct, reward }, index) => correct !== at(now, index).correct || reward !== at(now, index).reward,
  );
}
