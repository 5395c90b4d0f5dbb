// The rows of a run: those to train on, and those held out. None of it depends on the training seed, so runs
// that differ only in their seed are measured on the same problems.

import { createHash } from "node:crypto";
import { z } from "zod";
import { groupBy, range } from "../base/arrays.js";
import { canonicalJson } from "../base/json.js";
import { isRecord } from "../base/objects.js";
import { deriveSeed } from "../base/random.js";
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
  /** The most rows in each evaluation set. Unless it is given, `evalData` is used whole and 300 are split off. */
  evalSize?: number;
  /** In place of `require`, for the rows of `evalData`. */
  evalRequire?: readonly string[];
  /** If false there are no evaluation sets, and nothing is split off. */
  evaluate: boolean;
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

/** Equal for rows that ask the same thing, whatever their case, spacing and system prompt. */
export function promptKey(row: Row): string {
  const { prompt } = row;
  const text = Array.isArray(prompt)
    ? prompt.flatMap(({ role, content }) => (role === "system" ? [] : [content])).join(" ")
    : typeof prompt === "string"
      ? prompt
      : canonicalJson(row);
  return text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
}

/** At most `size` rows, picked by a hash of their prompt: all of a prompt's rows, or none. */
function pickRows(rows: readonly Row[], size: number): Set<Row> {
  const groups = [...groupBy(rows, promptKey)].map(([key, group]) => ({
    rank: deriveSeed("held out", key),
    group,
  }));
  const picked = new Set<Row>();
  for (const { group } of groups.sort((a, b) => a.rank - b.rank)) {
    if (picked.size + group.length <= size) for (const row of group) picked.add(row);
  }
  return picked;
}

/** At most `size` of an evaluation set's rows. Not the first ones, since files are often sorted by subject or level. */
export function limitEvalRows(rows: Row[], size: number | undefined): Row[] {
  if (size === undefined || rows.length <= size) return rows;
  const picked = pickRows(rows, size);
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
    sets.push([name, limitEvalRows(rows, options.evalSize)]);
  }
  return Object.fromEntries(sets);
}

async function splitRows(options: LoadOptions): Promise<Omit<LoadedData, "hash">> {
  const { evalData, evalSize = defaultEvalSize } = options;
  const source = parseSource(options.data);
  const train = await readRows(options.data, options);
  if (!options.evaluate || evalSize === 0) return { train, evalSets: {} };
  if (evalData !== undefined) return { train, evalSets: await readEvalSets(evalData, options) };
  if ("task" in source) {
    const split = source.split === "test" ? "train" : "test";
    return {
      train,
      evalSets: { [unnamedSet]: await readRows({ ...source, split, limit: evalSize }, options) },
    };
  }
  const picked = pickRows(train, Math.min(evalSize, Math.floor(train.length * largestShare)));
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
