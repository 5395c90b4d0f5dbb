// Rows from any source.
import { InputError } from "../base/errors.js";
import { knownColumns } from "./columns.js";
import { type HubOptions, hubFiles, localFiles } from "./dataset.js";
import { readEntries } from "./formats/file.js";
import { placeholdersOf } from "./placeholders.js";
import { type ReadingOptions, SourceReading } from "./reading.js";
import {
  type DataSource,
  type FileSource,
  type HubSource,
  parseSource,
  type TaskSource,
} from "./source-schema.js";
import { generateRows } from "./tasks/generate.js";
import { tasks } from "./tasks/registry.js";
import type { TaskReward } from "./tasks/types.js";
import type { Part, Row } from "./types.js";

export type { Columns } from "./columns.js";
export { placeOf } from "./layout.js";
export { columnsSchema, type DataSource, dataSourceSchema, resolveSourcePaths } from "./source-schema.js";

export interface ReadOptions extends ReadingOptions, HubOptions {
  /** The side of a task, or the split of a data set, unless the source names one. The default is `train`. */
  part?: Part;
}

function listOf<T>(value: T | T[] | undefined): T[] | undefined {
  return Array.isArray(value) ? value : value === undefined ? undefined : [value];
}

async function taskRows(
  source: TaskSource,
  { part = "train", signal, onWarning }: ReadOptions,
): Promise<Row[]> {
  const { level, templates, heldOutTemplates, file, columns } = source;
  const from = file
    ? await readRows({ file, columns }, { require: ["prompt", "completion"], signal, onWarning })
    : undefined;
  const lists = {
    level: listOf(level),
    templates: listOf(templates),
    heldOutTemplates: listOf(heldOutTemplates),
  };
  return generateRows({ ...source, ...lists, from }, source.split ?? part);
}

function* rowsOfList(name: string, records: readonly object[], options: ReadOptions): Generator<Row> {
  if (records.length === 0) throw new InputError(`${name}: the list of rows is empty.`);
  const reading = new SourceReading(name, options);
  for (const [index, record] of records.entries()) yield reading.toRow(record, `${name}:${index + 1}`);
  reading.end();
}

async function* rowsOfFiles(source: FileSource | HubSource, options: ReadOptions): AsyncGenerator<Row> {
  const { part = "train", columns = {}, require = [], promptTemplate = "" } = options;
  const name = "hub" in source ? source.hub : source.file;
  const reading = new SourceReading(name, options, source.keepColumns);
  const wanted = require.flatMap((choices) => choices.split("|"));
  const known = knownColumns(columns, wanted, placeholdersOf(promptTemplate));
  const files =
    "hub" in source ? hubFiles(source, part, reading, options) : localFiles(source, part, reading);
  let count = 0;
  for await (const { name: file, path, split } of files) {
    let lastLine = 0;
    const fileOptions = { notes: reading, split, heldOut: part === "test", keeps: reading.keeps };
    for await (const entries of readEntries(path, known, fileOptions)) {
      options.signal?.throwIfAborted();
      for (const { value, line } of entries) {
        // A list of rows is often all on one line.
        yield reading.toRow(value, `${file}:${line}${line === lastLine ? ` (row ${count + 1})` : ""}`);
        lastLine = line;
        if (++count === source.limit) return reading.end();
      }
    }
  }
  if (count === 0) throw new InputError(`${name} has no rows.`);
  reading.end();
}

/** Rows in order; from files, in flat memory. A fault is thrown when its row is reached. `-` is standard input. */
export async function* streamRows(source: DataSource, options: ReadOptions = {}): AsyncGenerator<Row> {
  const parsed = parseSource(source);
  if ("length" in parsed) return yield* rowsOfList("data", parsed, options);
  const own = { ...options, columns: { ...options.columns, ...parsed.columns } };
  if (!("task" in parsed)) return yield* rowsOfFiles(parsed, own);
  // A task's columns are ours, so there is nothing to warn of.
  yield* rowsOfList(`task:${parsed.task}`, await taskRows(parsed, options), {
    ...(parsed.file ? options : own),
    onWarning: undefined,
  });
}

export async function readRows(source: DataSource, options: ReadOptions = {}): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const row of streamRows(source, options)) rows.push(row);
  return rows;
}

/** The built-in reward that checks a generated task. Undefined for other sources. */
export function defaultRewardOf(source: DataSource): TaskReward | undefined {
  const parsed = parseSource(source);
  return "task" in parsed ? tasks[parsed.task].reward : undefined;
}
