// Whether the rows already hold completions that earn the reward, which SFT could train on.
import { at, range } from "../../base/arrays.js";
import type { Scorer } from "../../verify/scorer.js";
import type { MethodContext } from "../method.js";
import type { PassingColumn } from "./readiness.js";

/** Those with the most working first. */
const columns = ["completion", "solution", "canonical_solution", "code", "answer"];
const triedRows = 16;
const leastPassing = 0.8;

export async function findPassingColumn(
  scorer: Scorer,
  { rows, rowAt, reporter: { signal } }: MethodContext,
): Promise<PassingColumn | undefined> {
  const tried = range(Math.min(rows.length, triedRows)).map((position) => at(rows, rowAt(position)));
  for (const column of columns) {
    let passed = 0;
    for (const row of tried.filter((each) => ["string", "number"].includes(typeof each[column]))) {
      const completions = [{ text: String(row[column]) }];
      const scores = await scorer.probe({ row, completions, signal }, { free: true });
      if (at(scores, 0).correct) passed++;
    }
    if (passed >= leastPassing * tried.length) return { column, passed, tried: tried.length };
  }
  return undefined;
}
