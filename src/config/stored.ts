// The copy of a config that a run, a pipeline or an evaluation keeps, so that its folder alone is enough to go on.

import { basename, isAbsolute } from "node:path";
import { InputError } from "../base/errors.js";
import { isModulePath } from "../base/module.js";
import { describeDifferences, isRecord, pick, withoutUndefined } from "../base/objects.js";
import { algorithmSchema } from "../objective/algorithm.js";
import { pathExists } from "../store/portable.js";
import type { SampleJob } from "../store/sample-store.js";
import { readSampleManifest } from "../store/sample-store.js";
import { isPlaceholder, placeholder } from "../verify/spec.js";
import { leavesOf, storableSpec } from "../verify/stored-spec.js";
import { storableAgent } from "./episodes.js";
import { mapInputs, resolveConfigPaths, roleOf } from "./inputs.js";
import type { Config } from "./keys.js";
import type { Settings } from "./train.js";

/** A config as JSON. Functions, secrets and rows given in code are only named. */
export function storableConfig(config: object): Config {
  const storable = mapInputs(config, {
    source: (source) => (Array.isArray(source) ? placeholder("rows given in code") : source),
    reward: storableSpec,
    agent: storableAgent,
    // Fills in the algorithm's defaults, so that the stored copy lists every option.
    algorithm: (algorithm) => algorithmSchema.safeParse(algorithm).data ?? algorithm,
  });
  return JSON.parse(JSON.stringify(storable));
}

/** Every absolute path among a config's inputs. */
export function inputPaths(config: object): string[] {
  const texts: unknown[] = [];
  mapInputs(config, {
    model: (name) => texts.push(name),
    source: (source) => texts.push(isRecord(source) ? source.file : source),
    reward: (spec) =>
      texts.push(
        ...leavesOf(spec)
          .flatMap(Object.values)
          .flat()
          .filter((text) => typeof text === "string" && pathExists(text)),
      ),
    file: (path) => String(texts.push(path)),
    folder: (path) => String(texts.push(path)),
  });
  return texts.filter((text): text is string => typeof text === "string" && isAbsolute(text));
}

/** A config with each input's path cut down to its name, for comparing configs whose files may have moved. */
export function withoutFolders(config: Config): Config {
  const paths = inputPaths(config);
  const isModule = (text: string): boolean => isAbsolute(text) && isModulePath(text);
  return JSON.parse(JSON.stringify(config), (_, value: unknown) =>
    typeof value === "string" && (paths.includes(value) || isModule(value)) ? basename(value) : value,
  );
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
export function sampleStoreConfig(settings: object): { config: Config; inputs: string[] } {
  const config = withoutIncidental(storableConfig(resolveConfigPaths(settings, ".")));
  return { config, inputs: inputPaths(config) };
}

/** Refuses to resume a run under settings other than its own. Rows and the model are compared apart, by content. */
export function checkSameRun(
  stored: Config,
  settings: Settings,
  { sameWeights }: { sameWeights: boolean },
): void {
  const apart = ["incidental", "adjustable", "data", ...(sameWeights ? ["model"] : [])];
  const fixed = (config: Config): Config =>
    withoutFolders(pick(config, (key) => !apart.includes(roleOf(key))));
  const changes = describeDifferences(fixed(stored), fixed(storableConfig(settings)));
  if (changes.length === 0) return;
  throw new InputError(
    `${settings.out} can't resume with other settings: ${changes.join("; ")}. ` +
      `To go on from its weights with these, start a new run with model: ${settings.out}`,
  );
}
