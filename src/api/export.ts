import type { Reporter } from "../base/progress.js";
import type { ExportConfig, ExportResult } from "../export/export.js";
import { exportWeights } from "../export/export.js";
import { resolveRecipeModel } from "./recipes.js";

/** Writes a run's weights for other tools, with the prompt that it was trained on. */
export async function exportModel(options: ExportConfig & Reporter): Promise<ExportResult> {
  const run = typeof options.run === "string" ? await resolveRecipeModel(options.run, options) : options.run;
  return exportWeights({ ...options, run });
}
