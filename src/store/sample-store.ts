// The folder of an evaluation or a sampling job. It holds completions and never verdicts, so other rewards or
// corrected answers need no new samples.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { InputError } from "../base/errors.js";
import { readJson, writeJson } from "../base/files.js";
import { canonicalJson, sha256 } from "../base/json.js";
import type { Release } from "../base/lock.js";
import { describeDifferences } from "../base/objects.js";
import { cachePath } from "../base/paths.js";
import type { Reporter } from "../base/progress.js";
import { undeclaredTools } from "../data/context.js";
import type { TranscriptMessage } from "../data/transcript.js";
import type { Row } from "../data/types.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { messagesOf, promptSettingsOf } from "../text/prompt-settings.js";
import { contentsOf, folderLabel, openFolder } from "./folder.js";
import { currentFormat, readVersioned } from "./formats.js";
import { writePortable } from "./portable.js";
import { isRun } from "./run-reader.js";
import { SampleLog } from "./sample-log.js";

const manifestFile = "store.json";
const samplesFolder = "samples";
export type SampleJob = "eval" | "sample";

/** All that decides what gets sampled. */
export interface Origin extends Record<string, unknown> {
  model: string;
  prompts: string;
}

interface StoreManifest {
  format: number;
  job: SampleJob;
  origin: Origin;
  /** The latest config that was run here. */
  config: Record<string, unknown>;
  /** Release 0.1.0 began it, so `evalSize` picks the rows that it did then. */
  firstReleaseSplit?: boolean;
}

export function digest(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 12);
}

/** Tools and calls are added only where a row has them, so that other rows keep the hash of format 1. */
function shownText(row: Row, prompt: PromptSettings): string {
  const turns: TranscriptMessage[] = messagesOf(row, prompt);
  const calling = [
    ...(undeclaredTools(row, turns) ?? []),
    ...turns.flatMap(({ tool_calls }) => tool_calls ?? []),
  ];
  const words = JSON.stringify(turns.map(({ role, content }) => [role, content]));
  return calling.length > 0 ? words + canonicalJson(calling) : words;
}

export function originOf(
  identity: string,
  rows: readonly Row[],
  settings: PromptSettings & { maxTokens: number; temperature: number; seed: number } & {
    [Key in "tools" | "environment" | "agent"]?: unknown;
  },
): Origin {
  const prompt = promptSettingsOf(settings);
  const hash = createHash("sha256");
  // A tool or an environment may read any column.
  const isEpisode = (settings.tools ?? settings.environment ?? settings.agent) !== undefined;
  for (const row of rows) hash.update(isEpisode ? canonicalJson(row) : shownText(row, prompt));
  const { maxTokens, temperature, seed } = settings;
  const prompts = `${rows.length} with hash ${hash.digest("hex").slice(0, 16)}`;
  return { model: identity, ...prompt, prompts, maxTokens, temperature, seed };
}

/** Undefined if the folder is no store. */
export function readSampleManifest(folder: string): StoreManifest | undefined {
  const file = join(folder, manifestFile);
  return existsSync(file) ? readVersioned<StoreManifest>(file, "samples", "origin") : undefined;
}

/** Where a job's folders lie inside a run, or inside runs/. */
export function foldersIn(parent: string, job: SampleJob): string {
  return join(parent, job === "eval" ? "evals" : "samples");
}

function hasResults(folder: string): boolean {
  return (
    existsSync(folder) && contentsOf(folder).some((name) => ![manifestFile, samplesFolder].includes(name))
  );
}

/**
 * Its name changes with whatever would make its samples stale. A server's weights can change unseen, as can
 * what a tool reads, so where either is `served`, only an unfinished job is taken up again.
 */
export function defaultFolder(job: SampleJob, model: string, origin: Origin, served: boolean): string {
  // A recipe's run lies in the cache, which is no place for results.
  const isOwnRun = isRun(model) && !resolve(model).startsWith(resolve(cachePath("models")) + sep);
  const label = isOwnRun ? "" : `${folderLabel(model)}-`;
  const first = join(foldersIn(isOwnRun ? model : "runs", job), label + digest(origin));
  let folder = first;
  for (let number = 2; served && hasResults(folder); number++) folder = `${first}-${number}`;
  return folder;
}

function checkFolder(folder: string, { job, origin }: Pick<StoreManifest, "job" | "origin">): void {
  const stored = readSampleManifest(folder);
  if (!stored) return;
  if (stored.job !== job)
    throw new InputError(`out: ${folder} belongs to rlvr ${stored.job}. Choose another.`);
  const changes = describeDifferences(stored.origin, origin);
  if (changes.length === 0) return;
  throw new InputError(
    `${folder} holds samples that were made another way: ${changes.join("; ")}. Choose another --out.`,
  );
}

export class SampleStore {
  readonly #logs = new Map<string, SampleLog>();

  private constructor(
    readonly folder: string,
    private readonly release: Release,
  ) {}

  /** Refuses a folder that holds anything but samples of the same origin. `wait`: queue for its lock. */
  static async open(
    folder: string,
    {
      wait,
      inputs,
      ...manifest
    }: Omit<StoreManifest, "format"> & { wait: boolean; inputs: readonly string[] },
    reporter: Reporter,
  ): Promise<SampleStore> {
    const release = await openFolder(
      folder,
      { manifest: manifestFile, noun: "samples", resume: true, wait },
      reporter,
    );
    try {
      checkFolder(folder, manifest);
      const { firstReleaseSplit } = readSampleManifest(folder) ?? {};
      writePortable(
        join(folder, manifestFile),
        { format: currentFormat, ...manifest, firstReleaseSplit },
        inputs,
      );
      mkdirSync(join(folder, samplesFolder), { recursive: true });
      return new SampleStore(resolve(folder), release);
    } catch (error) {
      release();
      throw error;
    }
  }

  /** The completions of one origin. Each has its own file, so a baseline's and a model's can never mix. */
  async log(origin: Origin): Promise<SampleLog> {
    const file = join(this.folder, samplesFolder, `${digest(origin)}.jsonl`);
    const log = this.#logs.get(file) ?? (await SampleLog.open(file));
    this.#logs.set(file, log);
    return log;
  }

  /** A measure of a model that needs no samples, computed once for each `key`. */
  async cached<Value>(key: unknown, compute: () => Promise<Value>): Promise<Value> {
    const file = join(this.folder, samplesFolder, `${digest(key)}.json`);
    if (existsSync(file)) return readJson(file) as Value;
    const value = await compute();
    writeJson(file, value);
    return value;
  }

  close(): void {
    try {
      for (const log of this.#logs.values()) log.close();
    } finally {
      this.release();
    }
  }
}
