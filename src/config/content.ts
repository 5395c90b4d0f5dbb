// Inputs by their content, and not by where they lie. Studies store these, so their text can't change.

import { statSync } from "node:fs";
import { basename, isAbsolute, join, resolve } from "node:path";
import { canonicalJson, sha256 } from "../base/json.js";
import { isModulePath } from "../base/module.js";
import { isRecord, mapValues } from "../base/objects.js";
import { adapterWeightsFile } from "../model/adapter-config.js";
import type { ModelFiles } from "../model/source.js";
import { contentOf, hashFile } from "../store/content-hashes.js";
import type { RewardSpec } from "../verify/spec.js";
import { fullSpec, graderOf } from "../verify/spec.js";
import { storableSpec } from "../verify/stored-spec.js";
import { agentKeyOf, type EpisodeSettings, limitsOf, storableAgent } from "./episodes.js";
import { resolveConfigPaths } from "./inputs.js";
import { isMix, setsOf } from "./mix.js";
import type { Settings } from "./train.js";

export function hashOf(value: unknown): string {
  return sha256(canonicalJson(value));
}

function contentLabel(name: string, content: unknown): string {
  return `${name} #${hashOf(content).slice(0, 16)}`;
}

/** The keys of rewards and algorithms that name a module, a schema, a workspace or a model. */
const pathKeys = new Set(["use", "of", "otherwise", "schema", "workspace", "model", "path", "from"]);

export function withContents(value: unknown, key = ""): unknown {
  if (typeof value === "function") return contentLabel(`function ${value.name}`.trim(), String(value));
  if (Array.isArray(value)) return value.map((item) => withContents(item, key));
  if (isRecord(value)) return mapValues(value, withContents);
  const isPath = typeof value === "string" && isAbsolute(value) && (pathKeys.has(key) || isModulePath(value));
  return isPath && statSync(value, { throwIfNoEntry: false })
    ? contentLabel(basename(value), contentOf(value))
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
  return { weight: 1, ...stored, ...(code.length > 0 && { code: contentLabel("source", code) }) };
}

/** What makes a config's episodes, and their limits. Undefined if it has none. */
export function episodePrint(settings: EpisodeSettings): Record<string, unknown> | undefined {
  const key = agentKeyOf(settings);
  if (!key) return undefined;
  const value = resolveConfigPaths({ [key]: settings[key] }, ".")[key];
  const stored = storableAgent(value, key);
  const { cwd, ...mcp } = isRecord(stored) && isRecord(stored.mcp) ? stored.mcp : {};
  const modules = [mcp.args ?? []].flat().map(String).filter(isModulePath);
  const described = isRecord(value)
    ? Object.entries(value).map(([name, tool]) => [name, isRecord(tool) && tool.description])
    : [];
  const code = functionsIn(value);
  const source =
    typeof cwd === "string" ? { mcp, modules: modules.map((path) => resolve(cwd, path)) } : stored;
  return {
    ...limitsOf(settings),
    [key]:
      code.length > 0
        ? [withContents(source), contentLabel("source", [code, described])]
        : withContents(source),
  };
}

/** The sets of a mix that have rewards of their own. */
export function ownRewards({ data, rewards }: Settings): [string, RewardSpec[]][] {
  const sets = isMix(data) ? setsOf(data, rewards) : [];
  return sets.flatMap((set) => (set.rewards ? [[set.name, set.rewards]] : []));
}

/** Equal for two configs that call the same answers right. */
export function gradersHashOf(settings: Settings): string {
  const lists = [settings.rewards, ...ownRewards(settings).map(([, specs]) => specs)];
  return hashOf([
    ...new Set(lists.flatMap((specs) => graderOf(specs) ?? []).map((spec) => hashOf(rewardPrint(spec)))),
  ]);
}

export const sameGraderAdvice =
  "List one outcome reward first in all of them, with weight: 0 where it should only measure.";

/** Names the weights that `files` hold: by a hash if they are on this machine, and otherwise by hub id and commit. */
export function weightsLabel({ base, folder, adapter }: ModelFiles): string {
  const weights = isAbsolute(base.name)
    ? contentLabel("weights", contentOf(folder))
    : [base.name, ...(base.revision ? [base.revision] : [])].join("@");
  return adapter
    ? `${weights} with ${contentLabel("adapter", hashFile(join(adapter, adapterWeightsFile)))}`
    : weights;
}
