// The format of everything that is stored, and how the files of earlier formats are brought up to it.

import { realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { isRecord, mapValues } from "../base/objects.js";
import type { PairedDifference } from "../stats/paired.js";
import { verdictOf } from "../stats/verdict.js";
import { pathExists, withAbsolutePaths, withPortablePaths } from "./portable.js";

export const currentFormat = 2;

/** The JSON files that carry a format number. The other files of a folder have its format. */
export type StoredKind = "run" | "pipeline" | "samples" | "evaluation report" | "study" | "study report";

type Stored = Record<string, unknown>;

/** Format 1 split rows another way, and whatever it began goes on with the rows that it had. */
function keepingItsSplit(stored: Stored): Stored {
  return { ...stored, firstReleaseSplit: true };
}

/** Format 1 stored no verdict with a comparison, and had too few samples to tell what was new. */
function withVerdicts(value: unknown, key = ""): unknown {
  if (Array.isArray(value)) return value.map((item) => withVerdicts(item));
  if (!isRecord(value)) return value;
  if (key !== "comparison") return mapValues(value, withVerdicts);
  const { accuracy, sampled } = value as { accuracy: PairedDifference; sampled?: object };
  return {
    ...value,
    accuracy: { ...accuracy, verdict: verdictOf(accuracy) },
    ...(sampled && { sampled: { ...sampled, novelty: "unclear" } }),
  };
}

/** `migrations[N]` turns files of format N into format N + 1. A kind that it leaves out did not change. */
const migrations: Record<number, Partial<Record<StoredKind, (stored: Stored) => Stored>>> = {
  1: {
    run: keepingItsSplit,
    pipeline: keepingItsSplit,
    study: keepingItsSplit,
    samples: keepingItsSplit,
    "evaluation report": (report) => withVerdicts(report) as Stored,
  },
};

/** A run of format 1 has absolute paths, and its own among them. If it has moved, its inputs may have moved with it. */
function relocatedFromFormat1(stored: Stored, file: string): Stored {
  const out = isRecord(stored.config) ? stored.config.out : undefined;
  if (typeof out !== "string" || !isAbsolute(out)) return stored;
  const folder = dirname(realpathSync(file));
  const hasMoved = (path: string): boolean =>
    !pathExists(path) && pathExists(resolve(folder, relative(out, path)));
  return withAbsolutePaths(withPortablePaths(stored, out, hasMoved), file);
}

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
  let stored = format === 1 ? relocatedFromFormat1(found, file) : withAbsolutePaths(found, file);
  for (let from = format; from < currentFormat; from++) stored = migrations[from]?.[kind]?.(stored) ?? stored;
  return { ...stored, format: currentFormat } as Result;
}
