// The life of a run, whatever the method: step, log, evaluate, checkpoint; and going on after a stop.

import { sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Row } from "../data/types.js";
import type { Progress } from "../store/checkpoints.js";
import type { RunSummary, StepMetrics } from "../store/run-records.js";
import { runTotals } from "../store/run-totals.js";
import type { Provenance } from "./evaluator.js";
import { Evaluator } from "./evaluator.js";
import type { LoopParts } from "./method.js";
import { updateAt } from "./schedule.js";
import { reportHabits } from "./warnings/habits.js";
import { Watcher } from "./warnings/watcher.js";

export class Loop {
  readonly #parts: LoopParts;
  readonly #evaluator: Evaluator;
  readonly #watcher: Watcher;
  #progress: Progress = { step: 0, state: undefined };
  #savedStep = 0;
  /** The optimiser steps of all whole steps. With more, the weights have moved past those of the last one. */
  #wholeUpdates = 0;

  constructor(parts: LoopParts, provenance: Provenance) {
    const { curriculum, algorithm } = parts.context.settings;
    if (curriculum && algorithm.kind === "offline")
      throw new InputError(
        `curriculum: ${algorithm.use} samples nothing, so it has no frontier. Turn it off.`,
      );
    this.#parts = parts;
    this.#evaluator = new Evaluator(parts, provenance);
    this.#watcher = new Watcher(parts, this.#evaluator);
  }

  get step(): number {
    return this.#progress.step;
  }

  get testSets(): Record<string, Row[]> {
    return this.#evaluator.testSets;
  }

  get validationRows(): Row[] {
    return this.#evaluator.validationRows;
  }

  async resume(earlier: { samePrecision: boolean }): Promise<void> {
    const { run, method, context } = this.#parts;
    await this.#evaluator.checkStart(earlier);
    const restored = await run.resume(method.models, (message) => context.reporter.onWarning?.(message));
    if (restored) this.#progress = { step: restored.step, state: restored.state };
    if (this.step > context.settings.steps) {
      throw new InputError(`steps: ${run.folder} has already taken ${this.step}. Ask for that many or more.`);
    }
    this.#savedStep = this.step;
    await this.#evaluator.resume(this.step);
    this.#watcher.resume();
  }

  /** Trains to the last step and returns the summary, or undefined if aborted. After an abort or a failure, the last whole step is saved. */
  async train(): Promise<RunSummary | undefined> {
    const { settings, reporter } = this.#parts.context;
    const due = (every: number): boolean =>
      [0, settings.steps].includes(this.step) || this.step % every === 0;
    const stopWatching = this.#watcher.start();
    try {
      for (;;) {
        if (due(settings.checkpointEvery)) await this.#checkpoint();
        if (due(settings.evalEvery)) await this.#evaluator.evaluate(this.step);
        const { best } = this.#evaluator;
        if (best?.step === this.step) await this.#keepBest();
        const final = this.step === settings.steps || best?.patienceSpent === true;
        this.#watcher.check({ final });
        await this.#watcher.checkHabits({ final });
        if (final) return await this.#finish();
        if (this.#watcher.isHopeless) this.#watcher.giveUp();
        reporter.signal?.throwIfAborted();
        await this.#takeStep();
      }
    } catch (error) {
      if (reporter.signal?.aborted && error === reporter.signal.reason) {
        await this.#checkpoint();
        return undefined;
      }
      // The failure may be what stops the saving too, and it is the one to report.
      if (this.#updates === this.#wholeUpdates) await this.#checkpoint().catch(() => {});
      throw error;
    } finally {
      stopWatching();
    }
  }

  get #updates(): number {
    return sum(Object.values(this.#parts.method.models).map(({ updates }) => updates));
  }

  async #takeStep(): Promise<void> {
    const { run, method, context, onStep } = this.#parts;
    const step = this.step + 1;
    const started = performance.now();

    const result = await method.step(step, this.#progress.state);
    const metrics: StepMetrics = {
      step,
      ...result.metrics,
      skipped_update: Number(!Number.isFinite(result.metrics.grad_norm)),
      learning_rate: updateAt(step, context.settings).learningRate,
      step_time: (performance.now() - started) / 1000,
    };
    run.logStep(metrics, result.rollouts);
    this.#progress = { step, state: result.state };
    this.#wholeUpdates = this.#updates;
    this.#watcher.record(metrics);
    await onStep?.({ ...metrics }, { steps: context.settings.steps });
  }

  async #checkpoint(): Promise<void> {
    if (this.#savedStep === this.step) return;
    await this.#parts.run.checkpoint(this.#progress, this.#parts.method.models);
    this.#savedStep = this.step;
    if (!this.#evaluator.best) await this.#saveWeights();
  }

  /** The checkpoint comes first, so that a resumed run never starts from before the weights that it keeps. */
  async #keepBest(): Promise<void> {
    await this.#checkpoint();
    await this.#saveWeights();
  }

  #saveWeights(): Promise<void> {
    const { run, method, context } = this.#parts;
    return run.saveWeights(context.settings.lora ? "adapter" : "model", (folder) =>
      method.models.policy.saveWeights(folder),
    );
  }

  async #finish(): Promise<RunSummary> {
    const { run, context } = this.#parts;
    await this.#checkpoint();
    // A kill may have come between the last checkpoint and its weights.
    if (!this.#evaluator.best) await this.#saveWeights();
    const kept = this.#evaluator.best?.step ?? this.step;
    const habits = await reportHabits(this.#parts, kept, this.#evaluator.answersAt(kept));
    const summary = {
      steps: this.step,
      algorithm: context.settings.algorithm.use,
      ...this.#evaluator.summarise(this.step),
      ...(habits && { habits }),
      diagnosis: this.#watcher.diagnosis(),
      ...runTotals(run),
    };
    run.finish(summary);
    return summary;
  }
}
