// Parquet, a batch of rows at a time, with every value made plain JSON.

import { statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import {
  type AsyncBuffer,
  asyncBufferFromFile,
  type FileMetaData,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
} from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { InputError, messageOf } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import { parseExactJson } from "./exact-json.js";
import type { OpenFile } from "./text.js";
import type { Entries, FileOptions } from "./types.js";

const batchRows = 50_000;

type Convert = (value: unknown) => unknown;

function plain(value: unknown): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value === undefined || Number.isNaN(value)) return null;
  if (typeof value !== "object") return value;
  if (value instanceof Date) return value.toJSON();
  if (Array.isArray(value) || ArrayBuffer.isView(value))
    return Array.from(value as ArrayLike<unknown>, plain);
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, plain(inner)]))
    : value;
}

/** `unscaled` is an integer, or its big-endian bytes. */
function exactDecimal(unscaled: unknown, scale: number): unknown {
  const integer =
    unscaled instanceof Uint8Array
      ? BigInt.asIntN(8 * unscaled.length, BigInt(`0x0${Buffer.from(unscaled).toString("hex")}`))
      : BigInt(unscaled as number | bigint);
  const digits = String(integer < 0n ? -integer : integer).padStart(scale + 1, "0");
  const fraction = digits.slice(digits.length - scale).replace(/0+$/, "");
  const sign = integer < 0n ? "-" : "";
  return parseExactJson(`${sign}${digits.slice(0, digits.length - scale)}${fraction && `.${fraction}`}`);
}

/** A 32-bit 0.1 is 0.1, not 0.10000000149. */
function shortestFloat(value: unknown): unknown {
  const candidates = [6, 7, 8, 9].map((digits) => Number(Number(value).toPrecision(digits)));
  return candidates.find((candidate) => Math.fround(candidate) === value) ?? plain(value);
}

/** The reader would round decimal columns to doubles, so their type is hidden from it and applied here. */
function takeOverNumbers(metadata: FileMetaData): Map<string, Convert> {
  const converters = new Map<string, Convert>();
  for (const { element } of parquetSchema(metadata).children) {
    if (element.repetition_type === "REPEATED") continue;
    if (element.type === "FLOAT") converters.set(element.name, shortestFloat);
    if (element.converted_type !== "DECIMAL" || element.type === "BYTE_ARRAY") continue;
    element.converted_type = undefined;
    element.logical_type = undefined;
    converters.set(element.name, (value) => exactDecimal(value, element.scale ?? 0));
  }
  return converters;
}

async function* readBatches(file: AsyncBuffer, keeps: FileOptions["keeps"]): Entries {
  const metadata = await parquetMetadataAsync(file);
  const converters = takeOverNumbers(metadata);
  const columns =
    keeps &&
    parquetSchema(metadata)
      .children.map(({ element }) => element.name)
      .filter(keeps);
  const toRecord = (row: Record<string, unknown>): unknown =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [
        name,
        value === null ? null : (converters.get(name) ?? plain)(value),
      ]),
    );
  let rowStart = 0;
  for (const group of metadata.row_groups) {
    for (const groupEnd = rowStart + Number(group.num_rows); rowStart < groupEnd; ) {
      const rowEnd = Math.min(groupEnd, rowStart + batchRows);
      const rows = await parquetReadObjects({ file, metadata, compressors, columns, rowStart, rowEnd });
      yield rows.map((row, index) => ({ value: toRecord(row), line: rowStart + index + 1 }));
      rowStart = rowEnd;
    }
  }
}

/** Parquet is read from its end, so a pipe or a zipped file is first taken into memory. */
export async function* readParquetRows(
  path: string,
  { bytes, zipped }: OpenFile,
  keeps: FileOptions["keeps"],
): Entries {
  const isSeekable = !zipped && path !== "-" && statSync(path).isFile();
  const content = isSeekable ? undefined : await buffer(bytes);
  try {
    yield* readBatches(content ? new Uint8Array(content).buffer : await asyncBufferFromFile(path), keeps);
  } catch (error) {
    throw new InputError(`${path} can't be read as Parquet (${messageOf(error)}). Is it cut short?`, {
      cause: error,
    });
  }
}
