// `model: recipe:sweep` is that recipe's finished run, which is trained into the cache on first use.

import { InputError } from "../base/errors.js";
import { sha256 } from "../base/json.js";
import { acquireLock } from "../base/lock.js";
import { pick } from "../base/objects.js";
import { cachePath } from "../base/paths.js";
import type { Reporter } from "../base/progress.js";
import { announcer } from "../base/progress.js";
import { mapInputs, roleOf } from "../config/inputs.js";
import { readConfig, recipePrefix } from "../config/read.js";
import type { TrainConfig } from "../config/train.js";
import { RunReader } from "../store/run-reader.js";
import { trainRun } from "../train/train.js";

/** The run's folder for `recipe:NAME`, trained now if need be. Any other name comes back as it is. */
export async function resolveRecipeModel(model: string, reporter: Reporter = {}): Promise<string> {
  if (!model.startsWith(recipePrefix)) return model;
  const config = readConfig(model);
  if (config.stages) {
    throw new InputError(`model: ${model} has several stages. Train it, and name its folder as the model.`);
  }
  if (typeof config.model === "string") config.model = await resolveRecipeModel(config.model, reporter);
  // A changed recipe is another model, and runs that started from the old one still find it.
  const hash = sha256(JSON.stringify(config)).slice(0, 8);
  const out = cachePath("models", `${model.slice(recipePrefix.length)}-${hash}`);
  const isDone = (): boolean => new RunReader(out).summary() !== undefined;
  if (isDone()) return out;

  const { signal, onProgress, onWarning } = reporter;
  const say = announcer(reporter);
  const onWait = (holder: string): void => say(`Waiting for ${holder}, which is training ${model}`);
  const release = await acquireLock(`${out}.lock`, { wait: true, signal, onWait });
  try {
    if (isDone()) return out;
    say(
      `${model} is not in the cache yet. It is trained once, and an interrupted training goes on next time.`,
    );
    const { finished } = await trainRun({
      ...(config as TrainConfig),
      out,
      resume: true,
      signal,
      onProgress,
      onWarning,
      onStep: ({ step }, { steps }) =>
        onProgress?.(`${model}: step ${step} of ${steps}`, { transient: true }),
    });
    if (!finished) signal?.throwIfAborted();
    return out;
  } finally {
    release();
  }
}

/** `config` with each model that is a recipe replaced by its run. */
export async function resolveRecipes<Keys extends object>(config: Keys, reporter: Reporter): Promise<Keys> {
  const runs = new Map<string, string>();
  mapInputs(config, { model: (name) => runs.set(name, name) });
  for (const name of runs.keys()) runs.set(name, await resolveRecipeModel(name, reporter));
  const changed = mapInputs(config, { model: (name) => runs.get(name) });
  // The walk writes a lone reward as a list, which is for validation to allow or refuse.
  return { ...config, ...pick(changed, (key) => ["model", "ranker", "algorithm"].includes(roleOf(key))) };
}
