// What a run stores. Every later release must read these, so a change needs a new format and a migration.

import type { EpisodeLog } from "../data/episode.js";
import type { Prompt, Row } from "../data/types.js";
import type { BaseModel } from "../model/adapter-config.js";
import type { Metrics } from "../objective/types.js";
import type { HabitReport } from "../stats/habits.js";
import type { Estimate } from "../stats/intervals.js";
import type { ProblemComparison, ProblemTag } from "../stats/problems.js";
import type { StepScore, Verdict } from "../verify/types.js";

/** run.json */
export interface RunManifest {
  format: number;
  createdAt: string;
  /** Fully resolved, and itself a valid config. Functions and rows given in code are only named. */
  config: Record<string, unknown>;
  /** The base weights, with their commit if they came from the hub. */
  model: BaseModel;
  dataHash: string;
  /** If it trained with tools: the syntax of their calls, or `prompted` where our own prompt declared them. */
  toolFormat?: string;
  versions: { "rlvr-ts": string; node: string; libtorch: string };
  device: string;
  threads: number;
  precision: string;
  kernels: string;
  /** What the run chose where the config left it open. */
  chosen?: { samplerPrecision: "full" | "int8"; microBatchTokens: number; activationCheckpointing: boolean };
  /** The most memory that it expected to need with those choices. */
  estimatedBytes?: number;
  /** A hash of the kind of machine that `chosen` was picked for. */
  machine?: string;
  /** Of the starting weights, where they are files on this machine. */
  modelHash?: string;
  /** Release 0.1.0 began it, and it keeps that release's split. */
  firstReleaseSplit?: boolean;
}

/** A line of metrics.jsonl. */
export type StepMetrics = Metrics & { step: number };

export interface StoredVerdict extends Omit<Verdict, "steps"> {
  /** Spans of the completion's text, and of its tokens. */
  steps?: (StepScore & { tokenStart: number; tokenEnd: number })[];
}

/** A line of a step's file in rollouts/. */
export interface RolloutRecord {
  step: number;
  /** Numbers the step's groups, from 0. */
  group: number;
  /** The problem's place in the training rows, from 0. */
  row: number;
  prompt: Prompt;
  /** The row's `answer`. */
  expected?: unknown;
  completion: string;
  tokens: number;
  truncated: boolean;
  answer?: string;
  correct: boolean | null;
  reward: number | null;
  /** By term name. */
  terms: Record<string, StoredVerdict>;
  /** The mean over its tokens. Null if dynamic sampling dropped the group. */
  advantage: number | null;
  /** Where tokens differ in advantage: spans of the text, each with its own. */
  credit?: { start: number; end: number; advantage: number }[];
  /** Under `tools`, `environment` or `agent`. `completion` is then the last reply. */
  episode?: EpisodeLog;
}

/** One held-out row at one step. It has what the method measures. */
export interface EvaluatedRow extends Partial<ProblemTag> {
  prompt: Prompt;
  expected?: unknown;
  /** What an offline method would train towards: the row's completion, or its chosen one. */
  target?: Prompt;
  /** The greedy completion. */
  completion?: string;
  /** So that a changed reward can grade it again. */
  tokenIds?: number[];
  tokens?: number;
  truncated?: boolean;
  answer?: string;
  reason?: string;
  correct?: boolean | null;
  reward?: number | null;
  episode?: EpisodeLog;
  /** An offline method's own loss. */
  loss?: number;
  /** How far the model agrees with the row's preference or labels, from 0 to 1. */
  agreement?: number;
}

/** A line of evaluations.jsonl: the means over one held-out set at one step. Step 0 is before training. */
export interface Evaluation {
  step: number;
  set: string;
  rows: number;
  /** The means are over these, and each is the mean of its rows. Absent in format 1. */
  problems?: number;
  metrics: Metrics;
  /** The rewards' calls and failures, under the names that a step gives them. */
  faults?: Metrics;
  /** The rewards have changed since, and its answers could not be graded again. */
  stale?: boolean;
}

/** Means over a stretch of text. `confidence` is the likeliest token's probability, and `hits` how often it came. */
export interface PassageMeasure {
  tokens: number;
  /** In nats per token. */
  loss: number;
  confidence: number;
  hits: number;
  brier: number;
}

export interface TextMeasure extends PassageMeasure {
  perplexity: number;
  ece: number;
  /** These, unlike tokens, are nearly independent, so intervals rest on them. */
  passages: PassageMeasure[];
}

/** A line of probes.jsonl: the forgetting probe at one step. */
export type Probe = TextMeasure & { step: number };

/** The checkpoint that early stopping keeps, and its score on the validation set that chose it. */
export interface BestCheckpoint {
  step: number;
  set: string;
  rows: number;
  measure: string;
  value: number;
  /** So many later evaluations did no better that the run stops. */
  patienceSpent: boolean;
}

/** A line of warnings.jsonl. Each `kind` is raised once in a run. */
export interface RunWarning {
  step: number;
  kind: string;
  message: string;
}

export interface Comparison extends ProblemComparison {
  set: string;
  measure: "accuracy" | "loss" | "agreement";
  /** Of a change in accuracy: the part from problems on which one side gave no readable answer. */
  format?: Estimate;
}

export interface SampleChange {
  prompt: Prompt;
  expected?: unknown;
  before: { completion: string; correct: boolean };
  after: { completion: string; correct: boolean };
}

/** summary.json, written when the run finishes. */
export interface RunSummary {
  steps: number;
  /** The preset's name. */
  algorithm?: string;
  /** With early stopping, the run's weights are this step's, and so are `comparisons` and `samples`. */
  best?: BestCheckpoint;
  /** On the forgetting probe's text. */
  perplexity?: { before: number; after: number; ratio: Estimate };
  /** Held-out rows before and after training, paired. A validation set is never among them. */
  comparisons: Comparison[];
  samples: SampleChange[];
  /** What the kept weights do much more or less often than the starting ones. */
  habits?: HabitReport;
  /** What the reward terms did to the advantages, in sentences. */
  diagnosis: string[];
  /** For each reward, its calls in all training steps and how many of them failed. */
  rewardCalls?: { term: string; calls: number; nulls: number; throws: number; timeouts: number }[];
  /** Steps with an update that was not applied, because its gradient was not finite. */
  skippedUpdates?: number;
  warnings: RunWarning[];
}

/** ending.json: how a run, a pipeline or a study's cell last ended. */
export interface Ending {
  /** `killed` is never stored: it is what no ending and no living process come to. */
  how: "finished" | "stopped" | "failed" | "killed";
  reason: string;
}

/** A line of held-out.jsonl. The validation rows of early stopping are not among them. */
export interface HeldOutRecord {
  set: string;
  row: Row;
}
