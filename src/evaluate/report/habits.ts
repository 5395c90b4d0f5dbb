// An evaluation's habits: the model's greedy answers against the baseline's.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { at } from "../../base/arrays.js";
import type { EvalSettings } from "../../config/evaluate.js";
import type { Row } from "../../data/types.js";
import type { HabitReport } from "../../stats/habits.js";
import { isRun, pipelineFile, RunReader } from "../../store/run-reader.js";
import type { HabitOptions } from "../habits/habits.js";
import { habitsOfPairs } from "../habits/habits.js";
import type { History } from "../habits/timeline.js";
import type { Results } from "./sections.js";

/** A run's own steps date a habit only if it is compared with where it started. */
function historyOf({ model, baseline }: EvalSettings): History | undefined {
  if (model === undefined || !isRun(model) || (baseline !== undefined && baseline !== true)) return undefined;
  // A pipeline is compared with its first stage's start, and reads as its last stage.
  if (existsSync(join(model, pipelineFile))) return undefined;
  const run = new RunReader(model);
  return { run, step: run.summary()?.best?.step ?? run.metrics().length };
}

/** Undefined without a baseline. */
export async function habitsOfResults(
  rows: readonly Row[],
  { model, baseline, tags }: Results,
  options: HabitOptions & { settings: EvalSettings },
): Promise<HabitReport | undefined> {
  const pairs = rows.flatMap((row, place) => {
    const before = baseline?.[place]?.greedy;
    return before ? [{ ...at(tags, place), row, before, after: at(model, place).greedy }] : [];
  });
  return pairs.length > 0
    ? habitsOfPairs(pairs, { ...options, history: historyOf(options.settings) })
    : undefined;
}
