// The metrics that callbacks get, with the known names spelt out. Rewards and losses may add any others.
import type { Metrics } from "../objective/types.js";
import type { Evaluation } from "../store/run-records.js";

declare const metrics: Metrics;
/**
 * A metric that some runs lack. It has the type that any key of `Metrics` has in the user's project: `number`,
 * or `number | undefined` under `noUncheckedIndexedAccess`.
 */
type Sometimes = typeof metrics.any;

interface CompletionMetrics {
  /** The share of completions that are correct. */
  accuracy: Sometimes;
  /** The mean of the rewards' weighted sum. */
  reward: Sometimes;
  /** Tokens in a completion. */
  "completions/mean_length": Sometimes;
  /** The share of completions that `maxTokens` cut off. */
  "completions/clipped_ratio": Sometimes;
  /** Calls to the model in an episode. */
  "episodes/turns": Sometimes;
}

interface KnownStepMetrics extends CompletionMetrics {
  /** From 1. */
  step: number;
  /** In seconds. */
  step_time: number;
  learning_rate: number;
  /** 1 if the gradient was not finite, so that the update was not applied. */
  skipped_update: number;
  loss: Sometimes;
  /** Before clipping. */
  grad_norm: Sometimes;
  /** From the reference model, where the algorithm has a KL term. */
  kl: Sometimes;
  /** Of the sampler, in nats per token. */
  entropy: Sometimes;
  /** The spread of rewards within a group. */
  reward_std: Sometimes;
  /** The share of groups whose rewards are all equal, and so teach nothing. */
  frac_reward_zero_std: Sometimes;
  /** Seconds spent sampling and verifying. */
  sample_time: Sometimes;
  /** Tokens sampled in the step. */
  "completions/tokens": Sometimes;
  "episodes/tool_calls": Sometimes;
  "episodes/failed_calls": Sometimes;
  "episodes/forked": Sometimes;
}

interface KnownHeldOutMetrics extends CompletionMetrics {
  /** The share of completions with a readable answer. */
  answered: Sometimes;
  /** An offline method's own loss. */
  loss: Sometimes;
  /** How far the model agrees with the rows' preferences or labels, from 0 to 1. */
  agreement: Sometimes;
}

/** A step's line of metrics.jsonl. An offline method samples nothing, so it has no `reward` or `accuracy`. */
export type StepMetrics = KnownStepMetrics & Metrics;

/** The means over one held-out set at one step. Step 0 is before training. */
export type HeldOutEvaluation = Omit<Evaluation, "metrics"> & { metrics: KnownHeldOutMetrics & Metrics };
