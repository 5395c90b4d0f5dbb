// The rows of a JSON file that is one object: `{"data": [...]}`, a list for each split, columns as pandas writes
// them, or a single row.
import { at, range } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Entry, FileOptions, KnownColumns } from "./types.js";

const usualKeys = /^(data|rows|examples|items|records|problems|questions|samples|instances|train|test)$/i;
const otherSplits = /^(training|validation|valid|val|dev|eval|evaluation|testing)$/i;

function isRowList(value: unknown): boolean {
  return Array.isArray(value) && value.length > 0 && value.every((row) => isRecord(row) && !("role" in row));
}

export function notWrapped(name: string): InputError {
  return new InputError(`${name} is one file, and holds no splits. Leave split out.`);
}

/** The key of the list to read. Undefined if the object is no wrapper. */
function chooseList(
  name: string,
  keys: string[],
  { split, heldOut, notes }: FileOptions,
): string | undefined {
  const example = (key = keys[0]): string => `as in ${name}?split=${key}`;
  if (split !== undefined) {
    if (keys.includes(split)) return split;
    if (keys.length === 0) throw notWrapped(name);
    throw new InputError(
      `${name} has no split "${split}". It has ${keys.join(", ")}. Name one, ${example()}`,
    );
  }
  const usual = keys.filter((key) => usualKeys.test(key));
  if (usual.length === 0 && !keys.some((key) => otherSplits.test(key))) return undefined;
  if (keys.length === 1) return keys[0];
  if (usual.length !== 1 || (heldOut && /^train$/i.test(at(usual, 0))))
    throw new InputError(`${name}: holds several lists of rows (${keys.join(", ")}). Name one, ${example()}`);
  const others = keys.filter((key) => key !== usual[0]);
  notes.warn(
    "splits",
    `${name}: the rows are those of "${usual[0]}", without ${others.join(", ")}. Name a split to choose, ${example(others[0])}`,
  );
  return usual[0];
}

/** Undefined unless every column is a list as long as `prompts`, or an object with a number for each row. */
function rowsOfColumns(columns: [string, unknown][], prompts: unknown): unknown[] | undefined {
  const cells = typeof prompts === "object" && prompts !== null ? Object.entries(prompts) : [];
  const isColumn = cells.length > 0 && cells.every(([key, cell]) => /^\d+$/.test(key) && !isRecord(cell));
  const lengthOf = (value: unknown): number =>
    typeof value === "object" ? Object.keys(value ?? {}).length : -1;
  if (!isColumn || columns.some(([, value]) => lengthOf(value) !== cells.length)) return undefined;
  const lists = columns.map(([column, value]) => [column, Object.values(value ?? {})] as const);
  return range(cells.length).map((row) => Object.fromEntries(lists.map(([key, list]) => [key, list[row]])));
}

export function unwrap(name: string, entry: Entry, known: KnownColumns, options: FileOptions): Entry[] {
  const { value: whole } = entry;
  if (!isRecord(whole)) return [entry];
  const columns = Object.entries(whole);
  const prompts = columns.find(([column]) => known.isPrompt(column))?.[1];
  const mayWrap = prompts === undefined || options.split !== undefined;
  const lists = Object.keys(whole).filter((key) => mayWrap && isRowList(whole[key]));
  const key = chooseList(name, lists, options);
  const rows = key === undefined ? rowsOfColumns(columns, prompts) : (whole[key] as unknown[]);
  return rows?.map((value, index) => ({ value, line: index + 1 })) ?? [entry];
}
