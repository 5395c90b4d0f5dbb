// The copy of a config that a run, a pipeline or an evaluation keeps, so that its folder alone is enough to go on.

import { InputError } from "../base/errors.js";
import { describeDifferences, pick, withoutUndefined } from "../base/objects.js";
import { algorithmSchema } from "../objective/algorithm.js";
import type { SampleJob } from "../store/sample-store.js";
import { readSampleManifest } from "../store/sample-store.js";
import { isPlaceholder, placeholder } from "../verify/spec.js";
import { storableSpec } from "../verify/stored-spec.js";
import { mapInputs, resolveConfigPaths, roleOf } from "./inputs.js";
import type { Config } from "./keys.js";
import type { Settings } from "./train.js";

/** A config as JSON. Functions, secrets and rows given in code are only named. */
export function storableConfig(config: object): Config {
  const storable = mapInputs(config, {
    source: (source) => (Array.isArray(source) ? placeholder("rows given in code") : source),
    reward: storableSpec,
    // Written out in full, a function in it leaves its name.
    algorithm: (algorithm) => algorithmSchema.safeParse(algorithm).data ?? algorithm,
  });
  return JSON.parse(JSON.stringify(storable));
}

/** The keys that can change a result. Two jobs that agree in these did the same work. */
export function withoutIncidental(config: object): Config {
  return pick(config, (key) => roleOf(key) !== "incidental");
}

export function refuseLostRows(config: object): void {
  mapInputs(config, {
    source(source, key) {
      if (!isPlaceholder(source)) return source;
      throw new InputError(`${key}: the rows were given in code, so give them again to go on`);
    },
  });
}

/** A stored config, with what the caller gives laid over it. Stages are checked for lost rows when they are due. */
export function withStoredConfig(stored: Config | undefined, given: object): Config {
  const config = { ...stored, ...withoutUndefined(resolveConfigPaths(given, ".")) };
  refuseLostRows({ ...config, stages: undefined });
  return config;
}

/** If `given` names no source of completions and its `out` holds samples, that folder's config fills it in. */
export function withSampleStoreConfig(job: SampleJob, given: object): Config {
  const { out, model, endpoint, completions } = given as Config;
  const manifest =
    typeof out === "string" && !(model ?? endpoint ?? completions) ? readSampleManifest(out) : undefined;
  const config = { ...(manifest?.job === job && manifest.config), ...withoutUndefined(given) };
  refuseLostRows(config);
  return config;
}

/** What the folder of an evaluation or a sampling job keeps of its settings. */
export function sampleStoreConfig(settings: object): Config {
  return withoutIncidental(storableConfig(resolveConfigPaths(settings, ".")));
}

/** Refuses to resume a run under settings other than its own. Rows are compared apart, by their hash. */
export function checkSameRun(stored: Config, settings: Settings): void {
  const fixed = (config: Config): Config =>
    pick(config, (key) => !["incidental", "adjustable", "data"].includes(roleOf(key)));
  const changes = describeDifferences(fixed(stored), fixed(storableConfig(settings)));
  if (changes.length === 0) return;
  throw new InputError(
    `${settings.out} can't resume with other settings: ${changes.join("; ")}. ` +
      `To go on from its weights with these, start a new run with model: ${settings.out}`,
  );
}
