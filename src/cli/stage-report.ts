// What `rlvr train` prints when a pipeline ends.

import type { TrainResult } from "../api/train.js";
import { shellPath } from "../base/paths.js";
import type { SetResult, StageResult } from "../pipeline/results.js";
import { bounds, count, describeChange, percent, points } from "../stats/figures.js";
import { describeVerdict, formatNoteOf } from "../stats/verdict.js";
import { commandName } from "./format.js";
import { printable, table } from "./terminal.js";

function describeWork({ method, steps, files }: StageResult): string {
  if (files) return `sample, ${files.map(({ format, rows }) => `${rows} rows of ${format}`).join(", ")}`;
  return steps === undefined ? "" : `${method}, ${count(steps, "step")}`;
}

/** For a stage that the pipeline's own problems don't measure, such as a reward model's. */
function describeOwnMeasure({ name, heldOut, comparisons = [] }: StageResult): string[] {
  if (heldOut?.length) return [];
  return comparisons.map(({ set, measure, pairs, before, after }) => {
    const [was, is] = [before, after].map((value) =>
      measure === "loss" ? value.toFixed(4) : percent(value),
    );
    return `${name}: ${set} ${measure} on ${count(pairs, "problem")} of its own went from ${was} to ${is}`;
  });
}

function changeCell({ change }: SetResult): string {
  if (change?.verdict === "invalid") return "invalid";
  return change ? `${points(change.value)} (${bounds(change) ?? "no interval"})` : "";
}

/** The last model against the base, in the words that a single run ends with. */
function describeVerdicts({ comparisons }: TrainResult): string[] {
  return comparisons.map((one) => {
    const verdict = `${one.set} accuracy against the base, on ${count(one.pairs, "problem")}: ${describeChange(one)}. ${describeVerdict(one)}`;
    return [verdict, formatNoteOf(one)].filter(Boolean).join("\n  ");
  });
}

function describeTable(stages: readonly StageResult[]): string {
  const sets = stages.find(({ heldOut }) => heldOut)?.heldOut ?? [];
  const columns = sets.flatMap(({ set, rows }) => {
    const resultOf = (stage: StageResult): SetResult | undefined =>
      stage.heldOut?.find((one) => one.set === set);
    const column = (title: string, read: (result: SetResult) => string): string[] => [
      title,
      ...stages.map(resultOf).map((result) => (result ? read(result) : "")),
    ];
    const shaped = stages
      .map(resultOf)
      .some((one) => one && Math.abs(one.reward - one.accuracy.value) > 1e-9);
    return [
      column(`${set} (${rows})`, ({ accuracy }) => percent(accuracy.value)),
      column("against the base", changeCell),
      ...(shaped ? [column("reward", ({ reward }) => reward.toFixed(3))] : []),
      column("tokens", ({ meanLength }) => meanLength.toFixed(1)),
    ];
  });
  const first = [["stage", "work"], ...stages.map((stage) => [stage.name, describeWork(stage)])];
  const last = ["perplexity", ...stages.map(({ perplexity }) => perplexity?.toFixed(2) ?? "")];
  const lines = first.map((cells, line) => [
    ...cells,
    ...[...columns, last].map((column) => column[line] ?? ""),
  ]);
  const accuracy =
    sets.length > 0 ? "Accuracy is greedy, and its change is in points, with a 95% interval. " : "";
  return `${table(lines)}\n\n${accuracy}Perplexity is on general text: a rise is forgetting.`;
}

export function describeStages(result: TrainResult, stages: readonly StageResult[]): string {
  const { out, finished, warnings } = result;
  const folder = shellPath(out);
  const sections = [
    describeTable(stages),
    describeVerdicts(result).join("\n"),
    stages.flatMap(describeOwnMeasure).join("\n"),
    printable(warnings.map(({ message }) => `warning: ${message}`).join("\n")),
    finished
      ? `The stages are in ${folder}, which stands for the last model wherever one is named.`
      : `Stopped, and saved. To go on: ${commandName} train --resume --out ${folder}`,
  ];
  return `\n${sections.filter(Boolean).join("\n\n")}`;
}
