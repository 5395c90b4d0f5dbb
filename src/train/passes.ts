// An update's forward and backward passes, at a size that fits. The gradient does not depend on how the batch is
// cut, so running out of memory only costs time: the update starts over with smaller passes.

import { isOutOfMemory, messageOf, RunError } from "../base/errors.js";
import type { Reporter } from "../base/progress.js";
import type { Model } from "../engine/model.js";
import type { PassPlan } from "../model/memory.js";
import { microBatches, type Sequence } from "../model/packing.js";
import { addMetrics } from "../objective/records.js";
import type { Metrics } from "../objective/types.js";

interface Work<Item> {
  /** Those that gather gradients. */
  models: Model[];
  items: readonly Item[];
  sequencesOf(item: Item): readonly Sequence[];
  signal: AbortSignal | undefined;
  /** Takes one micro-batch forward and back, and returns each item's share of the loss. */
  backpropagate(
    batch: Item[],
    recording: { grad: true; recompute: boolean },
  ): Promise<{ loss: number; metrics: Metrics }[]>;
}

export class Passes {
  #plan: PassPlan;
  readonly #reporter: Reporter;

  constructor(plan: PassPlan, reporter: Reporter) {
    this.#plan = plan;
    this.#reporter = reporter;
  }

  /** Adds up the gradients of all the items in the models, and returns the sums of their losses and metrics. */
  async accumulate<Item>(work: Work<Item>): Promise<Metrics> {
    const { microBatchTokens, activationCheckpointing } = this.#plan;
    const totals: Metrics = { loss: 0 };
    for (const batch of microBatches(work.items, work.sequencesOf, microBatchTokens)) {
      work.signal?.throwIfAborted();
      try {
        const shares = await work.backpropagate(batch, { grad: true, recompute: activationCheckpointing });
        for (const { loss, metrics } of shares) addMetrics(totals, { ...metrics, loss });
      } catch (error) {
        if (!isOutOfMemory(error)) throw error;
        for (const model of work.models) await model.clearGradients();
        this.#shrink(batch.length > 1, error);
        return this.accumulate(work);
      }
    }
    return totals;
  }

  #shrink(canSplit: boolean, cause: unknown): void {
    const { microBatchTokens, activationCheckpointing } = this.#plan;
    if (!canSplit && activationCheckpointing) {
      throw new RunError(
        `one example does not fit in memory, even with activation checkpointing (${messageOf(cause)}). ` +
          "Lower maxTokens, shorten the longest rows, or set baseWeights: nf4.",
        { cause },
      );
    }
    const change = canSplit
      ? { microBatchTokens: Math.floor(microBatchTokens / 2) }
      : { activationCheckpointing: true };
    this.#plan = { ...this.#plan, ...change };
    this.#reporter.onWarning?.(
      `memory ran out, so the run goes on with ${Object.entries(change).flat().join(": ")}`,
    );
  }
}
