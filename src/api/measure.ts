// The library's `evaluate` and `sample`, for which a model may also be a recipe or a pipeline.

import type { EvalOptions } from "../evaluate/evaluate.js";
import { evaluateModel } from "../evaluate/evaluate.js";
import type { EvalReport } from "../evaluate/report/types.js";
import { readPipeline } from "../pipeline/folder.js";
import type { SampleOptions, SampleResult } from "../sample/sample.js";
import { sampleModel } from "../sample/sample.js";
import { resolveRecipes } from "./recipes.js";

/** A pipeline reads as its last stage, which began from the stage before. The user began from the base. */
function baselineOf({ model, baseline = true }: EvalOptions): string | undefined {
  const config = baseline === true && typeof model === "string" ? readPipeline(model)?.config : undefined;
  return typeof config?.model === "string" && config.revision === undefined ? config.model : undefined;
}

/**
 * Measures a model, a run, a server or a file of completions. It samples what its folder does not hold yet, scores
 * everything, and writes the report there. If `signal` aborts it rejects, and the same call later goes on from
 * where it stopped.
 */
export async function evaluate(options: EvalOptions): Promise<EvalReport> {
  const baseline = baselineOf(options) ?? options.baseline;
  return evaluateModel(await resolveRecipes({ ...options, baseline }, options));
}

/**
 * Samples what the folder `out` does not hold yet, verifies everything, and writes each `format` as
 * `FORMAT.jsonl` there. If `signal` aborts it rejects, and the same call later goes on from where it stopped.
 */
export async function sample(options: SampleOptions): Promise<SampleResult> {
  return sampleModel(await resolveRecipes(options, options));
}
