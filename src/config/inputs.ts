// The one walk over the inputs that a config names: its models, data, rewards and files.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { z } from "zod";
import { isModulePath } from "../base/module.js";
import { isRecord, mapValues } from "../base/objects.js";
import { divideSet } from "../data/mix.js";
import type { DataSource } from "../data/source-schema.js";
import { isSource, resolveSourcePaths } from "../data/source-schema.js";
import { resolveModelPath } from "../model/source.js";
import type { RewardSpec } from "../verify/spec.js";
import { isPlaceholder } from "../verify/spec.js";
import { resolveSpecPaths } from "../verify/stored-spec.js";
import { evalConfigShape } from "./evaluate.js";
import type { Config, Role } from "./keys.js";
import { markOf } from "./keys.js";
import { isMix } from "./mix.js";
import { sampleConfigShape } from "./sample.js";
import { trainConfigShape } from "./train.js";

const shapes: Record<string, z.ZodType>[] = [trainConfigShape, evalConfigShape, sampleConfigShape];

/** A key means the same in every command that has it. */
export function roleOf(key: string): Role {
  return shapes.map((shape) => markOf(shape[key])).find(Boolean) ?? "essential";
}

/** Each gets the key that holds the input. One that is left out changes nothing. */
export interface InputChanges {
  /** `served`: the config has an endpoint, so this may be no more than the server's name for its model. */
  model?(name: string, key: string, served: boolean): unknown;
  source?(source: unknown, key: string): unknown;
  reward?(spec: RewardSpec, key: string): unknown;
  file?(path: string): string;
  /** A workspace, or where an MCP server is started. */
  folder?(path: string): string;
  /** Gets the whole value of `tools`, `environment` or `agent`, after the inputs inside it. */
  agent?(value: unknown, key: string): unknown;
  /** Gets the whole algorithm, after the inputs inside it. */
  algorithm?(algorithm: unknown): unknown;
}

/** Changes each source, and each list of rewards, in one source or in several by name. */
function mapSets(
  data: unknown,
  changeSource: (source: unknown) => unknown,
  changeRewards: (rewards: unknown) => unknown,
): unknown {
  if (!isMix(data)) return changeSource(data);
  const sets = Object.entries(data).map(([name, set]) => {
    const { data: source, weight, rewards } = divideSet(set);
    const changed = changeSource(source);
    const options = {
      ...(weight !== undefined && { weight }),
      ...(rewards != null && { rewards: changeRewards(rewards) }),
    };
    if (isRecord(set) && "data" in set) return [name, { ...set, data: changed, ...options }];
    return [name, isRecord(changed) ? { ...changed, ...options } : changed];
  });
  return Object.fromEntries(sets);
}

function mapAgentPaths(value: unknown, { file, folder }: InputChanges): unknown {
  if (typeof value === "string") return file && isModulePath(value) ? file(value) : value;
  if (!isRecord(value) || !folder) return value;
  const { workspace, mounts, mcp } = value;
  const change = (path: unknown): unknown => (typeof path === "string" ? folder(path) : path);
  if (typeof workspace === "string")
    return {
      ...value,
      workspace: folder(workspace),
      ...(mounts !== undefined && { mounts: [mounts].flat().map(change) }),
    };
  return isRecord(mcp) && typeof mcp.command === "string"
    ? { ...value, mcp: { ...mcp, cwd: change(mcp.cwd ?? ".") } }
    : value;
}

function mapInput(value: unknown, key: string, changes: InputChanges, served: boolean): unknown {
  const model = (name: unknown, where = key): unknown =>
    typeof name === "string" && name && changes.model
      ? changes.model(name, where, served && where === "model")
      : name;
  const file = (path: unknown): unknown =>
    typeof path === "string" && path && changes.file ? changes.file(path) : path;
  const reward = (spec: unknown, where = key): unknown =>
    changes.reward ? changes.reward(spec as RewardSpec, where) : spec;
  const rewards = (specs: unknown): unknown[] => [specs].flat().map((spec) => reward(spec, "rewards"));
  const algorithmOption = (option: unknown, name: string): unknown => {
    if (typeof option === "string" && isModulePath(option)) return file(option);
    if (name !== "critic" || !isRecord(option) || option.from === undefined) return option;
    return { ...option, from: model(option.from, "algorithm.critic.from") };
  };

  switch (roleOf(key)) {
    case "model":
      return model(value);
    case "data":
      return mapSets(value, (source) => (changes.source ? changes.source(source, key) : source), rewards);
    case "rewards":
      return rewards(value);
    case "rewards by set":
      return isRecord(value) ? mapValues(value, rewards) : value;
    case "ranker":
      return typeof value === "string" && !isModulePath(value) ? model(value) : reward(value);
    case "file":
      return file(value);
    case "probe":
      return isRecord(value) && value.file !== undefined ? { ...value, file: file(value.file) } : value;
    case "algorithm": {
      const algorithm = isRecord(value) ? mapValues(value, algorithmOption) : value;
      return changes.algorithm ? changes.algorithm(algorithm) : algorithm;
    }
    case "agent": {
      const agent = mapAgentPaths(value, changes);
      return changes.agent ? changes.agent(agent, key) : agent;
    }
    default:
      return value;
  }
}

/** A copy of `config` with each input changed, in its stages too. What is malformed is left for validation to name. */
export function mapInputs(config: object, changes: InputChanges): Config {
  const { endpoint, sample } = config as Config;
  const served = (endpoint ?? (isRecord(sample) ? sample.endpoint : undefined)) !== undefined;
  const inner = (part: unknown): unknown => (isRecord(part) ? mapInputs(part, changes) : part);
  return mapValues(config as Config, (value, key) => {
    if (value === undefined || value === null) return value;
    if (key === "stages" && Array.isArray(value)) return value.map(inner);
    return key === "sample" ? inner(value) : mapInput(value, key, changes, served);
  });
}

/** Makes the paths of a config's inputs absolute. Addresses, `recipe:NAME` and `stage:NAME` are no paths. */
export function resolveConfigPaths(config: object, baseDir: string): Config {
  return mapInputs(config, {
    model(name, _, served) {
      const isName = /^(recipe|stage|https?):/i.test(name) || (served && !existsSync(resolve(baseDir, name)));
      return isName ? name : resolveModelPath(name, baseDir);
    },
    source(source) {
      const path = isRecord(source) ? (source.file ?? "") : source;
      const stays =
        !isSource(source) || typeof path !== "string" || path.startsWith("stage:") || isPlaceholder(path);
      return stays ? source : resolveSourcePaths(source, baseDir);
    },
    reward: (spec) => resolveSpecPaths(spec, baseDir),
    file: (path) => resolve(baseDir, path),
    folder: (path) => resolve(baseDir, path),
  });
}

export function sourcesIn(config: object): DataSource[] {
  const sources: DataSource[] = [];
  mapInputs(config, { source: (source) => sources.push(source as DataSource) });
  return sources;
}
