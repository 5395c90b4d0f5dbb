// Specs on their way into a run's folder, and out of a config file.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { isModulePath } from "../base/module.js";
import { isRecord, mapValues } from "../base/objects.js";
import { type FullSpec, fullSpec, isEnsemble, isPlaceholder, placeholder, type RewardSpec } from "./spec.js";

type Change = (spec: FullSpec) => FullSpec;

/** Changes each reward that holds no others. What is malformed is left for validation to name. */
export function mapLeaves(spec: unknown, change: Change): unknown {
  if (typeof spec === "string" || typeof spec === "function") return change(fullSpec(spec as RewardSpec)).use;
  if (!isRecord(spec)) return spec;
  const inner = (member: unknown): unknown => mapLeaves(member, change);
  if (isEnsemble(spec.use) && Array.isArray(spec.of)) return { ...spec, of: spec.of.map(inner) };
  if (spec.use !== "route" || !isRecord(spec.cases)) return change(spec as FullSpec);
  const otherwise = spec.otherwise === undefined ? {} : { otherwise: inner(spec.otherwise) };
  return { ...spec, cases: mapValues(spec.cases, inner), ...otherwise };
}

const secretKey = /(api[-_]?key|[-_]key|token|secret|password|authorization)$/i;

function storableValue(value: unknown, key: string): unknown {
  if (typeof value === "function") return placeholder(`function ${value.name}`.trim());
  if (typeof value === "string" && secretKey.test(key)) return placeholder("a secret");
  if (Array.isArray(value)) return value.map((item) => storableValue(item, ""));
  if (!isRecord(value)) return value;
  if ("~standard" in value) return placeholder("a schema");
  const plain = [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return plain ? mapValues(value, storableValue) : placeholder("an object");
}

/** The spec as JSON. Functions, schema objects and secrets become placeholders, which a scorer refuses. */
export function storableSpec(spec: RewardSpec): RewardSpec {
  return mapLeaves(spec, (leaf) => mapValues(leaf, storableValue) as FullSpec) as RewardSpec;
}

/** Makes the paths in a spec absolute, taking them as relative to the folder of the file that holds it. */
export function resolveSpecPaths(spec: RewardSpec, baseDir: string): RewardSpec {
  const resolveLeaf: Change = (leaf) =>
    mapValues(leaf, (value, key) => {
      if (key === "mounts" && Array.isArray(value)) {
        return value.map((mount) => (typeof mount === "string" ? resolve(baseDir, mount) : mount));
      }
      if (typeof value !== "string" || isPlaceholder(value)) return value;
      const path = resolve(baseDir, value);
      if (key === "use") return isModulePath(value) ? path : value;
      // A reward model is a folder or a hub id.
      if (leaf.use === "model" && (key === "model" || key === "path")) return existsSync(path) ? path : value;
      // An interpreter without a slash is looked up by name.
      if (key === "python") return value.includes("/") ? path : value;
      if (key === "database") return leaf.use === "sql" ? path : value;
      return ["workspace", "schema", "mounts"].includes(key) ? path : value;
    }) as FullSpec;
  return mapLeaves(spec, resolveLeaf) as RewardSpec;
}

/** The rewards in `spec` that hold no others. */
export function leavesOf(spec: unknown): FullSpec[] {
  const leaves: FullSpec[] = [];
  mapLeaves(spec, (leaf) => {
    leaves.push(leaf);
    return leaf;
  });
  return leaves;
}
