// The layout of a run's folder, and reading it. A run can be read while it is being written.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { readLines } from "../base/json-lines.js";
import { isHeld } from "../base/lock.js";
import { setPlace } from "../data/layout.js";
import type { Row } from "../data/types.js";
import { verdictOf } from "../stats/verdict.js";
import { finishedEnding, readEnding } from "./ending.js";
import { lockName } from "./folder.js";
import { readVersioned } from "./formats.js";
import type {
  Ending,
  EvaluatedRow,
  Evaluation,
  HeldOutRecord,
  Probe,
  RolloutRecord,
  RunManifest,
  RunSummary,
  RunWarning,
  StepMetrics,
} from "./run-records.js";

export function stepName(step: number): string {
  return `step-${String(step).padStart(6, "0")}`;
}

/** The step in a name made by `stepName`, or NaN. */
export function stepOf(name: string): number {
  return Number(/^step-(\d+)/.exec(name)?.[1]);
}

export const layout = {
  manifest: "run.json",
  summary: "summary.json",
  ending: "ending.json",
  heldOut: "held-out.jsonl",
  trainedOn: "trained-on.txt",
  metrics: "metrics.jsonl",
  warnings: "warnings.jsonl",
  evaluations: "evaluations.jsonl",
  evaluatedRows: "evaluations",
  probes: "probes.jsonl",
  tensorboard: "tensorboard",
  mlflow: "mlflow.json",
  rollouts: "rollouts",
  checkpoints: "checkpoints",
  adapter: "adapter",
  model: "model",
  lock: lockName,
} as const;

/** The record in a pipeline's folder. That folder holds a run for each stage, and links that make it read as the last. */
export const pipelineFile = "pipeline.json";
/** In the folder that holds the candidates of `rlvr tune`. */
export const tuneFile = "tune.json";

export function isRun(folder: string): boolean {
  return existsSync(join(folder, layout.manifest));
}

export class RunReader {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = resolve(folder);
  }

  manifest(): RunManifest {
    const file = this.path("manifest");
    if (!isRun(this.folder))
      throw new InputError(`${this.folder} is not a run: it has no ${layout.manifest}`);
    return readVersioned(file, "run", "config");
  }

  /** Where its files really lie, which for a pipeline's folder is its last stage's. */
  ownFolder(): string {
    return dirname(realpathSync(this.path("manifest")));
  }

  /** Undefined until the run has finished. */
  summary(): RunSummary | undefined {
    const file = this.path("summary");
    if (!existsSync(file)) return undefined;
    const summary = readJson(file) as RunSummary;
    // Format 1 stored no verdict.
    return {
      ...summary,
      comparisons: summary.comparisons.map((one) => ({ ...one, verdict: verdictOf(one) })),
    };
  }

  /** Undefined while it runs, and for an unfinished run of format 1, which did not say. */
  ending(): Ending | undefined {
    if (existsSync(this.path("summary")) && !existsSync(this.path("ending")))
      return isHeld(this.path("lock")) ? undefined : finishedEnding;
    return existsSync(this.path("trainedOn"))
      ? readEnding(this.path("ending"), this.path("lock"))
      : undefined;
  }

  /** The test rows by set. Undefined in format 1, and where rows given in code were more than plain data. */
  heldOutSets(): Record<string, Row[]> | undefined {
    if (!existsSync(this.path("heldOut"))) return undefined;
    const sets = groupBy(readLines<HeldOutRecord>(this.path("heldOut")), ({ set }) => set);
    return Object.fromEntries(
      [...sets].map(([set, records]) => [
        set,
        records.map(({ row }, place) => setPlace(row, `${set}:${place + 1}`)),
      ]),
    );
  }

  /** The marks of the problems that it and its ancestors were trained on. Undefined in format 1. */
  trainedOn(): Set<string> | undefined {
    const file = this.path("trainedOn");
    return existsSync(file) ? new Set(readFileSync(file, "utf8").split("\n")) : undefined;
  }

  metrics(): StepMetrics[] {
    return readLines(this.path("metrics"));
  }

  warnings(): RunWarning[] {
    return readLines(this.path("warnings"));
  }

  evaluations(): Evaluation[] {
    return readLines(this.path("evaluations"));
  }

  probes(): Probe[] {
    return readLines(this.path("probes"));
  }

  evaluatedRows(step: number, set: string): EvaluatedRow[] {
    return readLines(this.evaluatedRowsFile(step, set));
  }

  rollouts(step: number): RolloutRecord[] {
    return readLines(this.rolloutsFile(step));
  }

  /** The folder of the trained weights: a PEFT adapter, or a whole model. Undefined before the first are saved. */
  weights(): string | undefined {
    return [this.path("adapter"), this.path("model")].find((folder) => existsSync(folder));
  }

  protected path(part: keyof typeof layout, ...inside: string[]): string {
    return join(this.folder, layout[part], ...inside);
  }

  protected rolloutsFile(step: number): string {
    return this.path("rollouts", `${stepName(step)}.jsonl`);
  }

  protected evaluatedRowsFile(step: number, set: string): string {
    return this.path("evaluatedRows", `${stepName(step)}.${set}.jsonl`);
  }
}
