// Opening the folder of a run, pipeline, evaluation or study for writing: locked, and never over anyone else's files.

import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { codeOf, InputError } from "../base/errors.js";
import type { Release } from "../base/lock.js";
import { acquireLock, describeLock } from "../base/lock.js";
import type { Reporter } from "../base/progress.js";
import { isLocationFile } from "./portable.js";

export const lockName = ".lock";

export interface FolderOptions {
  /** The file that makes a folder one of this kind, and what messages call that kind. */
  manifest: string;
  noun: string;
  /** Whether earlier work of this kind may be there. */
  resume: boolean;
  /** Whether to queue for the lock, or refuse while another process holds it. */
  wait?: boolean;
}

/** A temporary file that a kill left behind. The lock's are not: another process is using one to take it. */
export function isScrap(name: string): boolean {
  return name.endsWith(".tmp") && !name.startsWith(lockName);
}

/** The names in a folder, without its lock and its scraps. */
export function contentsOf(folder: string): string[] {
  return readdirSync(folder).filter(
    (name) => name !== lockName && !isLocationFile(name) && !name.endsWith(".tmp"),
  );
}

/** A model's name as part of a folder's. */
export function folderLabel(model: string): string {
  return basename(model).replace(/\W+/g, "-").toLowerCase().slice(0, 60);
}

/** The first of `runs/NAME`, `runs/NAME-2` and so on that is free. Making it claims it. */
export function claimFolder(name: string): string {
  mkdirSync("runs", { recursive: true });
  for (let number = 1; ; number++) {
    const folder = join("runs", number === 1 ? name : `${name}-${number}`);
    try {
      mkdirSync(folder);
      return folder;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw error;
    }
  }
}

function refusalOf(folder: string, { manifest, noun, resume }: FolderOptions): string | undefined {
  if (contentsOf(folder).length === 0) return undefined;
  if (!existsSync(join(folder, manifest)))
    return `out: ${folder} holds other files. Choose a new or empty folder.`;
  return resume
    ? undefined
    : `${folder} already holds ${noun}. Continue it with --resume, or choose another --out.`;
}

/** Makes and locks the folder. Resolves to a function that unlocks it, and removes it if nothing was written. */
export async function openFolder(
  folder: string,
  options: FolderOptions,
  { onProgress, signal }: Reporter = {},
): Promise<Release> {
  const lock = join(folder, lockName);
  const onWait = (holder: string): void =>
    onProgress?.(`Waiting for ${holder} in ${folder}`, { transient: true });
  const release = await acquireLock(lock, { wait: options.wait ?? false, onWait, signal }).catch(
    (error: unknown) => {
      if (signal?.aborted || !codeOf(error)) throw error;
      throw new InputError(`out: ${folder} can't be made a folder (${codeOf(error)}). Choose another.`);
    },
  );
  if (!release) throw new InputError(`${folder} is being written by ${describeLock(lock)}`);
  const refusal = refusalOf(folder, options);
  if (refusal) {
    release();
    throw new InputError(refusal);
  }
  const scraps = existsSync(join(folder, options.manifest)) ? readdirSync(folder).filter(isScrap) : [];
  for (const name of scraps) rmSync(join(folder, name), { recursive: true, force: true });
  return () => {
    release();
    try {
      rmdirSync(folder);
    } catch {
      // It is not empty, so it stays.
    }
  };
}
