// A run as the page needs it. Rollouts are read a step at a time, so a run's size does not slow its opening.

import { existsSync } from "node:fs";
import { at, groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { canonicalJson } from "../base/json.js";
import { readLastLine } from "../base/json-lines.js";
import { isHeld } from "../base/lock.js";
import { isRecord } from "../base/objects.js";
import { withoutFolders } from "../config/stored.js";
import { summariseDiagnostics } from "../objective/diagnostic-summary.js";
import type { OnlineSettings } from "../objective/presets.js";
import { termsOfRun } from "../replay/stored-rewards.js";
import { wilsonInterval } from "../stats/intervals.js";
import { isJudgedScore } from "../stats/paired.js";
import { compareProblems, countProblems, problemMeans, withoutTrainedOn } from "../stats/problems.js";
import { type layout, RunReader } from "../store/run-reader.js";
import type { Comparison, Evaluation, RunManifest, StepMetrics } from "../store/run-records.js";
import { runTotals } from "../store/run-totals.js";
import { compareRows, tagOf } from "../train/evaluated-rows.js";
import { staleReason } from "../train/evaluator.js";
import { graderOf, type RewardSpec } from "../verify/spec.js";
import { confine, stampOf } from "./confine.js";
import { lintAnswer, linterOf } from "./findings.js";
import type { Item, Linter } from "./item.js";
import type { Answer, Change, Group, HeldOut, Measured, Problem, RunView } from "./protocol.js";
import { pairRows } from "./search.js";
import { forSharing, shownState } from "./state.js";
import { withWorkings } from "./workings.js";

export function methodOf({ algorithm }: RunManifest["config"]): string {
  return String((isRecord(algorithm) ? (algorithm.use ?? algorithm.kind) : algorithm) ?? "");
}

/** The first of each kind, so that not only successes are shown. */
function pickSamples(problems: readonly Problem[]): Problem[] {
  const kinds: Change[] = ["gained", "lost", "wrong", "right"];
  const fair = problems.filter(({ after }) => !after.trainedOn);
  return kinds.flatMap((kind) => fair.find(({ change }) => change === kind) ?? []).slice(0, 3);
}

/** Counted as the headline counts them: by problem, and without those that were trained on. */
function changesByProblem(pairs: readonly Problem[]): HeldOut["changes"] {
  const all = pairs.map(({ before, after }) => ({
    ...tagOf(after),
    was: before?.correct,
    is: after.correct,
  }));
  const judged = all.filter(({ was, is }) => isJudgedScore(was) && isJudgedScore(is));
  const { rows } = withoutTrainedOn(judged);
  const before = problemMeans(rows, ({ was }) => was);
  const changes = {
    gained: 0,
    lost: 0,
    wrong: 0,
    right: 0,
    unjudged: countProblems(all) - countProblems(judged),
  };
  for (const [place, is] of problemMeans(rows, (row) => row.is).entries()) {
    const was = at(before, place);
    if (is === was) changes[is === 1 ? "right" : "wrong"]++;
    else changes[is > was ? "gained" : "lost"]++;
  }
  return changes;
}

/** Six digits are more than a chart shows, and under half the bytes. `toPrecision` is slow, so most values skip it. */
function shortened(value: number): number {
  if (Number.isInteger(value)) return value;
  const size = Math.abs(value);
  if (size < 1e-4) return Number(value.toPrecision(6));
  const scale = size < 0.01 ? 1e9 : size < 1 ? 1e7 : 1e5;
  return Math.round(value * scale) / scale;
}

function columnsOf(history: readonly StepMetrics[]): RunView["columns"] {
  const columns = new Map<string, (number | null)[]>();
  history.forEach((line, index) => {
    for (const name in line) {
      const value = line[name];
      if (name === "step" || typeof value !== "number") continue;
      const column = columns.get(name) ?? new Array<number | null>(history.length).fill(null);
      if (!columns.has(name)) columns.set(name, column);
      column[index] = shortened(value);
    }
  });
  return Object.fromEntries(columns);
}

function withInterval(evaluation: Evaluation): RunView["evaluations"][number] {
  const { accuracy, agreement } = evaluation.metrics;
  const share = accuracy ?? agreement;
  if (share === undefined) return evaluation;
  const { rows, problems = rows } = evaluation;
  const { low, high } = wilsonInterval(share * problems, problems);
  return { ...evaluation, low, high };
}

/** Partial credit can rise while no answer becomes wholly right, so then the rewards are compared too. */
function compareRewards(set: string, problems: readonly Problem[], unlike?: string): Measured[] {
  const rows = problems.map(({ before, after }) => ({
    ...tagOf(after),
    before: before?.reward,
    after: after.reward,
  }));
  const isPartial = (reward: unknown): boolean => typeof reward === "number" && reward !== 0 && reward !== 1;
  if (!rows.some(({ before, after }) => isPartial(before) || isPartial(after))) return [];
  const change = compareProblems(rows, { measure: "reward", unlike });
  return change.pairs > 0 ? [{ set, measure: "reward", ...change }] : [];
}

export class RunItem extends RunReader implements Item {
  readonly kind = "run";
  /** For the settings that resuming can't change, since a search reads thousands of steps. */
  #config?: RunManifest["config"];

  stamp(): string {
    const parts = ["manifest", "metrics", "evaluations", "probes", "warnings", "summary", "ending"] as const;
    return `${stampOf(parts.map((part) => this.path(part)))},${this.#state().state}`;
  }

  describe(): ReturnType<Item["describe"]> {
    const { config, model, createdAt } = this.manifest();
    const summary = this.summary();
    const done = summary?.steps ?? this.lastStep();
    const live = (): Comparison[] => this.#heldOut(this.evaluations()).flatMap((set) => set.comparisons);
    const comparisons = summary?.comparisons ?? live();
    return {
      ...this.#state(),
      createdAt,
      about: `${methodOf(config)} on ${forSharing(model.name)}`,
      progress: { done, all: summary ? done : Number(config.steps) },
      comparisons,
      headline: comparisons[0],
      warnings: this.warnings().length,
    };
  }

  view(): RunView {
    const manifest = this.manifest();
    const history = this.metrics();
    const evaluations = this.evaluations();
    const summary = this.summary();
    const sets = this.#heldOut(evaluations);
    const linter = this.linter();
    return {
      kind: "run",
      manifest: forSharing(manifest),
      grader: canonicalJson(
        withoutFolders({ rewards: [graderOf((manifest.config.rewards ?? []) as RewardSpec[]) ?? []].flat() }),
      ),
      steps: history.map(({ step }) => step),
      columns: columnsOf(history),
      evaluations: evaluations.map(withInterval),
      heldOut: sets.map(({ problems, unlike, ...set }) => ({
        ...set,
        comparisons: [...set.comparisons, ...compareRewards(set.set, problems, unlike)],
      })),
      samples: pickSamples(sets[0]?.problems ?? []).map(({ before, after, ...problem }) => {
        return { ...problem, before: lintAnswer(before, linter), after: lintAnswer(after, linter) };
      }),
      best: summary?.best,
      perplexity: summary?.perplexity,
      probes: this.probes().map(({ step, perplexity }) => ({ step, perplexity })),
      warnings: runTotals(this, history).warnings,
      diagnosis: this.#diagnosis(manifest, history),
      terms: this.#terms(manifest, history),
      habits: summary?.habits,
      hasRollouts: existsSync(this.path("rollouts")),
    };
  }

  lastStep(): number {
    return readLastLine<StepMetrics>(this.path("metrics"))?.step ?? 0;
  }

  answers(step: number, set: string): Answer[] {
    // The name becomes part of a path, so only the run's own are taken.
    if (this.evaluations().some((evaluation) => evaluation.set === set)) return this.evaluatedRows(step, set);
    throw new InputError(`This run has no held-out set named ${set}.`);
  }

  linter(): Linter | undefined {
    return linterOf(this.manifest().config.rewards);
  }

  groups(step: number): Group[] {
    const groups = [...groupBy(this.rollouts(step), ({ group }) => group)].map(([group, records]) => {
      const { row, prompt, expected } = at(records, 0);
      const rollouts = records.map(({ step, group, row, prompt, expected, ...rollout }) => rollout);
      return { step, group, row, prompt, expected, rollouts };
    });
    this.#config ??= this.manifest().config;
    return withWorkings(groups, this.#config.algorithm as OnlineSettings, Number(this.#config.maxTokens));
  }

  protected override path(part: keyof typeof layout, ...inside: string[]): string {
    return confine(this.folder, super.path(part, ...inside));
  }

  #state(): ReturnType<typeof shownState> {
    return shownState({
      running: isHeld(this.path("lock")),
      finished: existsSync(this.path("summary")),
      ending: this.ending(),
    });
  }

  /** Each set before training, against the weights that the run keeps: so far, those last evaluated. */
  #heldOut(
    evaluations: readonly Evaluation[],
  ): (HeldOut & { comparisons: Comparison[]; problems: Problem[]; unlike?: string })[] {
    const summary = this.summary();
    const sets = [...groupBy(evaluations, ({ set }) => set)];
    // Early stopping's own set comes last. It chooses the step, and so proves no gain.
    if (this.manifest().config.earlyStopping) sets.pop();
    return sets.flatMap(([set, own]) => {
      const step = summary?.best?.step ?? at(own, -1).step;
      if (step === 0 && !summary) return [];
      const [before, after] = [this.evaluatedRows(0, set), this.evaluatedRows(step, set)];
      const problems = pairRows(before, after);
      const unlike = own.some((done) => done.step === step && done.stale) ? staleReason : undefined;
      const stored = summary?.comparisons.filter((each) => each.set === set);
      const comparisons =
        stored ?? (before.length === after.length ? compareRows(set, before, after, unlike) : []);
      return [{ set, step, comparisons, problems, unlike, changes: changesByProblem(problems) }];
    });
  }

  #terms({ config }: RunManifest, history: readonly StepMetrics[]): RunView["terms"] {
    const [first] = history.length > 0 ? this.rollouts(at(history, -1).step) : [];
    const terms = first ? termsOfRun(config, Object.keys(first.terms)) : [];
    return terms.map(({ name, weight, outcome }) => ({ name, weight, outcome }));
  }

  #diagnosis({ config }: RunManifest, history: readonly StepMetrics[]): RunView["diagnosis"] {
    if (!history.some((line) => "groups/judged" in line)) return { metrics: {}, sentences: [] };
    const { metrics, sentences } = summariseDiagnostics(history, [], config.algorithm as OnlineSettings);
    return { metrics, sentences: this.summary()?.diagnosis ?? sentences };
  }
}
