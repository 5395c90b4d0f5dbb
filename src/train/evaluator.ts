// A run's measurements apart from its steps: the held-out sets and the forgetting probe, and the best so far.
import { existsSync } from "node:fs";
import { InputError } from "../base/errors.js";
import { optionsOf, probeSchema } from "../config/watching.js";
import type { Row } from "../data/types.js";
import { compareText, measureText, readText } from "../evaluate/perplexity.js";
import type { BestCheckpoint, Evaluation, Probe, RunSummary } from "../store/run-records.js";
import { type EarlyStopping, planEarlyStopping } from "./early-stopping.js";
import { compareRows, evaluateRows, meansOf, pickSamples } from "./evaluated-rows.js";
import type { LoopParts } from "./method.js";
import type { Evidence } from "./warnings/evidence.js";
import { heldOutChanges, type Slice, sliceSets } from "./warnings/held-out-changes.js";

export class Evaluator {
  readonly #parts: LoopParts;
  readonly #stopping: EarlyStopping | undefined;
  readonly #sets: Record<string, Row[]>;
  /** The sets that may prove a gain. */
  readonly #tests: string[];
  readonly #slices: Slice[];
  readonly #probe: { file?: string } | undefined;
  #text?: readonly string[];
  #evaluations: Evaluation[] = [];
  #probes: Probe[] = [];

  constructor(parts: LoopParts) {
    const { evalSets, method, context } = parts;
    this.#parts = parts;
    this.#stopping = planEarlyStopping(evalSets, method, context);
    this.#sets = this.#stopping?.sets ?? evalSets;
    const tests = Object.entries(this.#sets).filter(([set]) => set !== this.#stopping?.validation);
    this.#tests = tests.map(([set]) => set);
    this.#slices = sliceSets(Object.fromEntries(tests), context);
    this.#probe = optionsOf(probeSchema, context.settings.forgettingProbe);
    if (this.#probe && !method.generates)
      throw new InputError(
        "forgettingProbe: this method trains a scorer, which writes no text. Turn it off.",
      );
    if (this.#probe?.file && !existsSync(this.#probe.file))
      throw new InputError(`forgettingProbe.file: ${this.#probe.file}: no such file`);
  }

  /** Undefined without early stopping. */
  get best(): BestCheckpoint | undefined {
    return this.#stopping?.best(this.#evaluations);
  }

  resume(): void {
    this.#evaluations = this.#parts.run.evaluations();
    this.#probes = this.#parts.run.probes();
  }

  /** Measures what has not yet been measured at this step. */
  async evaluate(step: number): Promise<void> {
    const { run, method, context, onEvaluation } = this.#parts;
    await this.#probeText(step);
    for (const [set, problems] of Object.entries(this.#sets)) {
      if (this.#evaluations.some((done) => done.step === step && done.set === set)) continue;
      const rows = await evaluateRows(problems, method, context, `Evaluating ${set} at step ${step}`);
      const evaluation = { step, set, rows: rows.length, metrics: meansOf(rows) };
      run.logEvaluation(evaluation, rows);
      this.#evaluations.push(evaluation);
      await onEvaluation?.(evaluation);
    }
  }

  evidence(step: number): Pick<Evidence, "heldOut" | "probes"> {
    return {
      heldOut: heldOutChanges(this.#slices, this.#evaluations, step, this.#parts.run),
      probes: this.#probes.at(-1)?.step === step ? this.#probes : [],
    };
  }

  /** Of the weights that the run keeps: the best, or else those of the last step. */
  summarise(lastStep: number): Pick<RunSummary, "comparisons" | "samples" | "best" | "perplexity"> {
    const { best } = this;
    const { run } = this.#parts;
    const step = best?.step ?? lastStep;
    const sets = this.#tests.map(
      (set) => [set, run.evaluatedRows(0, set), run.evaluatedRows(step, set)] as const,
    );
    const [first, kept] = [0, step].map((when) => this.#probes.find((probe) => probe.step === when));
    const loss = first && kept && compareText(first.passages, kept.passages);
    return {
      comparisons: sets.flatMap((set) => compareRows(...set)),
      samples: sets.slice(0, 1).flatMap(([, before, after]) => pickSamples(before, after)),
      ...(best && { best }),
      ...(loss && {
        perplexity: {
          before: Math.exp(loss.before),
          after: Math.exp(loss.after),
          ratio: { value: Math.exp(loss.value), low: Math.exp(loss.low), high: Math.exp(loss.high) },
        },
      }),
    };
  }

  async #probeText(step: number): Promise<void> {
    if (!this.#probe || this.#probes.at(-1)?.step === step) return;
    const { run, method, context } = this.#parts;
    const { textFormat, reporter } = context;
    this.#text ??= await readText(this.#probe.file);
    const measure = await measureText({
      model: method.models.policy,
      textFormat,
      text: this.#text,
      signal: reporter.signal,
    });
    const probe = { step, ...measure };
    run.logProbe(probe);
    this.#probes.push(probe);
    const when = step === 0 ? "before training" : `after step ${step}`;
    reporter.onProgress?.(
      `general text (${probe.tokens} tokens) ${when}: perplexity ${probe.perplexity.toFixed(2)}`,
      {
        transient: false,
      },
    );
  }
}
