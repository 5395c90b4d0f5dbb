// The library's `evaluate` and `sample`, for which a model may also be a recipe or a pipeline.

import type { Row } from "../data/types.js";
import type { EvalOptions } from "../evaluate/evaluate.js";
import { evaluateModel } from "../evaluate/evaluate.js";
import type { EvalReport } from "../evaluate/report/types.js";
import type { SampleOptions, SampleResult } from "../sample/sample.js";
import { sampleModel } from "../sample/sample.js";
import { resolveRecipes } from "./recipes.js";
import type { RowsIn, RowType, WithRows } from "./row-types.js";

/**
 * Measures a model, a run, a server or a file of completions. It samples what its folder does not hold yet, scores
 * everything, and writes the report there. If `signal` aborts it rejects, and the same call later goes on from
 * where it stopped.
 */
export function evaluate<Named = never, Found = Row>(
  options: WithRows<EvalOptions, RowType<Named, Found>> & RowsIn<Found>,
): Promise<EvalReport>;
export async function evaluate(options: EvalOptions): Promise<EvalReport> {
  return evaluateModel(await resolveRecipes(options, options));
}

/**
 * Samples what the folder `out` does not hold yet, verifies everything, and writes each `format` as
 * `FORMAT.jsonl` there. If `signal` aborts it rejects, and the same call later goes on from where it stopped.
 */
export function sample<Named = never, Found = Row>(
  options: WithRows<SampleOptions, RowType<Named, Found>> & RowsIn<Found>,
): Promise<SampleResult>;
export async function sample(options: SampleOptions): Promise<SampleResult> {
  return sampleModel(await resolveRecipes(options, options));
}
