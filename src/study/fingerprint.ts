// An arm's settings with every input replaced by a hash of its content. Two cells may be pooled only if these
// agree. No path remains in them, so a study and its inputs can move to another machine.

import { statSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import { canonicalJson, sha256, toJson } from "../base/json.js";
import { isModulePath } from "../base/module.js";
import { isRecord } from "../base/objects.js";
import { downloadEvents, type Reporter } from "../base/progress.js";
import { isMix, setsOf } from "../config/mix.js";
import { withoutIncidental } from "../config/stored.js";
import { resolveConfig, type Settings } from "../config/train.js";
import { promptKey } from "../data/split.js";
import { adapterWeightsFile } from "../model/adapter-config.js";
import { contentOf, hashFile } from "../store/content-hashes.js";
import { findModel } from "../store/find-model.js";
import { promptSettingsOf } from "../text/prompt-settings.js";
import { loadRows } from "../train/inputs.js";
import { fullSpec, type RewardSpec } from "../verify/spec.js";
import { storableSpec } from "../verify/stored-spec.js";
import type { RunConfig } from "./config.js";

export interface Fingerprint {
  settings: Record<string, unknown>;
  /** For each held-out set, a hash of its problems. */
  problems: Record<string, string>;
}

/**
 * The keys that format 1 leaves out of an arm's stored settings, and so out of its hash: some incidental ones, the
 * seed, and those that the hash of the rows or of the weights covers. This list can never change.
 */
const unstoredKeys = new Set([
  "device",
  "threads",
  "microBatchTokens",
  "activationCheckpointing",
  "checkpointEvery",
  "evalEvery",
  "evalData",
  "evalSize",
  "columns",
  "revision",
  "seed",
  "out",
]);

export function hashOf(value: unknown): string {
  return sha256(canonicalJson(value));
}

/** Equal for arms that would learn the same. */
export function essentialHashOf(settings: Fingerprint["settings"]): string {
  return hashOf(withoutIncidental(settings));
}

function label(name: string, content: unknown): string {
  return `${name} #${hashOf(content).slice(0, 16)}`;
}

/** The keys of rewards and algorithms that name a module, a schema, a workspace or a model. */
const pathKeys = new Set(["use", "of", "otherwise", "schema", "workspace", "model", "path", "from"]);

function withContents(value: unknown, key = ""): unknown {
  if (typeof value === "function") return label(`function ${value.name}`.trim(), String(value));
  if (Array.isArray(value)) return value.map((item) => withContents(item, key));
  if (isRecord(value))
    return Object.fromEntries(
      Object.entries(value).map(([name, inner]) => [name, withContents(inner, name)]),
    );
  const isPath = typeof value === "string" && isAbsolute(value) && (pathKeys.has(key) || isModulePath(value));
  return isPath && statSync(value, { throwIfNoEntry: false })
    ? label(basename(value), contentOf(value))
    : value;
}

/** The source of each function given in code. A process can't hand these to another. */
export function functionsIn(value: unknown): string[] {
  if (typeof value === "function") return [String(value)];
  if (Array.isArray(value)) return value.flatMap(functionsIn);
  if (!isRecord(value)) return [];
  return "~standard" in value ? ["a schema"] : Object.values(value).flatMap(functionsIn);
}

export function rewardPrint(spec: RewardSpec): object {
  const code = functionsIn(spec);
  const stored = withContents(fullSpec(storableSpec(spec))) as object;
  return { weight: 1, ...stored, ...(code.length > 0 && { code: label("source", code) }) };
}

/** The sets of a mix that have rewards of their own. */
export function ownRewards({ data, rewards }: Settings): [string, RewardSpec[]][] {
  const sets = isMix(data) ? setsOf(data, rewards) : [];
  return sets.flatMap((set) => (set.rewards ? [[set.name, set.rewards]] : []));
}

/** Reads each model and each set of rows once, however many arms share it. */
export class Fingerprinter {
  readonly #reporter: Reporter;
  readonly #models = new Map<string, string>();
  readonly #rows = new Map<string, { data: string; problems: Fingerprint["problems"] }>();

  constructor(reporter: Reporter) {
    this.#reporter = reporter;
  }

  /** Only the keys that the config gives are in it, so that a new release's new options change no hash. */
  async of(config: RunConfig): Promise<Fingerprint> {
    const resolved = resolveConfig(config);
    const { data, problems } = await this.#rowsOf(resolved);
    const given = Object.entries(config).filter(([key]) => !unstoredKeys.has(key));
    const mixed = ownRewards(resolved).map(([set, specs]) => [set, specs.map(rewardPrint)]);
    const settings = {
      ...Object.fromEntries(given),
      ...promptSettingsOf(resolved),
      model: await this.#modelOf(resolved),
      data,
      rewards: resolved.rewards.map(rewardPrint),
      ...(mixed.length > 0 && { setRewards: Object.fromEntries(mixed) }),
      algorithm: withContents(config.algorithm),
    };
    return { settings: JSON.parse(JSON.stringify(settings)), problems };
  }

  async #modelOf({ model, revision }: Settings): Promise<string> {
    const key = JSON.stringify([model, revision]);
    const known = this.#models.get(key);
    if (known) return known;
    const { base, folder, adapter } = await findModel(model, { ...downloadEvents(this.#reporter), revision });
    const weights = isAbsolute(base.name)
      ? label("weights", contentOf(folder))
      : [base.name, ...(base.revision ? [base.revision] : [])].join("@");
    const name = adapter
      ? `${weights} with ${label("adapter", hashFile(join(adapter, adapterWeightsFile)))}`
      : weights;
    this.#models.set(key, name);
    return name;
  }

  async #rowsOf(settings: Settings): Promise<{ data: string; problems: Fingerprint["problems"] }> {
    const { data, evalData, evalSize, columns } = settings;
    const source = [data, evalData, evalSize, columns, settings.evalEvery > 0, settings.algorithm.use];
    const key = toJson(source);
    const known = this.#rows.get(key);
    if (known) return known;
    const { train, evalSets, hash } = await loadRows(settings, this.#reporter);
    const sets = Object.entries(evalSets).map(([set, rows]) => [set, hashOf(rows.map(promptKey))]);
    const found = { data: `${train.length} rows #${hash.slice(0, 16)}`, problems: Object.fromEntries(sets) };
    this.#rows.set(key, found);
    return found;
  }
}
