// What the run's loop needs from a way of training, and what it gives one.

import type { OnClose } from "../base/clean-up.js";
import type { Reporter } from "../base/progress.js";
import type { Settings } from "../config/train.js";
import type { Row } from "../data/types.js";
import type { Model, ModelOptions } from "../engine/model.js";
import type { Ranks } from "../engine/ranks.js";
import type { PassPlan } from "../model/memory.js";
import { addMetrics } from "../objective/records.js";
import type { Metrics } from "../objective/types.js";
import type { Episodes } from "../rollout/episodes/episodes.js";
import type { EvaluatedRow, Evaluation, RolloutRecord, StepMetrics } from "../store/run-records.js";
import type { RunWriter } from "../store/run-writer.js";
import type { TextFormat } from "../text/prompt.js";
import type { Scorer } from "../verify/scorer.js";
import type { Passes } from "./passes.js";

export interface StepResult {
  metrics: Metrics;
  rollouts: RolloutRecord[];
  /** What the next step starts from, as JSON. Checkpoints keep it. */
  state: unknown;
}

export interface Method {
  /** The models that it trains, under the names that checkpoints use. */
  models: { policy: Model } & Record<string, Model>;
  /** It writes completions, so held-out accuracy means something. */
  generates: boolean;
  /**
   * `state` is the last step's, or undefined at first. An abort takes effect only while the weights are still
   * those of the step before.
   */
  step(step: number, state: unknown): Promise<StepResult>;
  /** The method's own measures of held-out rows. */
  measure?(rows: readonly Row[]): Promise<Pick<EvaluatedRow, "loss" | "agreement">[]>;
  /** What the steps so far show about the rewards. */
  diagnose?(history: readonly StepMetrics[]): {
    sentences: string[];
    warnings: { kind: string; message: string }[];
  };
}

export interface MethodContext {
  settings: Settings & PassPlan;
  /** Every rank sets the same method up, and takes each step together. */
  ranks: Ranks;
  passes: Passes;
  rows: readonly Row[];
  /** The endless order in which to take `rows`: a place in it gives a row's number. */
  rowAt(position: number): number;
  textFormat: TextFormat;
  scorer: Scorer | undefined;
  /** Under `tools`, `environment` or `agent`. */
  episodes?: Episodes | undefined;
  reporter: Reporter;
  /** Opens the run's starting model, or other `files`. The run closes it. */
  open(options: { trained: boolean } & Partial<Pick<ModelOptions, "scalarHead" | "files">>): Promise<Model>;
  onClose: OnClose;
}

/** Checks what it can without a model, and returns the rest of the set-up. */
export type MethodSetUp = (context: MethodContext) => Promise<Method>;

export async function sumMetrics(ranks: Ranks, own: Metrics): Promise<Metrics> {
  const totals: Metrics = {};
  for (const parts of await ranks.gather(own)) addMetrics(totals, parts);
  return totals;
}

export interface LoopEvents {
  /** After each step, with its line of metrics.jsonl and the number of steps in all. */
  onStep?: (metrics: StepMetrics, run: { steps: number }) => void | Promise<void>;
  onEvaluation?: (evaluation: Evaluation) => void | Promise<void>;
}

export interface LoopParts extends LoopEvents {
  run: RunWriter;
  method: Method;
  context: MethodContext;
  evalSets: Record<string, Row[]>;
}
