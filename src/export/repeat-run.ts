// The part of a model card that says how to train the same model again.

import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isRecord, mapValues, pick } from "../base/objects.js";
import type { Config } from "../config/keys.js";
import { withoutFolders, withoutIncidental } from "../config/stored.js";
import { isRepoId } from "../hub/repo.js";
import { readVersioned } from "../store/formats.js";
import { isRun, pipelineFile, RunReader } from "../store/run-reader.js";
import { placeholder } from "../verify/spec.js";

export interface Recipe {
  /** The folder that it was trained into, by which a later recipe names it as its model. */
  out: string;
  config: Config;
  /** What it ran on and with. A pipeline's are its last stage's. */
  facts: Config;
}

/** A card is published, so it names no server and no value of the environment. */
function withoutPrivate(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutPrivate(item));
  if (key === "env" && isRecord(value)) return mapValues(value, () => placeholder("a value"));
  if (isRecord(value)) return mapValues(value, withoutPrivate);
  const isServer = typeof value === "string" && /^(url|openenv|endpoint|samplerServer|mlflow)$/.test(key);
  return isServer ? placeholder("a server's address") : value;
}

function publishable(config: Config): Config {
  // `evalEvery: 0` also means that no rows are held out.
  const essential = { ...withoutIncidental(config), ...pick(config, (key) => key === "evalEvery") };
  return withoutPrivate(withoutFolders(essential)) as Config;
}

/** The configs that led to the run in `folder`, the earliest first. */
export function recipesOf(folder: string, later: readonly string[] = []): Recipe[] {
  const { config, model, chosen, precision, dataHash, modelHash, versions, device, kernels, threads } =
    new RunReader(folder).manifest();
  const { samplerPrecision, ...memory } = chosen ?? {};
  const isFromHub = config.model === model.name && isRepoId(model.name);
  const pipeline = join(folder, pipelineFile);
  const own = existsSync(pipeline)
    ? readVersioned<{ config: Config }>(pipeline, "pipeline", "config").config
    : { ...config, ...(isFromHub && { revision: model.revision }), precision, samplerPrecision };
  const facts = { dataHash, modelHash, versions, device, kernels, threads, ...memory };
  const recipe = { out: basename(resolve(folder)), config: publishable(own), facts };
  const start = String(own.model);
  const hasEarlier = isRun(start) && !later.includes(start);
  return [...(hasEarlier ? recipesOf(start, [...later, start]) : []), recipe];
}
