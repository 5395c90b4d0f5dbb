// What `rlvr train` prints while it runs and when it ends.

import { mean } from "../base/arrays.js";
import { shellPath } from "../base/paths.js";
import { trainsScorer } from "../objective/presets.js";
import { count, describeChange, percent, points, signed } from "../stats/figures.js";
import { describeVerdict, formatNoteOf, verdictOf } from "../stats/verdict.js";
import type { BestCheckpoint, Comparison, RunSummary, SampleChange } from "../store/run-records.js";
import type { LoopEvents } from "../train/method.js";
import type { RunResult } from "../train/train.js";
import { detectors } from "../train/warnings/detectors.js";
import { stopKind } from "../train/warnings/watcher.js";
import { questionOf } from "../verify/prompt.js";
import { commandName, duration } from "./format.js";
import { habitSection } from "./habit-report.js";
import { excerpt, note, printable, status, table } from "./terminal.js";

export function progressPrinter(): Required<LoopEvents> {
  const times: number[] = [];
  return {
    onStep(metrics, { steps }) {
      const { step, reward, loss, step_time: seconds = 0, "completions/tokens": tokens = 0 } = metrics;
      times.push(seconds);
      const parts = [
        `step ${String(step).padStart(String(steps).length)}/${steps}`,
        reward === undefined ? `loss ${loss?.toFixed(4)}` : `reward ${reward.toFixed(3)}`,
        `${Math.round(tokens / seconds)} tokens/s`,
        `${duration(mean(times.slice(-20)) * (steps - step))} left`,
      ];
      // About fifty lines stay on the screen, however long the run.
      (step % Math.ceil(steps / 50) === 0 || times.length === 1 ? note : status)(parts.join("  "));
    },
    onEvaluation({ step, set, rows, problems = rows, metrics: { accuracy, agreement, loss } }) {
      const parts = [
        accuracy !== undefined && `accuracy ${percent(accuracy)}`,
        agreement !== undefined && `agreement ${percent(agreement)}`,
        loss !== undefined && `loss ${loss.toFixed(4)}`,
      ];
      const when = step === 0 ? "before training" : `after step ${step}`;
      note(
        `${set} (${count(problems, "problem")}) ${when}: ${parts.filter(Boolean).join(", ") || "no row could be judged"}`,
      );
    },
  };
}

function describeComparison(comparison: Comparison): string {
  const { set, measure, pairs, before, after, gained, lost } = comparison;
  const share = measure !== "loss";
  const level = (number: number): string => (share ? percent(number) : number.toFixed(4));
  const change = describeChange(comparison, share ? points : (number) => signed(number, 4));
  const formatNote = formatNoteOf(comparison);
  const formatShare = formatNote ? `\n  ${formatNote}` : "";
  const counts = measure === "accuracy" ? ` Problems gained: ${gained}, lost: ${lost}.${formatShare}` : "";
  return (
    `${set} ${measure} on ${count(pairs, "problem")}: ${level(before)} before, ${level(after)} after\n` +
    `  ${change}. ${describeVerdict(comparison)}${counts}`
  );
}

/** A long text loses its middle, since a question and an answer both tend to come last. */
function ends(text: string): string {
  const characters = [...excerpt(text, Number.POSITIVE_INFINITY)];
  if (characters.length > 160) characters.splice(60, characters.length - 157, " … ");
  return characters.join("") || "(empty)";
}

function describeSample({ prompt, expected, before, after }: SampleChange): string {
  const question = questionOf(prompt);
  const line = (label: string, side: SampleChange["before"]): string =>
    `    ${label}, ${side.correct ? "right" : "wrong"}: ${ends(side.completion)}`;
  const gold = ["string", "number"].includes(typeof expected) ? String(expected) : "";
  const answers =
    before.completion === after.completion && before.correct === after.correct
      ? [line("unchanged", after)]
      : [line("before", before), line(" after", after)];
  return [`  ${ends(question)}${gold && `  (answer: ${excerpt(gold, 40)})`}`, ...answers].join("\n");
}

function describeBest(best: BestCheckpoint, steps: number): string {
  const { step, set, rows, measure, value, patienceSpent } = best;
  const score = ["accuracy", "agreement"].includes(measure) ? percent(value) : value.toFixed(4);
  const evidence = `${measure} on ${set} (${rows} rows)`;
  const kept =
    step === 0
      ? `No step did better than the start's ${evidence}, ${score}. The run keeps the untrained weights.`
      : `Step ${step} is kept: its ${evidence} was the best, at ${score}.\nThe figures below are of that step, on other rows.`;
  return `${patienceSpent ? `Stopped early, after step ${steps}. ` : ""}${kept}`;
}

function describePerplexity({ before, after, ratio }: Required<RunSummary>["perplexity"]): string {
  const change = describeChange(ratio, (factor) => `${points(factor - 1)}%`);
  return `general text perplexity: ${before.toFixed(2)} before, ${after.toFixed(2)} after\n  ${change}.`;
}

/** What the result makes worth doing: no export of a model that got worse, and no more of a run that is failing. */
function nextCommands({ out, steps, algorithm = "", best, comparisons, warnings }: RunResult): string[][] {
  const folder = shellPath(out);
  const [main] = comparisons;
  const verdict = main && verdictOf(main);
  const isFailing =
    verdict === "worse" ||
    (verdict !== "improved" && warnings.some(({ kind }) => Object.hasOwn(detectors, kind)));
  const view = [`view ${folder}`, isFailing ? "see what went wrong" : "see the curves and the examples"];
  const further =
    isFailing || best?.patienceSpent
      ? []
      : [[`train --resume --out ${folder} --steps ${2 * steps}`, "train it further"]];
  if (verdict === "invalid")
    return [[`eval ${folder} --data OTHER_PROBLEMS`, "measure it on problems that it has not seen"], view];
  if (isFailing || best?.step === 0) return [view, ...further];
  // A scorer writes no text, so it is used to pick among another model's answers.
  if (trainsScorer(algorithm)) {
    const flag = algorithm === "prm" ? "--prm" : "--orm";
    return [
      [`eval RUN --samples 8 ${flag} ${folder}`, "let it pick among another run's answers"],
      view,
      ...further,
    ];
  }
  const lacking = !main ? " --data HELD_OUT_ROWS" : main.measure === "accuracy" ? "" : " --reward REWARD";
  const compare = [`eval ${folder}${lacking}`, "compare it in depth with the model it started from"];
  const ship = [
    `export ${folder} --format gguf --out ${shellPath(`${out}.gguf`)}`,
    "for llama.cpp and Ollama",
  ];
  return verdict === "unclear" ? [...further, compare, view] : [compare, view, ship, ...further];
}

function section(title: string, entries: readonly string[]): string {
  return entries.length > 0 ? `${title}\n${entries.join("\n")}` : "";
}

export function describeResult(result: RunResult): string {
  const { out, finished, steps, best, comparisons, perplexity, samples, diagnosis, warnings } = result;
  const folder = shellPath(out);
  if (!finished)
    return `Stopped after step ${steps}, and saved. To go on: ${commandName} train --resume --out ${folder}`;
  const next = table(
    nextCommands(result).map(([command, use]) => [`  ${commandName} ${command}`, `# ${use}`]),
  );
  const changes = [
    comparisons.map(describeComparison).join("\n") ||
      `Trained for ${steps} steps. No held-out row was scored, so no gain is claimed.`,
    perplexity && describePerplexity(perplexity),
    section("Examples:", samples.map(describeSample)),
    habitSection(result.habits),
  ];
  // A run that finished was resumed past its stop.
  const standing = warnings.filter(({ kind }) => kind !== stopKind);
  const sections = [
    best && describeBest(best, steps),
    ...(best?.step === 0 ? [] : changes),
    section(
      "Rewards:",
      diagnosis.map((sentence) => `  ${printable(sentence)}`),
    ),
    section(
      "Warnings:",
      standing.map(
        ({ step, message }) => `  ${step > 0 ? `step ${step}` : "at the start"}: ${printable(message)}`,
      ),
    ),
    `The run is in ${folder}. Next:\n${next}`,
  ];
  return `\n${sections.filter(Boolean).join("\n\n")}`;
}
