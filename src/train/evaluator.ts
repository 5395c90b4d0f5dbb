// A run's measurements apart from its steps: the held-out sets and the forgetting probe, and the best so far.

import { existsSync } from "node:fs";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { mapValues } from "../base/objects.js";
import { optionsOf, probeSchema } from "../config/watching.js";
import type { ProblemRules } from "../data/problem.js";
import { tagRows } from "../data/problem.js";
import type { SplitOptions } from "../data/split.js";
import type { Row } from "../data/types.js";
import { describeOverlap } from "../evaluate/lineage.js";
import { compareText, measureText, readText } from "../evaluate/perplexity.js";
import type { ProblemTag } from "../stats/problems.js";
import type { BestCheckpoint, EvaluatedRow, Evaluation, Probe, RunSummary } from "../store/run-records.js";
import type { Scorer } from "../verify/scorer.js";
import { type EarlyStopping, planEarlyStopping } from "./early-stopping.js";
import { compareRows, evaluateRows, meansOf, pickSamples } from "./evaluated-rows.js";
import { countFaults } from "./fault-counts.js";
import type { LoopParts } from "./method.js";
import { canRegrade, gradesDiffer, regrade } from "./regrade.js";
import type { Evidence } from "./warnings/evidence.js";
import type { HeldOutAnswers } from "./warnings/habits.js";
import { heldOutChanges, type Slice, sliceSets } from "./warnings/held-out-changes.js";

/** What decides whether a held-out row is a fair test. */
export interface Provenance extends SplitOptions {
  rules: ProblemRules;
  /** The marks of all that the run and its ancestors train on. */
  trained: ReadonlySet<string>;
}

export const staleReason =
  "The rewards changed while the run was paused, and this step's answers could not be graded again. Run rlvr eval on it.";

export class Evaluator {
  readonly #tags: Record<string, ProblemTag[]>;
  readonly #provenance: Provenance;
  /** By set: the starting model's answers as they are graded now, where that is not as they were stored. */
  readonly #changedStart = new Map<string, EvaluatedRow[]>();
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

  constructor(parts: LoopParts, provenance: Provenance) {
    const { evalSets, method, context } = parts;
    this.#parts = parts;
    this.#stopping = planEarlyStopping(evalSets, method, context, provenance);
    this.#provenance = provenance;
    this.#sets = this.#stopping?.sets ?? evalSets;
    this.#tags = mapValues(this.#sets, (rows) => tagRows(rows, provenance.rules, provenance.trained));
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

  /** The sets that may prove a gain. */
  get testSets(): Record<string, Row[]> {
    return Object.fromEntries(Object.entries(this.#sets).filter(([set]) => this.#tests.includes(set)));
  }

  /** The rows that early stopping chooses the weights on. */
  get validationRows(): Row[] {
    return this.#sets[this.#stopping?.validation ?? ""] ?? [];
  }

  /** A warning for each test set that has problems which are trained on. */
  overlaps(): { set: string; message: string }[] {
    return this.#tests.flatMap((set) => {
      const message = describeOverlap(set, this.#tags[set] ?? []);
      const cause = this.#provenance.firstReleaseSplit
        ? "the split of release 0.1.0, which this run keeps, leaked: "
        : "";
      return message ? [{ set, message: cause + message }] : [];
    });
  }

  /**
   * Grades the starting model's answers again. Where the stored ones won't do, it answers anew, so this must come
   * before a checkpoint is restored.
   */
  async checkStart({ samePrecision }: { samePrecision: boolean }): Promise<void> {
    const { run, method, context } = this.#parts;
    if (!context.scorer || !method.generates) return;
    for (const [set, rows] of Object.entries(this.#sets)) {
      const stored = run.evaluatedRows(0, set);
      if (stored.length !== rows.length) continue;
      const now =
        samePrecision && this.#canRegrade(stored)
          ? await regrade(stored, rows, context.scorer, context.reporter.signal)
          : await evaluateRows(rows, method, context, `Evaluating ${set} at step 0 again`);
      if (gradesDiffer(stored, now)) this.#changedStart.set(set, now);
    }
  }

  /** After the checkpoint of `step` is restored. If any answer that is checked scores differently now, all are graded again. */
  async resume(step: number): Promise<void> {
    const { run, context } = this.#parts;
    const { scorer, reporter } = context;
    this.#evaluations = run.evaluations();
    this.#probes = run.probes();
    if (!scorer || (this.#changedStart.size === 0 && !(await this.#keptGradesDiffer(scorer)))) return;
    reporter.onWarning?.(
      "the stored held-out answers score differently now, as after a change to a reward, so they are graded again",
    );
    const again: { evaluation: Evaluation; rows: EvaluatedRow[] }[] = [];
    for (const earlier of this.#evaluations) {
      const { set } = earlier;
      const stored = run.evaluatedRows(earlier.step, set);
      const graded =
        earlier.step === 0
          ? (this.#changedStart.get(set) ?? stored)
          : this.#canRegrade(stored) &&
            (await regrade(stored, this.#sets[set] ?? [], scorer, reporter.signal));
      // The restored weights can simply be measured again.
      if (!graded && earlier.step === step) continue;
      const rows = this.#tagged(set, graded || stored);
      again.push({ evaluation: { ...earlier, ...meansOf(rows), ...(!graded && { stale: true }) }, rows });
    }
    run.replaceEvaluations(again);
    this.#evaluations = again.map(({ evaluation }) => evaluation);
  }

  /** A mended reward may change only the grades of a trick that the model learned, and the start never used. */
  async #keptGradesDiffer(scorer: Scorer): Promise<boolean> {
    const { run, context } = this.#parts;
    const kept = this.best?.step ?? this.#evaluations.at(-1)?.step;
    for (const { step, set } of this.#evaluations.filter(({ step }) => step > 0 && step === kept)) {
      const [stored, rows = []] = [run.evaluatedRows(step, set), this.#sets[set]];
      if (stored.length !== rows.length || !this.#canRegrade(stored)) continue;
      if (gradesDiffer(stored, await regrade(stored, rows, scorer, context.reporter.signal))) return true;
    }
    return false;
  }

  #canRegrade(stored: readonly EvaluatedRow[]): boolean {
    return !this.#provenance.rules.interactive && canRegrade(stored);
  }

  #tagged(set: string, rows: readonly EvaluatedRow[]): EvaluatedRow[] {
    return rows.map((row, place) => ({ ...row, ...this.#tags[set]?.[place] }));
  }

  /** Measures what has not yet been measured at this step. */
  async evaluate(step: number): Promise<void> {
    const { run, method, context, onEvaluation } = this.#parts;
    await this.#probeText(step);
    for (const [set, problems] of Object.entries(this.#sets)) {
      if (this.#evaluations.some((done) => done.step === step && done.set === set)) continue;
      const faultsSince = countFaults(context.scorer);
      const rows = this.#tagged(
        set,
        await evaluateRows(problems, method, context, `Evaluating ${set} at step ${step}`),
      );
      const evaluation = { step, set, rows: rows.length, ...meansOf(rows), faults: faultsSince() };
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

  /** The first test set's answers at `step`, beside those before training. Undefined unless both were stored. */
  answersAt(step: number): HeldOutAnswers | undefined {
    const [set] = this.#tests;
    const isFresh = (when: number): boolean =>
      this.#evaluations.some((done) => done.step === when && done.set === set && !done.stale);
    if (set === undefined || !isFresh(0) || !isFresh(step)) return undefined;
    const [before = [], after = []] = [0, step].map((when) =>
      this.#parts.run.evaluatedRows(when, set).map(({ completion = "", truncated, correct, episode }) => ({
        text: completion,
        truncated,
        correct,
        episode,
      })),
    );
    const pairs = (this.#sets[set] ?? []).map((row, place) => ({
      ...at(this.#tags[set] ?? [], place),
      row,
      before: at(before, place),
      after: at(after, place),
    }));
    return { set, pairs };
  }

  /** Of the weights that the run keeps: the best, or else those of the last step. */
  summarise(lastStep: number): Pick<RunSummary, "comparisons" | "samples" | "best" | "perplexity"> {
    const { best } = this;
    const { run } = this.#parts;
    const step = best?.step ?? lastStep;
    const sets = this.#tests.map(
      (set) => [set, run.evaluatedRows(0, set), this.#tagged(set, run.evaluatedRows(step, set))] as const,
    );
    const isStale = (set: string): boolean =>
      this.#evaluations.some((done) => done.step === step && done.set === set && done.stale);
    const [first, kept] = [0, step].map((when) => this.#probes.find((probe) => probe.step === when));
    const loss = first && kept && compareText(first.passages, kept.passages);
    return {
      comparisons: sets.flatMap(([set, before, after]) =>
        compareRows(set, before, after, isStale(set) ? staleReason : undefined),
      ),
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
