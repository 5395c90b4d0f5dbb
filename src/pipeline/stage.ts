// One stage: what can be checked before any has run, and running it.

import { basename, join } from "node:path";
import { InputError, RunError } from "../base/errors.js";
import { downloadEvents, type Reporter, readingEvents } from "../base/progress.js";
import { sourcesIn } from "../config/inputs.js";
import { problemRules } from "../config/problem-rules.js";
import type { SampleConfig } from "../config/sample.js";
import { resolveSampleConfig } from "../config/sample.js";
import { promptColumns } from "../config/shared.js";
import { refuseLostRows } from "../config/stored.js";
import { resolveConfig, type TrainConfig } from "../config/train.js";
import type { ProblemRules } from "../data/problem.js";
import { readRows, streamRows } from "../data/source.js";
import type { Row } from "../data/types.js";
import type { Ranks } from "../engine/ranks.js";
import { openRewards, openScorer } from "../rollout/rewards.js";
import { sampleModel } from "../sample/sample.js";
import { findModel } from "../store/find-model.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import { loadRows } from "../train/inputs.js";
import { type Controls, trainRun } from "../train/train.js";
import type { HeldOutMeasure } from "./measure.js";
import type { Stage } from "./plan.js";
import { link } from "./references.js";
import type { StageResult } from "./results.js";

export interface StageContext {
  root: string;
  /** The stages before it. */
  earlier: readonly Stage[];
  controls: PipelineControls;
}

export interface PipelineControls extends Controls {
  /** The model that a name stands for. A recipe's is trained when a stage first needs it. */
  resolveModel(name: string): Promise<string>;
  /** They share the training stages. Rank 0 does all else. */
  ranks?: Ranks;
}

/** Reads the first row of each source that no stage writes. */
async function checkSources(data: unknown, root: string, reporter: Reporter): Promise<void> {
  for (const source of sourcesIn({ data })) {
    if (typeof source === "object" && "file" in source && source.file?.startsWith(join(root, "/"))) continue;
    for await (const _ of streamRows(source, { require: [], ...downloadEvents(reporter) })) break;
  }
}

/** A typing error in the last stage should not wait for the first to finish. */
export async function checkStage(stage: Stage, { root, earlier, controls }: StageContext): Promise<void> {
  const { config, needs } = link(stage.config, earlier, root);
  refuseLostRows(config);
  const sampling = stage.makes === "data" ? resolveSampleConfig(config as SampleConfig) : undefined;
  const training = sampling ? undefined : resolveConfig(config);
  if (training && !needs.data && !needs.evalData) await loadRows(training, controls);
  else await checkSources(config.data, root, controls);
  if (needs.rewards) return;
  const scorer = await (training
    ? openRewards(training)
    : sampling && openScorer(sampling.rewards, sampling));
  await scorer?.close();
}

/** Downloads the model that a stage starts from, unless a stage makes it or a server has it. */
export async function fetchStageModel({ config }: Stage, controls: PipelineControls): Promise<void> {
  const { model, revision, endpoint } = config as SampleConfig;
  if (model === undefined || endpoint !== undefined || /^(stage:|https?:\/\/)/.test(model)) return;
  await findModel(await controls.resolveModel(model), { ...downloadEvents(controls), revision });
}

export type Outcome = Pick<StageResult, "steps" | "files" | "comparisons"> & { finished: boolean };

/** Goes on from whatever the stage's folder holds. */
export async function runStage(
  stage: Stage,
  { root, earlier, controls }: StageContext,
  heldOut: HeldOutMeasure,
): Promise<Outcome> {
  const { signal, onProgress, onWarning, onStep, onEvaluation } = controls;
  const { config } = link(stage.config, earlier, root);
  if (typeof config.model === "string") config.model = await controls.resolveModel(config.model);
  const out = join(root, stage.folder);
  const usable = (rows: Row[], rules: ProblemRules): Row[] => {
    const kept = heldOut.usable(rows, rules);
    if (kept.length === 0)
      throw new InputError("data: the pipeline holds out all of these rows. Give others.");
    if (kept.length < rows.length)
      onProgress?.(`Leaving out ${rows.length - kept.length} rows whose prompts are held out`, {
        transient: false,
      });
    return kept;
  };

  if (stage.makes !== "data") {
    const run = await trainRun(
      { ...(config as TrainConfig), signal, onProgress, onWarning, onStep, onEvaluation, out, resume: true },
      {
        usable,
        ranks: controls.ranks,
        labels: { pipeline: basename(root), stage: stage.name },
        firstReleaseSplit: heldOut.split.firstReleaseSplit,
      },
    );
    return { finished: run.finished, steps: run.steps, comparisons: run.comparisons };
  }
  const settings = resolveSampleConfig(config as SampleConfig);
  const { data, columns, rewards } = settings;
  const rows = usable(
    await readRows(data, {
      ...promptSettingsOf(settings),
      columns,
      require: promptColumns(settings),
      ...readingEvents(controls),
    }),
    problemRules(settings),
  );
  const { files } = await sampleModel({
    ...config,
    data: rows,
    columns: undefined,
    rewards,
    out,
    signal,
    onProgress,
    onWarning,
  });
  const empty = files.find((file) => file.rows === 0);
  if (!empty) return { finished: true, files };
  throw new RunError(
    `stage ${stage.name}: no sample was fit for ${empty.format}, so there is nothing to train on. ` +
      "Raise its samples or check its rewards, and go on with --resume.",
  );
}
