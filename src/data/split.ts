// The rows of a run: those to train on, and those held out. None of it depends on the training seed, so runs
// that differ only in their seed are measured on the same problems.

import { createHash } from "node:crypto";
import { z } from "zod";
import { at, groupBy, range, sum } from "../base/arrays.js";
import { canonicalJson } from "../base/json.js";
import { isRecord } from "../base/objects.js";
import { deriveSeed } from "../base/random.js";
import type { ProblemRules } from "./problem.js";
import { identify, plainRules, promptKey, withoutHeldOut } from "./problem.js";
import { type ReadOptions, readRows } from "./source.js";
import type { DataSource } from "./source-schema.js";
import { dataSourceSchema, isSource, parseSource } from "./source-schema.js";
import type { Row } from "./types.js";

/** One source, or several by name. */
export type EvalData = DataSource | Record<string, DataSource>;

const setName = z.string().regex(/^\w[\w.-]*$/);

export const evalDataSchema = z.custom<EvalData>().superRefine((value, context) => {
  const named = z.record(setName, dataSourceSchema, { error: "a set's name is letters, digits, . - and _" });
  const schema = isRecord(value) && !isSource(value) ? named : dataSourceSchema;
  for (const { message, path } of schema.safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: "custom", message, path });
  }
});

export interface LoadOptions extends Omit<ReadOptions, "part"> {
  data: DataSource;
  evalData?: EvalData;
  /** The most problems in each evaluation set. Unless it is given, `evalData` is used whole and 300 are split off. */
  evalSize?: number;
  /** In place of `require`, for the rows of `evalData`. */
  evalRequire?: readonly string[];
  /** If false there are no evaluation sets, and nothing is split off. */
  evaluate: boolean;
  /** Default: rows are shown as they are. */
  rules?: ProblemRules;
  /** Split as release 0.1.0 did, for what it began: by the `prompt` column alone, and counting rows. */
  firstReleaseSplit?: boolean;
}

export interface LoadedData {
  train: Row[];
  /** An unnamed set is called `held-out`. Empty if `data` has too few rows to spare any. */
  evalSets: Record<string, Row[]>;
  /** SHA-256 of all these rows, in order. */
  hash: string;
}

const unnamedSet = "held-out";
const defaultEvalSize = 300;
const largestShare = 0.2;

export type SplitOptions = Pick<LoadOptions, "rules" | "firstReleaseSplit">;

/** Rows that go to one side together. `size` is the number of their problems. */
export interface Unit {
  rank: string;
  rows: Row[];
  size: number;
}

export function unitsIn(
  rows: readonly Row[],
  { rules = plainRules, firstReleaseSplit }: SplitOptions,
): Unit[] {
  const identities = identify(rows, rules);
  if (firstReleaseSplit)
    return [...groupBy(rows, promptKey)].map(([rank, own]) => ({ rank, rows: own, size: own.length }));
  return [...groupBy(identities.entries(), ([, { unit }]) => unit).values()].map((members) => ({
    rank: at(members.map(([, { rank }]) => rank).sort(), 0),
    rows: members.map(([place]) => at(rows, place)),
    size: new Set(members.map(([, { problem }]) => problem)).size,
  }));
}

/** `units` in an order that depends only on `label` and on each one's own content. */
export function inHashOrder(units: readonly Unit[], label: string): Unit[] {
  const ranked = units.map((unit) => ({ unit, seed: deriveSeed(label, unit.rank) }));
  return ranked.sort((a, b) => a.seed - b.seed).map(({ unit }) => unit);
}

/** Whole units, of at most `size` problems in all. With `splitBy` each may be larger, and the first is then taken. */
function pickRows(units: readonly Unit[], size: number, { rules }: SplitOptions): Set<Row> {
  const ordered = inHashOrder(units, "held out");
  const picked: Unit[] = [];
  let room = size;
  for (const unit of ordered) {
    if (unit.size > room) continue;
    picked.push(unit);
    room -= unit.size;
  }
  if (picked.length === 0 && rules?.splitBy !== undefined && size > 0 && units.length > 1)
    picked.push(at(ordered, 0));
  return new Set(picked.flatMap(({ rows }) => rows));
}

/** The rows of at most `size` problems, and of at most a fifth of them. */
export function splitOff(rows: readonly Row[], size: number, options: SplitOptions): Set<Row> {
  const units = unitsIn(rows, options);
  const problems = sum(units.map((unit) => unit.size));
  return pickRows(units, Math.min(size, Math.floor(problems * largestShare)), options);
}

/** The rows of at most `size` of an evaluation set's problems. Not the first ones, since files are often sorted by subject or level. */
export function limitEvalRows(rows: Row[], size: number | undefined, options: SplitOptions): Row[] {
  if (size === undefined || rows.length <= size) return rows;
  const picked = pickRows(unitsIn(rows, options), size, options);
  return picked.size > 0 ? rows.filter((row) => picked.has(row)) : rows.slice(0, size);
}

/** The places of at most `size` rows to draw samples for, in order. They are picked apart from the held-out rows. */
export function pickPlaces(rows: readonly Row[], size: number | undefined): number[] {
  if (size === undefined || size >= rows.length) return range(rows.length);
  const ranked = rows.map((row, place) => ({ place, rank: deriveSeed("evaluated", promptKey(row)) }));
  return ranked
    .sort((a, b) => a.rank - b.rank)
    .slice(0, size)
    .map(({ place }) => place)
    .sort((a, b) => a - b);
}

/** A source's rows for evaluation: its test side, if it has one. A task generates no more than `evalSize`. */
export function readEvalRows(
  source: DataSource,
  options: ReadOptions & { evalSize?: number },
): Promise<Row[]> {
  const parsed = parseSource(source);
  const sized = "task" in parsed ? { ...parsed, limit: parsed.limit ?? options.evalSize } : parsed;
  return readRows(sized, { ...options, part: "test" });
}

export async function readEvalSets(
  evalData: EvalData,
  options: Omit<LoadOptions, "data">,
): Promise<Record<string, Row[]>> {
  const sets: [string, Row[]][] = [];
  for (const [name, source] of Object.entries(isSource(evalData) ? { [unnamedSet]: evalData } : evalData)) {
    const rows = await readEvalRows(source, { ...options, require: options.evalRequire ?? options.require });
    sets.push([name, limitEvalRows(rows, options.evalSize, options)]);
  }
  return Object.fromEntries(sets);
}

async function splitRows(options: LoadOptions): Promise<Omit<LoadedData, "hash">> {
  const { evalData, evalSize = defaultEvalSize } = options;
  const source = parseSource(options.data);
  const train = await readRows(options.data, options);
  if (!options.evaluate || evalSize === 0) return { train, evalSets: {} };
  if (evalData !== undefined) return { train, evalSets: await readEvalSets(evalData, options) };
  // A task's held-out side shares its templates and levels with the other, so `splitBy` needs a split of its own.
  if ("task" in source && options.rules?.splitBy === undefined) {
    const split = source.split === "test" ? "train" : "test";
    return {
      train,
      evalSets: { [unnamedSet]: await readRows({ ...source, split, limit: evalSize }, options) },
    };
  }
  const picked = splitOff(train, evalSize, options);
  return {
    train: train.filter((row) => !picked.has(row)),
    evalSets: picked.size > 0 ? { [unnamedSet]: train.filter((row) => picked.has(row)) } : {},
  };
}

export async function loadData(options: LoadOptions): Promise<LoadedData> {
  const { train, evalSets } = await splitRows(options);
  const hash = createHash("sha256");
  for (const [name, rows] of [["", train] as const, ...Object.entries(evalSets)]) {
    hash.update(`${JSON.stringify(name)}\n`);
    for (const row of rows) hash.update(`${canonicalJson(row)}\n`);
  }
  return { train, evalSets, hash: hash.digest("hex") };
}

/** Takes out of training rows those that would spoil the held-out `sets`. `own` are those rows' rules, if they differ. */
export function heldOutFilter(
  sets: readonly Row[][],
  options: SplitOptions,
  own?: ProblemRules,
): (rows: Row[]) => Row[] {
  const { rules = plainRules, firstReleaseSplit } = options;
  if (firstReleaseSplit) {
    const prompts = new Set(sets.flat().map(promptKey));
    return (rows) => rows.filter((row) => !prompts.has(promptKey(row)));
  }
  const identities = sets.flatMap((rows) => identify(rows, rules));
  return (rows) => withoutHeldOut(rows, own ?? rules, identities);
}
