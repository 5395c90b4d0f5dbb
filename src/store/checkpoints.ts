// A checkpoint is a folder that appears whole or not at all. Its files are checksummed, and the one before it
// is kept, so that a damaged disk costs some steps and not the run.
import { createReadStream, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { InputError, messageOf } from "../base/errors.js";
import { readJson, syncPath, writeJson } from "../base/files.js";
import { stepName, stepOf } from "./run-reader.js";

const kept = 2;
const stateFile = "state.json";

/** Something whose state is one file, such as a model with its optimiser. */
export interface Stateful {
  saveState(file: string): Promise<void>;
  restoreState(file: string): Promise<void>;
}

export interface Progress {
  step: number;
  /** The training method's own, such as its place in the data. */
  state: unknown;
}

interface Stored extends Progress {
  checksums: Record<string, number>;
}

function fileOf(folder: string, part: string): string {
  return join(folder, `${part}.safetensors`);
}

async function checksum(file: string): Promise<number> {
  let value = 0;
  for await (const bytes of createReadStream(file, { highWaterMark: 1 << 20 })) value = crc32(bytes, value);
  return value;
}

/** Newest first. */
function listCheckpoints(root: string): string[] {
  const names = existsSync(root) ? readdirSync(root).filter((name) => /^step-\d+$/.test(name)) : [];
  return names.sort((a, b) => stepOf(b) - stepOf(a)).map((name) => join(root, name));
}

/** Renames first, so that a kill can't leave half a checkpoint under a real name. */
function discard(folder: string): void {
  const doomed = `${folder}.old.tmp`;
  rmSync(doomed, { recursive: true, force: true });
  if (existsSync(folder)) renameSync(folder, doomed);
  rmSync(doomed, { recursive: true, force: true });
}

export async function writeCheckpoint(
  root: string,
  progress: Progress,
  parts: Record<string, Stateful>,
): Promise<void> {
  const folder = join(root, stepName(progress.step));
  const staging = `${folder}.tmp`;
  try {
    mkdirSync(staging, { recursive: true });
    const checksums: Stored["checksums"] = {};
    for (const [name, part] of Object.entries(parts)) {
      await part.saveState(fileOf(staging, name));
      checksums[name] = await checksum(fileOf(staging, name));
    }
    writeJson(join(staging, stateFile), { ...progress, checksums });
    syncPath(staging);
    renameSync(staging, folder);
    syncPath(root);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
  for (const old of listCheckpoints(root).slice(kept)) discard(old);
}

async function verified(folder: string, names: string[]): Promise<Stored> {
  const stored = readJson(join(folder, stateFile)) as Stored;
  for (const name of names) {
    const file = fileOf(folder, name);
    if ((await checksum(file)) !== stored.checksums[name]) throw new Error(`${file} fails its checksum`);
  }
  return stored;
}

/** Restores the newest sound checkpoint into `parts`. Undefined if none was ever written. */
export async function restoreCheckpoint(
  root: string,
  parts: Record<string, Stateful>,
  onDamage: (message: string) => void,
): Promise<Progress | undefined> {
  const damaged = new Map<string, string>();
  for (const folder of listCheckpoints(root)) {
    const stored = await verified(folder, Object.keys(parts)).catch(
      (error) => void damaged.set(folder, messageOf(error)),
    );
    if (!stored) continue;
    for (const [name, part] of Object.entries(parts)) await part.restoreState(fileOf(folder, name));
    for (const [newer, reason] of damaged) {
      onDamage(`a checkpoint is damaged (${reason}), so the run goes on from step ${stored.step}`);
      discard(newer);
    }
    return stored;
  }
  if (damaged.size === 0) return undefined;
  throw new InputError(
    `every checkpoint is damaged: ${[...damaged.values()].join("; ")}. ` +
      `Restore one from a copy, or delete ${root} and any summary.json beside it to train again from step 1.`,
  );
}
