// One run, from its config to its result: the folder, the method, the loop.

import { relative } from "node:path";
import { withCleanUps } from "../base/clean-up.js";
import { InputError } from "../base/errors.js";
import type { Reporter } from "../base/progress.js";
import { version } from "../base/version.js";
import { problemRules } from "../config/problem-rules.js";
import { inputPaths, storableConfig, withStoredConfig } from "../config/stored.js";
import { resolveConfig, type Settings, type TrainConfig } from "../config/train.js";
import { mlflowOptionsOf } from "../config/watching.js";
import { marksOf, promptKey } from "../data/problem.js";
import { alone, fromLeader } from "../engine/ranks.js";
import { trainedOn } from "../evaluate/lineage.js";
import { count } from "../stats/figures.js";
import { claimFolder, folderLabel } from "../store/folder.js";
import { currentFormat } from "../store/formats.js";
import { MlflowTracker, type TrackerOptions } from "../store/mlflow.js";
import { isRun, RunReader } from "../store/run-reader.js";
import type { RunManifest, RunSummary } from "../store/run-records.js";
import { runTotals } from "../store/run-totals.js";
import { RunWriter } from "../store/run-writer.js";
import { announceResult, follow, leading } from "./data-parallel.js";
import type { Provenance } from "./evaluator.js";
import { Loop } from "./loop.js";
import type { LoopEvents } from "./method.js";
import type { Prepared } from "./set-up.js";
import { machineLabel, type SetUpContext, setUpMethod } from "./set-up.js";

export interface Controls extends Reporter, LoopEvents {}

/** To resume, `out` is enough: the run remembers the rest, but for functions and rows given in code. */
export type RunOptions = Controls &
  ((TrainConfig & { resume?: boolean }) | (Partial<TrainConfig> & { resume: true; out: string }));

export interface RunResult extends RunSummary {
  /** The run's folder, which can be named wherever a model can. */
  out: string;
  /** False if `signal` stopped it. It was saved, and `resume` continues it. */
  finished: boolean;
}

function manifestOf(prepared: Prepared, { stored, firstReleaseSplit }: SetUpContext): RunManifest {
  const { method, given, chosen, estimatedBytes, modelHash, data } = prepared;
  const { episodes, rows, textFormat } = prepared.context;
  const hasTools = episodes !== undefined || rows.some((row) => row.tools != null);
  const { info, files } = method.models.policy;
  const { libtorch, ...device } = info;
  return {
    format: currentFormat,
    createdAt: stored?.createdAt ?? new Date().toISOString(),
    config: storableConfig(given),
    model: files.base,
    modelHash,
    dataHash: data.hash,
    toolFormat: hasTools ? textFormat.prompter.dialect.name : undefined,
    firstReleaseSplit,
    versions: { "rlvr-ts": version, node: process.versions.node, libtorch },
    ...device,
    chosen,
    estimatedBytes,
    machine: machineLabel(),
  };
}

async function provenanceOf(
  { context, data }: Prepared,
  { reporter, firstReleaseSplit }: SetUpContext,
): Promise<Provenance> {
  const { settings, rows } = context;
  const rules = problemRules(settings);
  const trained = marksOf(data.train, rules);
  for (const mark of await trainedOn(settings.model, reporter)) trained.add(mark);
  if (rules.interactive && settings.splitBy === undefined) {
    const prompts = new Set(rows.filter(({ prompt }) => prompt != null).map(promptKey));
    if (
      Object.values(data.evalSets)
        .flat()
        .some((row) => prompts.has(promptKey(row)))
    ) {
      reporter.onWarning?.(
        "some held-out rows have the same prompt as training rows, with another answer. They count as other problems. " +
          "If they are not, name a column that tells problems apart with splitBy.",
      );
    }
  }
  return { rules, trained, firstReleaseSplit };
}

async function lead(
  given: Settings,
  run: RunWriter,
  { labels, ...events }: LoopEvents & Pick<TrackerOptions, "labels">,
  setUp: SetUpContext,
): Promise<RunResult> {
  const { reporter, ranks, stored } = setUp;
  const prepared = await setUpMethod({ ...given, out: run.folder }, setUp);
  const { method, context, data, findings } = prepared;
  const provenance = await provenanceOf(prepared, setUp);
  const { settings } = context;
  const loop = new Loop(
    { ...events, run, method: leading(ranks, method), context, evalSets: data.evalSets },
    provenance,
  );
  const manifest = manifestOf(prepared, setUp);
  if (stored) await loop.resume({ samePrecision: stored.precision === manifest.precision });
  const inputs = [...inputPaths(manifest.config), ...inputPaths({ model: manifest.model.name })];
  // Rows that choose among weights can't prove their gain later, any more than rows that were trained on.
  const chosenOn =
    setUp.validationSize === undefined ? loop.validationRows : Object.values(data.evalSets).flat();
  const seen = new Set([...provenance.trained, ...marksOf(chosenOn, provenance.rules)]);
  run.start(manifest, { inputs, trainedOn: seen, heldOut: loop.testSets });
  const mlflow = mlflowOptionsOf(settings.mlflow);
  if (mlflow) {
    const tracker = new MlflowTracker(run, { ...mlflow, ...reporter, labels });
    setUp.onClose(() => tracker.close());
    run.copyLogsTo(tracker);
  }
  for (const [index, message] of findings.entries())
    run.logWarning({ step: 0, kind: `audit:${index + 1}`, message });

  const threads = manifest.device === "cpu" ? ` with ${count(manifest.threads, "thread")}` : "";
  const where = `${manifest.device}${threads}${ranks.size > 1 ? ` in each of ${ranks.size} ranks` : ""}`;
  reporter.onProgress?.(
    `${stored ? `Resuming after step ${loop.step}` : `Training ${settings.model}`}: ` +
      `${settings.algorithm.use} on ${data.train.length} rows, on ${where}, into ${relative(".", run.folder) || "."}`,
    { transient: false },
  );
  // The fused kernels give the same bits with any number of threads.
  const lastDigitKeys = [
    "device",
    "kernels",
    ...(manifest.kernels === "plain" ? ["threads" as const] : []),
  ] as const;
  if (stored && lastDigitKeys.some((key) => stored[key] !== manifest[key])) {
    reporter.onWarning?.(
      "the device, kernels or threads have changed, so the last digits may differ from an unbroken run's",
    );
  }
  const result = await run.recordEnding(async (): Promise<RunResult> => {
    const summary = await loop.train();
    if (summary) return { out: run.folder, finished: true, ...summary };
    return {
      out: run.folder,
      finished: false,
      steps: loop.step,
      comparisons: [],
      samples: [],
      diagnosis: [],
      ...runTotals(run),
    };
  });
  return announceResult(ranks, result);
}

/** Trains a model, and writes the run's folder as it goes. Of several ranks, only the first reports and writes. */
export async function trainRun(
  options: RunOptions,
  {
    ranks = alone,
    usable,
    validationSize,
    labels,
    ...belongs
  }: Partial<
    Pick<SetUpContext, "ranks" | "usable" | "validationSize" | "firstReleaseSplit"> &
      Pick<TrackerOptions, "labels">
  > = {},
): Promise<RunResult> {
  const { resume = false, signal, onProgress, onWarning, onStep, onEvaluation, ...config } = options;

  const leads = ranks.rank === 0;
  const earlier = leads && resume && config.out && isRun(config.out) && new RunReader(config.out);
  if (leads && resume && !earlier && !config.model)
    throw new InputError(
      `${config.out} is not a run that can be resumed, and model is missing for a new one`,
    );
  const stored = await fromLeader(ranks, earlier ? earlier.manifest() : undefined);
  const settings = resolveConfig(withStoredConfig(stored?.config, config));

  const reporter = leads ? { signal, onProgress, onWarning } : {};
  return withCleanUps(async (onClose) => {
    const setUp: SetUpContext = {
      reporter,
      ranks,
      stored,
      usable,
      validationSize,
      onClose,
      firstReleaseSplit: stored ? stored.firstReleaseSplit : belongs.firstReleaseSplit,
    };
    if (!leads) return await follow(ranks, (await setUpMethod(settings, setUp)).method);
    const name = `${folderLabel(settings.model)}-${settings.algorithm.use}`;
    const run = await RunWriter.open(settings.out ?? claimFolder(name), { resume });
    onClose(() => run.close());
    // Another process may have started the run since it was last looked for.
    setUp.stored = isRun(run.folder) ? run.manifest() : undefined;
    return await lead(settings, run, { onStep, onEvaluation, labels }, setUp);
  });
}
