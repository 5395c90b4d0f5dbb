// Rows from several named sets, each with its share of the steps.

import { createHash } from "node:crypto";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/objects.js";
import type { DataSource } from "./source-schema.js";
import type { LoadedData, LoadOptions } from "./split.js";
import { heldOutFilter, loadData } from "./split.js";
import type { Row } from "./types.js";
import { setColumn } from "./types.js";

/** A set's source, apart from its options. It is not validated. */
export function divideSet(set: unknown): { data: unknown; weight?: unknown; rewards?: unknown } {
  if (!isRecord(set)) return { data: set };
  const { weight, rewards, ...source } = set;
  return "data" in source
    ? { ...source, data: source.data, weight, rewards }
    : { data: source, weight, rewards };
}

interface WeightedSet {
  name: string;
  data: DataSource;
  weight: number;
  /** Its own rewards, as JSON. They are part of the mix's hash. */
  rewards?: readonly unknown[];
}

/**
 * Each set's held-out rows become an evaluation set of its name, unless `evalData` is given. One of those sets
 * is scored like the training set of the same name.
 */
export async function loadMix(
  sets: readonly WeightedSet[],
  options: Omit<LoadOptions, "data">,
): Promise<LoadedData> {
  const given = options.evalData !== undefined;
  const hash = createHash("sha256");
  const evalSets: LoadedData["evalSets"] = {};
  const parts: Row[][] = [];
  for (const [index, { name, data, weight, rewards }] of sets.entries()) {
    const loaded = await loadData({
      ...options,
      data,
      evaluate: options.evaluate && (!given || index === 0),
    });
    for (const [own, rows] of Object.entries(loaded.evalSets)) evalSets[given ? own : name] = rows;
    for (const row of loaded.train) row[setColumn] = name;
    parts.push(loaded.train);
    hash.update(JSON.stringify([name, weight, rewards, loaded.hash]));
  }
  for (const { name } of sets) for (const row of evalSets[name] ?? []) row[setColumn] = name;
  // Sets may share prompts, and what one holds out another must not train on.
  const heldOut = given ? [] : Object.values(evalSets);
  const train = parts.flatMap(heldOutFilter(heldOut, options));
  return { train, evalSets, hash: hash.digest("hex") };
}

/** The numbers of each set's rows. */
export function strataOf(
  sets: readonly WeightedSet[],
  rows: readonly Row[],
): { weight: number; rows: number[] }[] {
  return sets.map(({ name, weight }) => {
    const own = rows.flatMap((row, index) => (row[setColumn] === name ? [index] : []));
    if (own.length === 0) throw new InputError(`data.${name}: all of its rows are held out. Give it others.`);
    return { weight, rows: own };
  });
}
