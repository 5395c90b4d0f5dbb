// A pipeline's folder: pipeline.json, a folder for each stage, and links that make it stand for its latest model.

import { existsSync, lstatSync, rmSync, symlinkSync, unlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Release } from "../base/lock.js";
import type { Config } from "../config/keys.js";
import { inputPaths } from "../config/stored.js";
import { recordingEnding } from "../store/ending.js";
import { contentsOf, openFolder } from "../store/folder.js";
import { currentFormat, readVersioned } from "../store/formats.js";
import { forgetLocation, writePortable } from "../store/portable.js";
import { layout, pipelineFile } from "../store/run-reader.js";
import type { Stage } from "./plan.js";
import type { Measures, StageResult } from "./results.js";

/** pipeline.json */
export interface PipelineRecord {
  format: number;
  config: Config;
  /** Of the held-out rows, which no stage has trained on. */
  heldOutHash: string;
  /** The finished stages, in order, each with the config that it ran under. */
  done: (Pick<StageResult, "name" | "steps" | "files" | "comparisons"> & { config: Config })[];
  /** By stage, with the settings that they were taken under. */
  measures: { settings: string; of: [stage: string, Measures][] };
  /** Release 0.1.0 began it, and it keeps that release's split. */
  firstReleaseSplit?: boolean;
  /** The table, once every stage has finished. */
  results?: StageResult[];
}

/** Undefined if the folder is no pipeline. */
export function readPipeline(folder: string): PipelineRecord | undefined {
  const file = join(folder, pipelineFile);
  return existsSync(file) ? readVersioned<PipelineRecord>(file, "pipeline", "done") : undefined;
}

/** The last stage's own ending.json is among the links, so the pipeline's has another name. */
export const pipelineEndingFile = "pipeline-ending.json";

export class PipelineFolder {
  private constructor(
    readonly root: string,
    private readonly release: Release,
  ) {}

  /** Takes the folder's lock. */
  static async open(folder: string, { resume }: { resume: boolean }): Promise<PipelineFolder> {
    return new PipelineFolder(
      resolve(folder),
      await openFolder(folder, { manifest: pipelineFile, noun: "a pipeline", resume }),
    );
  }

  save(record: Omit<PipelineRecord, "format">): void {
    const inputs = [record.config, ...record.done.map(({ config }) => config)].flatMap(inputPaths);
    writePortable(join(this.root, pipelineFile), { ...record, format: currentFormat }, inputs);
  }

  /** Runs `job`, and records how it ends. */
  recordEnding<Result extends { finished: boolean }>(job: () => Promise<Result>): Promise<Result> {
    return recordingEnding(join(this.root, pipelineEndingFile), job);
  }

  /** The number of the last stage that has a folder, from 1. */
  lastBegun(): number {
    return Math.max(0, ...contentsOf(this.root).map((name) => Number(/^(\d+)-/.exec(name)?.[1] ?? 0)));
  }

  /** The folder then reads as that stage's run, so it can be named wherever a run or a model can. */
  linkTo({ folder }: Stage): void {
    for (const name of Object.values(layout).filter(
      (one) => one !== layout.lock && one !== layout.checkpoints,
    )) {
      const path = join(this.root, name);
      if (lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) unlinkSync(path);
      if (existsSync(join(this.root, folder, name)) && !existsSync(path))
        symlinkSync(join(folder, name), path);
    }
  }

  /** Releases the lock. `failed`: if no stage began, nothing is left behind to be in the way of the next try. */
  close({ failed }: { failed: boolean }): void {
    if (failed && this.lastBegun() === 0) {
      for (const name of [pipelineFile, pipelineEndingFile]) rmSync(join(this.root, name), { force: true });
      forgetLocation(this.root);
    }
    this.release();
  }
}
