// `rlvr train --dry-run`: what training would do with a config, without training or writing a run.
import type { Reporter } from "../base/progress.js";
import { resolveConfig, type TrainConfig } from "../config/train.js";
import { tryStages } from "../pipeline/dry-run.js";
import type { PipelineConfig } from "../pipeline/plan.js";
import { tryRun } from "../train/dry-run/trial.js";
import type { DryRunReport } from "../train/dry-run/types.js";
import { resolveRecipeModel, resolveRecipes } from "./recipes.js";

export type DryRunOptions = Reporter & (TrainConfig | PipelineConfig);

/** Shows how the rows are read, takes a few steps that change nothing, and says whether the run can learn. */
export async function dryRun(options: DryRunOptions): Promise<DryRunReport> {
  const { signal, onProgress, onWarning, ...given } = options;
  const reporter = { signal, onProgress, onWarning };
  const { stages, ...config } = given as Partial<PipelineConfig>;
  if (stages === undefined) return tryRun(resolveConfig(await resolveRecipes(config, reporter)), reporter);
  const resolveModel = (name: string): Promise<string> => resolveRecipeModel(name, reporter);
  return tryStages(given, { ...reporter, resolveModel });
}
