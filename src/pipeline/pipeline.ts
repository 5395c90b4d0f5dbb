// Several stages as one run. Each is an ordinary run or sampling job in a folder of its own, so going on after a
// stop means skipping those that are done and resuming the next.

import { join } from "node:path";
import { at, sum } from "../base/arrays.js";
import { InputError, within } from "../base/errors.js";
import { describeDifferences } from "../base/objects.js";
import type { Config } from "../config/keys.js";
import { storableConfig, withoutFolders, withoutIncidental } from "../config/stored.js";
import { claimFolder, folderLabel } from "../store/folder.js";
import { RunReader } from "../store/run-reader.js";
import { runTotals } from "../store/run-totals.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import type { Controls } from "../train/train.js";
import { PipelineFolder, type PipelineRecord, readPipeline } from "./folder.js";
import { announce } from "./follow.js";
import { HeldOutMeasure, measuringKeys } from "./measure.js";
import type { Stage } from "./plan.js";
import { baseName, defaultsOf, planStages } from "./plan.js";
import { baseUnder, type PipelineResult, type StageResult, summarise } from "./results.js";
import type { PipelineControls } from "./stage.js";
import { checkStage, fetchStageModel, runStage } from "./stage.js";

export interface StageEvents {
  /** As a stage begins or goes on. `index` counts from 0. */
  onStage?: (stage: { name: string; method: string; index: number; stages: number }) => void;
}

function essentialConfig({ config }: Stage): Config {
  return withoutIncidental(storableConfig(config));
}

/**
 * The finished stages that still stand. Only the last stage that has begun may have changed, and it is resumed so
 * that its own run can accept or refuse the change.
 */
function stillDone(
  stored: PipelineRecord,
  stages: readonly Stage[],
  folder: PipelineFolder,
): PipelineRecord["done"] {
  for (const [index, { name, config }] of stored.done.entries()) {
    const stage = stages[index];
    if (stage?.name !== name)
      throw new InputError(
        `${folder.root} can't resume: its stage ${index + 1} was ${name}. Keep the finished stages, or choose another --out.`,
      );
    const changed = describeDifferences(
      withoutFolders(withoutIncidental(config)),
      withoutFolders(essentialConfig(stage)),
    );
    if (changed.length === 0) continue;
    if (folder.lastBegun() <= index + 1) return stored.done.slice(0, index);
    throw new InputError(
      `${folder.root} can't resume: stage ${name} has other settings now (${changed.join("; ")}), and later stages build on it. ` +
        "Restore them, or choose another --out.",
    );
  }
  return stored.done;
}

class Pipeline {
  readonly #record: Omit<PipelineRecord, "format">;
  /** The starting model, with the prompt of the first stage that trains it. */
  readonly #base: Config;
  /** Of the stage that is running. */
  #steps = 0;

  constructor(
    config: Config,
    private readonly stages: readonly Stage[],
    private readonly heldOut: HeldOutMeasure,
    private readonly folder: PipelineFolder,
    private readonly controls: PipelineControls & StageEvents,
  ) {
    const stored = readPipeline(folder.root);
    if (stored && stored.heldOutHash !== heldOut.hash && folder.lastBegun() > 0) {
      throw new InputError(
        `${folder.root} can't resume: its held-out rows have changed, and its stages may have trained on the new ones. Restore data and evalData, or choose another --out.`,
      );
    }
    const first = stages.find(({ makes }) => makes === "policy")?.config ?? defaultsOf(config);
    const { model, revision } = config.model === undefined ? first : config;
    const { device, threads, precision } = { ...first, ...config };
    this.#base = { ...promptSettingsOf(first), model, revision, device, threads, precision };
    const done = stored ? stillDone(stored, stages, folder) : [];
    const { identity } = heldOut;
    const settings =
      (!identity && stored?.measures.settings) ||
      JSON.stringify([identity, withoutFolders({ model }), revision, promptSettingsOf(first)]);
    const kept = stored?.measures.settings === settings ? stored.measures.of : [];
    const of = kept.filter(
      ([name]) => name.split(":")[0] === baseName || done.some((stage) => stage.name === name),
    );
    const { out: _, ...whole } = storableConfig(config);
    this.#record = {
      config: whole,
      heldOutHash: heldOut.hash,
      done,
      measures: { settings, of },
      firstReleaseSplit: stored?.firstReleaseSplit,
    };
  }

  get #finished(): Stage[] {
    return this.stages.slice(0, this.#record.done.length);
  }

  /** The model that the pipeline stands for: its last policy, or if it trains none, its last scorer. */
  get #latest(): Stage | undefined {
    const last = (kind: Stage["makes"]): Stage | undefined =>
      this.#finished.findLast(({ makes }) => makes === kind);
    return last("policy") ?? last("scorer");
  }

  async run(): Promise<PipelineResult> {
    const { signal } = this.controls;
    try {
      this.folder.save(this.#record);
      await this.#measureFinished();
      for (const [index, stage] of this.stages.entries()) {
        if (index < this.#record.done.length) continue;
        if (!(await within(`stage ${stage.name}`, () => this.#runStage(stage, index))))
          return this.#result(false);
        await this.#measureFinished();
      }
    } catch (error) {
      if (!signal?.aborted || error !== signal.reason) throw error;
      return this.#result(false);
    }
    const result = this.#result(true);
    this.folder.save({ ...this.#record, results: result.stages });
    return result;
  }

  async #runStage(stage: Stage, index: number): Promise<boolean> {
    const { onStage, ...controls } = this.controls;
    const { name, method } = stage;
    controls.signal?.throwIfAborted();
    onStage?.({ name, method, index, stages: this.stages.length });
    const context = { root: this.folder.root, earlier: this.#finished, controls };
    if (stage.makes !== "data") await announce(controls.ranks, { stage: index, root: context.root });
    const { finished, ...outcome } = await runStage(stage, context, this.heldOut);
    this.#steps = finished ? 0 : (outcome.steps ?? 0);
    if (!finished) return false;
    this.#record.done.push({ name, ...outcome, config: essentialConfig(stage) });
    this.folder.save(this.#record);
    return true;
  }

  /** Measures the models that have not been, unless the rewards wait for a stage. */
  async #measureFinished(): Promise<void> {
    const { folder, heldOut, controls } = this;
    if (this.#latest) folder.linkTo(this.#latest);
    if (!heldOut.needs.every((stage) => this.#finished.includes(stage))) return;
    const { device, threads, precision, model } = this.#base;
    const trained = this.#finished
      .filter(({ makes }) => makes === "policy")
      .map(
        (stage) =>
          [stage.name, { model: join(folder.root, stage.folder), device, threads, precision }] as const,
      );
    const measure = async (name: string, config: Config): Promise<void> => {
      const { of } = this.#record.measures;
      if (of.some(([measured]) => measured === name)) return;
      of.push([name, await heldOut.measure(name, config, controls)]);
      folder.save(this.#record);
    };
    const start = typeof model === "string" ? await controls.resolveModel(model) : undefined;
    if (start) await measure(baseName, { ...this.#base, model: start });
    for (const [name, config] of trained) {
      await measure(name, config);
      // A gain must not come from a change of prompt.
      const measures = new Map(this.#record.measures.of);
      const prompt = measures.get(name)?.prompt;
      if (start)
        await measure(baseUnder(prompt, measures), {
          ...config,
          ...prompt,
          model: start,
          revision: this.#base.revision,
        });
    }
  }

  #result(finished: boolean): PipelineResult {
    const { root } = this.folder;
    const measures = new Map(this.#record.measures.of);

    const stages: StageResult[] = [
      { name: baseName, method: "none", ...summarise(baseName, measures) },
      ...this.#finished.map(({ name, method, folder }, index) => {
        const { config: _, ...outcome } = at(this.#record.done, index);

        return { ...outcome, method, out: join(root, folder), ...summarise(name, measures) };
      }),
    ];
    const latest = this.#latest;
    const summary = latest && new RunReader(join(root, latest.folder)).summary();
    const last = stages.find(({ name }) => name === latest?.name);
    const warnings = this.#finished
      .filter(({ makes }) => makes !== "data")
      .flatMap(({ name, folder }) =>
        runTotals(new RunReader(join(root, folder))).warnings.map((one) => ({
          ...one,
          message: `stage ${name}: ${one.message}`,
        })),
      );
    return {
      out: root,
      finished,
      steps: this.#steps + sum(stages.map(({ steps = 0 }) => steps)),
      comparisons: (last?.heldOut ?? []).flatMap(({ set, change }) =>
        change ? [{ set, measure: "accuracy" as const, ...change }] : [],
      ),
      samples: summary?.samples ?? [],
      diagnosis: summary?.diagnosis ?? [],
      warnings,
      stages,
    };
  }
}

/** `--steps 5` looks as if it would shorten a recipe whose stages all have steps of their own. */
function warnOfIdleDefaults(config: Config, stages: readonly Stage[], { onWarning }: Controls): void {
  const used = ["model", "revision", "data", ...measuringKeys, ...stages.flatMap(({ inherits }) => inherits)];
  for (const key of Object.keys(defaultsOf(config)).filter((one) => !used.includes(one)))
    onWarning?.(
      `${key} has no effect, since no stage takes it from the top level. Use --set stages.0.${key}=VALUE.`,
    );
}

export async function trainStages(
  config: Config,
  resume: boolean,
  controls: PipelineControls & StageEvents,
): Promise<PipelineResult> {
  const stages = planStages(config);
  warnOfIdleDefaults(config, stages, controls);
  const name = `${folderLabel(String(config.model ?? ""))}-stages`.replace(/^-/, "");
  const folder = await PipelineFolder.open(typeof config.out === "string" ? config.out : claimFolder(name), {
    resume,
  });
  let failed = true;
  try {
    const { root } = folder;
    const pending = [...stages.entries()].slice(readPipeline(root)?.done.length ?? 0);
    for (const [index, stage] of pending)
      await within(`stage ${stage.name}`, () =>
        checkStage(stage, { root, earlier: stages.slice(0, index), controls }),
      );
    const heldOut = await HeldOutMeasure.load(defaultsOf(config), stages, root, controls);
    const pipeline = new Pipeline(config, stages, heldOut, folder, controls);
    for (const [, stage] of pending)
      await within(`stage ${stage.name}`, () => fetchStageModel(stage, controls));
    const result = await folder.recordEnding(() => pipeline.run());
    failed = false;
    await announce(controls.ranks, { result });
    return result;
  } finally {
    folder.close({ failed: failed && !resume });
  }
}
