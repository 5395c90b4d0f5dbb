// What a dry run reports. `rlvr train --dry-run --json` prints it as it is.
import type { SourceSummary } from "../../data/reading.js";
import type { Prompt } from "../../data/types.js";
import type { Attempt, Readiness } from "./readiness.js";

/** A row as the model reads it, control tokens included. */
export interface ShownRow {
  /** Such as `problems.jsonl:12`. */
  place?: string;
  /** One for each sequence: two for a preference pair. Under RL it is the prompt, and what follows is trained. */
  sequences: { tokens: number; spans: { text: string; trained: boolean }[] }[];
}

export interface ShownCompletion extends Attempt {
  prompt: Prompt;
  expected?: unknown;
}

/** What to expect of the whole run, from the trial's steps. */
export interface Cost {
  steps: number;
  stepSeconds: number;
  /** Of all the steps, and of the evaluations that sample. */
  totalSeconds: number;
  /** False if no group gave an advantage, so that the trial made no training pass. A run that learns costs more. */
  trainingPassRan: boolean;
  /** The most that this process has held. On a GPU, the device's own memory is not in it. */
  peakBytes: number;
  device: string;
  microBatchTokens: number;
  activationCheckpointing: boolean;
}

export interface RunTrial {
  model: string;
  algorithm: string;
  /** Whether the method samples what it trains on. */
  online: boolean;
  sources: SourceSummary[];
  /** `leftOut` were read, but are neither trained on nor held out, since they repeat held-out problems or exceed `evalSize`. */
  rows: { train: number; heldOut: Record<string, number>; skipped: number; leftOut: number };
  shown: ShownRow[];
  completions: ShownCompletion[];
  cost: Cost;
  verdict: Readiness;
  warnings: string[];
}

export interface StageTrial {
  name: string;
  method: string;
  /** Absent if only the stage's config could be checked. */
  trial?: RunTrial;
  /** Earlier stages that it needs. With a `trial`, the model that they start from stood in for theirs. */
  waitsFor: string[];
}

export type DryRunReport = RunTrial | { stages: StageTrial[]; warnings: string[] };
