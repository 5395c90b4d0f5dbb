// The layout of a run's folder, and reading it. A run can be read while it is being written.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { readLines } from "../base/json-lines.js";
import { lockName } from "./folder.js";
import { readVersioned } from "./formats.js";
import type {
  EvaluatedRow,
  Evaluation,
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
  metrics: "metrics.jsonl",
  warnings: "warnings.jsonl",
  evaluations: "evaluations.jsonl",
  evaluatedRows: "evaluations",
  probes: "probes.jsonl",
  tensorboard: "tensorboard",
  rollouts: "rollouts",
  checkpoints: "checkpoints",
  adapter: "adapter",
  model: "model",
  lock: lockName,
} as const;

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

  /** Undefined until the run has finished. */
  summary(): RunSummary | undefined {
    const file = this.path("summary");
    return existsSync(file) ? (readJson(file) as RunSummary) : undefined;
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
