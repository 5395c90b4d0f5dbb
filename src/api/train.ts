// The library's `train`: one run, or several stages.

import { InputError } from "../base/errors.js";
import { announcer, type Reporter } from "../base/progress.js";
import { withStoredConfig } from "../config/stored.js";
import type { Row } from "../data/types.js";
import { joinRanks } from "../engine/ranks.js";
import { readPipeline } from "../pipeline/folder.js";
import { followStages } from "../pipeline/follow.js";
import { type StageEvents, trainStages } from "../pipeline/pipeline.js";
import type { PipelineConfig } from "../pipeline/plan.js";
import type { PipelineResult } from "../pipeline/results.js";
import type { Controls, RunOptions, RunResult } from "../train/train.js";
import { trainRun } from "../train/train.js";
import type { HeldOutEvaluation, StepMetrics } from "./metric-types.js";
import { resolveRecipeModel, resolveRecipes } from "./recipes.js";
import type { RowsIn, RowType, WithRows } from "./row-types.js";

interface TrainEvents extends Reporter, StageEvents {
  /** After each step, with the number of steps in all. */
  onStep?: (metrics: StepMetrics, run: { steps: number }) => void | Promise<void>;
  onEvaluation?: (evaluation: HeldOutEvaluation) => void | Promise<void>;
}

/**
 * The keys that must be there. To resume, `out` is enough: the folder remembers the rest, but for functions and rows
 * given in code. A plain run comes last, because TypeScript names what the last form lacks.
 */
type Needed = { resume: true; out: string } | { stages: object } | { model: string; data: string | object };

/** `R` is the type of the rows that rewards, tools and agents get. */
export type TrainOptions<R = Row> = TrainEvents &
  WithRows<Partial<PipelineConfig>, R> & { resume?: boolean } & Needed;

/** It has `stages` if the config does. */
export type TrainResult = RunResult & Partial<Pick<PipelineResult, "stages">>;

/**
 * Trains a model, and writes the run's folder as it goes. Rows given in code keep their type. For rows in a file,
 * name it: `train<MyRow>(...)`.
 */
export function train<Named = never, Found = Row>(
  options: TrainOptions<RowType<Named, Found>> & RowsIn<Found>,
): Promise<TrainResult>;
export async function train(options: TrainOptions): Promise<TrainResult> {
  const { resume = false, signal, onProgress, onWarning, onStep, onEvaluation, onStage, ...given } = options;
  const controls = { signal, onProgress, onWarning, onStep, onEvaluation } as Controls;
  const { stages, ...config } = given as Partial<PipelineConfig>;
  if (resume && !config.out) throw new InputError("--resume needs the run's folder as --out");
  const stored = resume && config.out ? readPipeline(config.out) : undefined;
  const ranks = await joinRanks(announcer(controls));
  let result: TrainResult;
  if (stored || stages !== undefined) {
    const resolveModel = (name: string): Promise<string> => resolveRecipeModel(name, controls);
    const whole = withStoredConfig(stored?.config, given);
    result =
      ranks.rank === 0
        ? await trainStages(whole, resume, { ...controls, onStage, resolveModel, ranks })
        : await followStages(whole, { resolveModel, ranks });
  } else {
    const resolved = await resolveRecipes(config, controls);
    result = await trainRun({ ...resolved, ...controls, resume } as RunOptions, { ranks });
  }
  await ranks.leave();
  return result;
}
