// A run's rows and rewards, mixed or not, and what can be said about them before a model loads.

import { groupBy } from "../base/arrays.js";
import { type Reporter, readingEvents } from "../base/progress.js";
import { loadSets } from "../config/mix.js";
import { promptColumns } from "../config/shared.js";
import type { Settings } from "../config/train.js";
import type { ReadOptions } from "../data/source.js";
import type { LoadedData } from "../data/split.js";
import type { MixScorer } from "../rollout/mix-scorer.js";
import { checkPromptTemplate } from "../text/prompt-settings.js";
import { quickAudit } from "../verify/audit/index.js";
import type { Scorer } from "../verify/scorer.js";
import { doubtsAboutDemonstrations } from "./demonstration-checks.js";
import { requiredColumns } from "./examples.js";

/** `promptsOnly`: the rows need not have what the algorithm trains on. */
export async function loadRows(
  settings: Settings,
  reporter: Reporter & Pick<ReadOptions, "onSource">,
  { promptsOnly = false } = {},
): Promise<LoadedData> {
  const { algorithm } = settings;
  // Plain text to train on has no prompt.
  const asked = promptColumns(settings).map((column) =>
    algorithm.use === "sft" ? `${column}|text` : column,
  );
  const options = {
    ...settings,
    ...readingEvents(reporter),
    onSource: reporter.onSource,
    evaluate: settings.evalEvery > 0,
    require: algorithm.kind === "offline" && !promptsOnly ? [...asked, ...requiredColumns(algorithm)] : asked,
    evalRequire: asked,
  };
  const loaded = await loadSets(settings, options);
  for (const [name, rows] of Object.entries({ data: loaded.train, ...loaded.evalSets }))
    checkPromptTemplate(settings, rows, name);
  if (algorithm.use === "sft" && !promptsOnly)
    for (const message of doubtsAboutDemonstrations(loaded.train, settings)) reporter.onWarning?.(message);
  return loaded;
}

/** A warning for each way found to earn the rewards without solving the task, and for each fault in the rows. */
export async function auditInputs(
  scorer: Scorer | MixScorer,
  { train, evalSets }: LoadedData,
  promptTemplate: string | undefined,
): Promise<string[]> {
  const evalRows = Object.values(evalSets).flat();
  const warnings: string[] = [];
  for (const [own, rows] of groupBy(train, (row) => ("scorerOf" in scorer ? scorer.scorerOf(row) : scorer))) {
    if (own) warnings.push(...(await quickAudit({ scorer: own, rows, evalRows, promptTemplate })));
  }
  return [...new Set(warnings)];
}
