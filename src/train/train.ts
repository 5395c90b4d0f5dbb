// One run, from its config to its result: the folder, the method, the loop.

import { relative } from "node:path";
import { withCleanUps } from "../base/clean-up.js";
import type { Reporter } from "../base/progress.js";
import { version } from "../base/version.js";
import { storableConfig, withStoredConfig } from "../config/stored.js";
import { resolveConfig, type Settings, type TrainConfig } from "../config/train.js";
import type { Model } from "../engine/model.js";
import { alone, fromLeader } from "../engine/ranks.js";
import { count } from "../stats/figures.js";
import { claimFolder, folderLabel } from "../store/folder.js";
import { currentFormat } from "../store/formats.js";
import { isRun, RunReader } from "../store/run-reader.js";
import type { RunManifest, RunSummary } from "../store/run-records.js";
import { RunWriter } from "../store/run-writer.js";
import { announceResult, follow, leading } from "./data-parallel.js";
import { Loop } from "./loop.js";
import type { LoopEvents } from "./method.js";
import { type SetUpContext, setUpMethod } from "./set-up.js";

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

function manifestOf(settings: Settings, policy: Model, dataHash: string, stored?: RunManifest): RunManifest {
  const { libtorch, ...device } = policy.info;
  return {
    format: currentFormat,
    createdAt: stored?.createdAt ?? new Date().toISOString(),
    config: storableConfig(settings),
    model: policy.files.base,
    dataHash,
    versions: { "rlvr-ts": version, node: process.versions.node, libtorch },
    ...device,
  };
}

async function lead(
  given: Settings,
  run: RunWriter,
  events: LoopEvents,
  setUp: SetUpContext,
): Promise<RunResult> {
  const { reporter, ranks, stored } = setUp;
  const { method, context, data, findings } = await setUpMethod({ ...given, out: run.folder }, setUp);
  const { settings } = context;
  const loop = new Loop({ ...events, run, method: leading(ranks, method), context, evalSets: data.evalSets });
  const manifest = manifestOf(settings, method.models.policy, data.hash, stored);
  if (stored) await loop.resume();
  run.start(manifest);
  for (const [index, message] of findings.entries())
    run.logWarning({ step: 0, kind: `audit:${index + 1}`, message });

  const threads = manifest.device === "cpu" ? ` with ${count(manifest.threads, "thread")}` : "";
  const where = `${manifest.device}${threads}${ranks.size > 1 ? ` in each of ${ranks.size} ranks` : ""}`;
  reporter.onProgress?.(
    `${stored ? `Resuming after step ${loop.step}` : `Training ${settings.model}`}: ` +
      `${settings.algorithm.use} on ${data.train.length} rows, on ${where}, into ${relative(".", run.folder) || "."}`,
    { transient: false },
  );
  if (stored && (["device", "kernels", "threads"] as const).some((key) => stored[key] !== manifest[key])) {
    reporter.onWarning?.(
      "the device, kernels or threads have changed, so the last digits may differ from an unbroken run's",
    );
  }
  const summary = await loop.train();
  const unfinished = {
    steps: loop.step,
    comparisons: [],
    samples: [],
    diagnosis: [],
    warnings: run.warnings(),
  };
  return announceResult(ranks, {
    out: run.folder,
    finished: summary !== undefined,
    ...(summary ?? unfinished),
  });
}

/** Trains a model, and writes the run's folder as it goes. Of several ranks, only the first reports and writes. */
export async function trainRun(
  options: RunOptions,
  { ranks = alone, usable }: Partial<Pick<SetUpContext, "ranks" | "usable">> = {},
): Promise<RunResult> {
  const { resume = false, signal, onProgress, onWarning, onStep, onEvaluation, ...config } = options;

  const leads = ranks.rank === 0;
  const earlier =
    leads && resume && config.out && (isRun(config.out) || !config.model) && new RunReader(config.out);
  const stored = await fromLeader(ranks, earlier ? earlier.manifest() : undefined);
  const settings = resolveConfig(withStoredConfig(stored?.config, config));

  const reporter = leads ? { signal, onProgress, onWarning } : {};
  return withCleanUps(async (onClose) => {
    const setUp: SetUpContext = { reporter, ranks, stored, usable, onClose };
    if (!leads) return await follow(ranks, (await setUpMethod(settings, setUp)).method);
    const name = `${folderLabel(settings.model)}-${settings.algorithm.use}`;
    const run = await RunWriter.open(settings.out ?? claimFolder(name), { resume });
    onClose(() => run.close());
    // Another process may have started the run since it was last looked for.
    setUp.stored = isRun(run.folder) ? run.manifest() : undefined;
    return await lead(settings, run, { onStep, onEvaluation }, setUp);
  });
}
