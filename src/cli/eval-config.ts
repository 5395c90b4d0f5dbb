// The config of `eval` or `sample`, from the command's argument and its flags.

import { existsSync, statSync } from "node:fs";
import type { z } from "zod";
import { InputError } from "../base/errors.js";
import { pick } from "../base/objects.js";
import type { Reporter } from "../base/progress.js";
import type { Config } from "../config/keys.js";
import { isMix } from "../config/mix.js";
import { namesConfig, readConfig } from "../config/read.js";
import { trainConfigShape } from "../config/train.js";
import { dataExtension } from "../data/formats/file.js";
import { divideSet } from "../data/mix.js";
import { isRun } from "../store/run-reader.js";
import { readSampleManifest, type SampleJob } from "../store/sample-store.js";
import { configFromFlags } from "./config-flags.js";

type Shape = Record<string, z.ZodType>;

const trainingKeys = [...Object.keys(trainConfigShape), "stages"];

/** A mix's first set is measured in full, and the others beside it. */
function withoutMix(config: Config, job: SampleJob): Config {
  if (!isMix(config.data)) return config;
  const [first, ...others] = Object.entries(config.data).map(([name, set]) => ({ name, ...divideSet(set) }));
  if (job === "sample") return { ...config, data: undefined };
  const own = others.filter(({ rewards }) => rewards ?? config.rewards);
  return {
    ...config,
    data: first?.data,
    rewards: first?.rewards ?? config.rewards,
    evalData: Object.fromEntries(others.map(({ name, data }) => [name, data])),
    evalRewards: Object.fromEntries(own.map(({ name, rewards }) => [name, rewards ?? config.rewards])),
  };
}

/** Takes a training config too. Its training keys are dropped, and so are `out` and `evalSize`, which mean other things there. */
function fromConfigFile(file: string, job: SampleJob, shape: Shape): Config {
  const config = readConfig(file);
  const keys = Object.keys(config);
  const isOwn = keys.some((key) => key in shape && !trainingKeys.includes(key));
  const trains = !isOwn && keys.some((key) => trainingKeys.includes(key) && !(key in shape));
  const dropped = [
    ...trainingKeys.filter((key) => !(key in shape)),
    ...(trains || isRun(String(config.out)) ? ["out", "evalSize"] : []),
  ];
  return withoutMix(
    pick(config, (key) => !dropped.includes(key)),
    job,
  );
}

function fromTarget(target: string, flags: Config, job: SampleJob, shape: Shape): Config {
  const isFolder = existsSync(target) && statSync(target).isDirectory();
  const manifest = isFolder ? readSampleManifest(target) : undefined;
  if (manifest && manifest.job !== job) throw new InputError(`${target} belongs to rlvr ${manifest.job}`);
  if (manifest) return { ...manifest.config, out: target };
  if (!isFolder && namesConfig(target)) return fromConfigFile(target, job, shape);
  if (isFolder || !(target === "-" || dataExtension.test(target) || existsSync(target)))
    return { model: target };
  return job === "eval" && !(flags.model ?? flags.endpoint) ? { completions: target } : { data: target };
}

/** `target` is a config, a model or run, a file of rows, or an earlier job's folder. */
export function configOf(target: string | undefined, flags: Config, job: SampleJob, shape: Shape): Config {
  const config = configFromFlags(
    target === undefined ? {} : fromTarget(target, flags, job, shape),
    flags,
    shape,
  );
  // A list may be written without its brackets.
  for (const key of ["by", "budgets", "format", "solveRate"]) {
    const list = config[key];
    if (typeof list !== "string" || !list.includes(",")) continue;
    config[key] = list
      .split(",")
      .map((item) => (key !== "by" && /\d/.test(item) ? Number(item) : item.trim()));
  }
  return config;
}

/** Says that an interrupted job has lost nothing. */
export function noteIfStopped(error: unknown, { signal, onProgress }: Required<Reporter>): never {
  if (signal.aborted)
    onProgress("The samples so far are stored. The same command goes on from there.", { transient: false });
  throw error;
}
