// A dry run of each stage. No stage's model or rows exist yet, so the model that a stage descends from stands in
// for the one before it, and a stage that needs written rows or a trained scorer has only its config checked.
import { at } from "../base/arrays.js";
import { within } from "../base/errors.js";
import { pick } from "../base/objects.js";
import { keepingWarnings } from "../base/progress.js";
import type { Config } from "../config/keys.js";
import { resolveConfig } from "../config/train.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import { tryRun } from "../train/dry-run/trial.js";
import type { DryRunReport, StageTrial } from "../train/dry-run/types.js";
import { HeldOutMeasure } from "./measure.js";
import { defaultsOf, planStages, type Stage } from "./plan.js";
import { link } from "./references.js";
import { checkStage, type PipelineControls, type StageContext } from "./stage.js";

/** Where references to earlier stages point. Nothing is read or written there. */
const root = "/dry-run";

/** The model at the start of a stage's line of descent, and the prompt settings handed down that line. */
function startOf(stage: Stage, earlier: readonly Stage[]): Config {
  const parent = link(stage.config, earlier, root).needs.model?.[0];
  const start = parent
    ? startOf(parent, earlier)
    : pick(stage.config, (key) => key === "model" || key === "revision");
  return { ...start, ...promptSettingsOf(stage.config) };
}

async function tryStage(
  stage: Stage,
  { earlier, controls }: StageContext,
  heldOut: HeldOutMeasure,
): Promise<StageTrial> {
  const { name, method } = stage;
  const { config, needs } = link(stage.config, earlier, root);
  // A training stage's data is there before that stage has run.
  const awaited = Object.entries(needs).flatMap(([key, stages]) =>
    stages
      .filter(({ makes }) => makes === "data" || !["data", "evalData"].includes(key))
      .map((one) => ({ key, name: one.name })),
  );
  const waitsFor = [...new Set(awaited.map((one) => one.name))];
  if (stage.makes === "data" || awaited.some(({ key }) => key !== "model")) return { name, method, waitsFor };
  controls.onProgress?.(`Trying stage ${name}`, { transient: false });
  const start = startOf(stage, earlier);
  const model = typeof start.model === "string" ? await controls.resolveModel(start.model) : start.model;
  const usable = heldOut.usable.bind(heldOut);
  const trial = await tryRun(resolveConfig({ ...config, ...start, model }), controls, { usable });
  return { name, method, trial, waitsFor };
}

export async function tryStages(config: Config, given: PipelineControls): Promise<DryRunReport> {
  const stages = planStages(config);
  const { reporter, warnings } = keepingWarnings(given);
  const controls = { ...given, ...reporter };
  const contextOf = (index: number): StageContext => ({ root, earlier: stages.slice(0, index), controls });
  // Each trial reads its rows again, and warns then.
  const quiet = { ...controls, onWarning: undefined };
  for (const [index, stage] of stages.entries())
    await within(`stage ${stage.name}`, () => checkStage(stage, { ...contextOf(index), controls: quiet }));
  const heldOut = await HeldOutMeasure.load(defaultsOf(config), stages, root, quiet);
  const trials: StageTrial[] = [];
  for (const [index, { name }] of stages.entries())
    trials.push(await within(`stage ${name}`, () => tryStage(at(stages, index), contextOf(index), heldOut)));
  return { stages: trials, warnings };
}
