// The format of everything that is stored, and how the files of earlier formats are brought up to it.

import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { isRecord } from "../base/objects.js";

export const currentFormat = 1;

/** The JSON files that carry a format number. The other files of a folder have its format. */
export type StoredKind = "run" | "pipeline" | "samples" | "evaluation report" | "study" | "study report";

type Stored = Record<string, unknown>;

/** `migrations[N]` turns files of format N into format N + 1. A kind that it leaves out did not change. */
const migrations: Record<number, Partial<Record<StoredKind, (stored: Stored) => Stored>>> = {};

/** Reads `file` in the current format, without changing it on disk. `key` is a field that only a real one has. */
export function readVersioned<Result>(file: string, kind: StoredKind, key: keyof Result & string): Result {
  const found = readJson(file);
  const format = isRecord(found) ? Number(found.format) : Number.NaN;
  if (format > currentFormat) {
    throw new InputError(
      `${file} has format ${format}, and this release reads up to ${currentFormat}. Upgrade rlvr-ts.`,
    );
  }
  if (!isRecord(found) || !(format >= 1) || !found[key] || typeof found[key] !== "object")
    throw new InputError(`${file} was not written by rlvr-ts`);
  let stored = found;
  for (let from = format; from < currentFormat; from++) stored = migrations[from]?.[kind]?.(stored) ?? stored;
  return { ...stored, format: currentFormat } as Result;
}
