// Looks at a run after each step, and says once what is going wrong.

import { RunError } from "../../base/errors.js";
import { count } from "../../stats/figures.js";
import type { StepMetrics } from "../../store/run-records.js";
import { isSkipped } from "../../store/run-totals.js";
import { describeFaults, failuresOf } from "../../verify/faults.js";
import type { Evaluator } from "../evaluator.js";
import type { LoopParts } from "../method.js";
import { detectors, symptomsOfCollapse } from "./detectors.js";
import type { Evidence } from "./evidence.js";
import { habitWarnings } from "./habits.js";
import { explainSilence, isSilent } from "./no-signal.js";

/** Steps in a row without a finite gradient, after which the run stops. */
const mostSkips = 5;
const nonFiniteAdvice = "Look for a huge reward or loss, or lower learningRate.";

export const stopKind = "stopped-without-signal";

/** True at steps 10, 20 … 100, 200 …. Checks that read the whole history run only then, to bound their cost. */
function isRound(step: number): boolean {
  return /^[1-9]0+$/.test(String(step));
}

export class Watcher {
  readonly #parts: LoopParts;
  readonly #evaluator: Evaluator;
  #history: StepMetrics[] = [];
  #warned = new Set<string>();

  constructor(parts: LoopParts, evaluator: Evaluator) {
    this.#parts = parts;
    this.#evaluator = evaluator;
  }

  get #step(): number {
    return this.#history.at(-1)?.step ?? 0;
  }

  resume(): void {
    this.#history = this.#parts.run.metrics();
    this.#warned = new Set(this.#parts.run.warnings().map(({ kind }) => kind));
  }

  /** Warns of what is known at the start, and of a reward's first faults as they come. Returns a function that stops. */
  start(): () => void {
    for (const { set, message } of this.#evaluator.overlaps()) this.#warn(`overlap:${set}`, message);
    // A step or an evaluation whose rewards time out can take hours to end.
    const timer = setInterval(() => this.#warnOfFaults("timeouts"), 250).unref();
    return () => clearInterval(timer);
  }

  #warnOfFaults(only?: "timeouts"): void {
    for (const faults of this.#parts.context.scorer?.faults ?? []) {
      if ((only ? faults[only] : failuresOf(faults)) > 0)
        this.#warn(`faults:${faults.term}`, describeFaults(faults));
    }
  }

  record(metrics: StepMetrics): void {
    this.#history.push(metrics);
    const skipped =
      this.#history.length - 1 - this.#history.findLastIndex((line) => Number.isFinite(line.grad_norm));

    if (skipped >= mostSkips)
      throw new RunError(`the gradient was not finite for ${skipped} steps in a row. ${nonFiniteAdvice}`);
    if (skipped > 0)
      this.#warn(
        "non-finite",
        `step ${metrics.step}'s gradient was not finite, so it was not applied. ${nonFiniteAdvice}`,
      );
  }

  /** Asking twice at one step changes nothing. */
  check({ final }: { final: boolean }): void {
    const { method, context } = this.#parts;
    context.scorer?.check({ final });
    this.#warnOfFaults();
    if (final && this.#history.length > 0 && this.#history.every(isSkipped))
      throw new RunError(
        `no update was applied in ${count(this.#history.length, "step")}, since no gradient was finite. ${nonFiniteAdvice}`,
      );
    const evidence = this.#evidence();
    for (const [kind, detect] of Object.entries(detectors)) {
      const isExplained = this.#warned.has("collapse") && symptomsOfCollapse.includes(kind);
      const message = this.#warned.has(kind) || isExplained ? undefined : detect(evidence);
      if (message) this.#warn(kind, message);
    }
    if (!final && !isRound(this.#step)) return;
    for (const { kind, message } of method.diagnose?.(this.#history).warnings ?? [])
      this.#warn(kind, message);
  }

  /** After `check`, since a collapse or guessing that it has warned of explains the habits that come with it. */
  async checkHabits({ final }: { final: boolean }): Promise<void> {
    if (this.#warned.has("collapse")) return;
    const step = this.#step;
    const warnings = await habitWarnings(this.#parts, step, {
      heldOut: this.#evaluator.answersAt(step),
      inSamples: final || isRound(step),
      isNew: (kind) =>
        !this.#warned.has(kind) && !(kind === "habit:most-common-answer" && this.#warned.has("guessing")),
    });
    for (const { kind, message } of warnings) this.#warn(kind, message);
  }

  diagnosis(): string[] {
    return this.#parts.method.diagnose?.(this.#history).sentences ?? [];
  }

  /** The run has had its chance to find a signal. It is stopped only once, so resuming it overrules this. */
  get isHopeless(): boolean {
    const limit = this.#parts.context.settings.stopWithoutSignal;
    return limit > 0 && this.#step >= limit && !this.#warned.has(stopKind) && isSilent(this.#history);
  }

  giveUp(): never {
    const message =
      `stopped after ${this.#step} steps with no signal at all. ${explainSilence(this.#evidence())} ` +
      "The run is saved, and --resume goes on regardless; stopWithoutSignal: 0 never stops.";
    this.#parts.run.logWarning({ step: this.#step, kind: stopKind, message });
    throw new RunError(message);
  }

  #evidence(): Evidence {
    const { run, context } = this.#parts;
    return {
      settings: context.settings,
      terms: context.scorer?.terms ?? [],
      history: this.#history,
      rollouts: () => run.rollouts(this.#step),
      ...this.#evaluator.evidence(this.#step),
    };
  }

  /** Once for each kind, in the terminal and in the run. */
  #warn(kind: string, message: string): void {
    if (this.#warned.has(kind)) return;
    this.#warned.add(kind);
    this.#parts.run.logWarning({ step: this.#step, kind, message });
    this.#parts.context.reporter.onWarning?.(message);
  }
}
