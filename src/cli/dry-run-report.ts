// What `rlvr train --dry-run` prints: the columns, the rows, some completions, the cost, and last the verdict.
import { sum } from "../base/arrays.js";
import type { SourceSummary } from "../data/reading.js";
import { count, significant } from "../stats/figures.js";
import type { Readiness } from "../train/dry-run/readiness.js";
import type {
  Cost,
  DryRunReport,
  RunTrial,
  ShownCompletion,
  ShownRow,
  StageTrial,
} from "../train/dry-run/types.js";
import { questionOf } from "../verify/prompt.js";
import { duration } from "./format.js";
import { excerpt, printable, table } from "./terminal.js";

/** A longer stretch of a row loses its middle. */
const longestSpan = 1200;

function indented(text: string): string {
  return text.replace(/^(?=.)/gm, "  ");
}

function shortened(text: string, most: number): string {
  const characters = [...text];
  const cut = characters.length - most;
  if (cut > 40) characters.splice(most / 2, cut, ` … (${cut} more characters) … `);
  return characters.join("");
}

function describeSource({ name, fields, otherColumns }: SourceSummary): string {
  const lines = Object.entries(fields).map(([field, columns]) => [
    field,
    `from ${excerpt(columns.join(", "), 100)}`,
  ]);
  if (otherColumns.length > 0)
    lines.push(["not shown", `${excerpt(otherColumns.join(", "), 100)} (rewards can read these)`]);
  return `Columns of ${name}\n${lines.length > 0 ? indented(table(lines)) : ""}`;
}

function describeCounts({ train, heldOut, skipped, leftOut }: RunTrial["rows"]): string {
  const sets = Object.entries(heldOut);
  const named = sets.length > 1 ? ` (${sets.map(([name, rows]) => `${name} ${rows}`).join(", ")})` : "";
  const others = leftOut > 0 ? `, ${leftOut} left out as repeats of held-out problems or past evalSize` : "";
  return `Rows: ${train} kept for training, ${sum(Object.values(heldOut))} held out${named}, ${skipped} skipped${others}.`;
}

function describeRow({ place = "a row", sequences }: ShownRow): string {
  const sides = sequences.length === 2 ? [", chosen", ", rejected"] : [];
  const blocks = sequences.map(({ tokens, spans }, index) => {
    const parts = spans.map(({ text, trained }) =>
      trained ? `⟦${shortened(text, longestSpan)}⟧` : shortened(text, longestSpan),
    );
    const text = parts.join("") + (spans.some(({ trained }) => trained) ? "" : "⟦…⟧");
    return `${place}${sides[index] ?? ""} (${count(tokens, "token")})\n${text.replace(/^/gm, "| ")}`;
  });
  return indented(blocks.join("\n"));
}

/** Each with its problem and what the reward made of it. */
export function describeCompletions(completions: readonly ShownCompletion[]): string {
  const oneLine = (text: string): string =>
    shortened(excerpt(text, Number.POSITIVE_INFINITY), 200) || "(empty)";
  const lines = completions.flatMap(({ prompt, expected, text, truncated, correct, reason }, index) => {
    const gold = ["string", "number"].includes(typeof expected)
      ? `  (answer: ${excerpt(String(expected), 40)})`
      : "";
    const verdict = `${correct === null ? "not judged" : correct ? "right" : "wrong"}${truncated ? ", cut off" : ""}`;
    const isNewProblem = prompt !== completions[index - 1]?.prompt;
    return [
      ...(isNewProblem ? [oneLine(questionOf(prompt)) + gold] : []),
      `  ${verdict}: ${oneLine(text)}`,
      ...(reason && !correct ? [`    reward: ${excerpt(reason, 100)}`] : []),
    ];
  });
  return lines.length > 0 ? `Some completions\n${indented(lines.join("\n"))}` : "";
}

function describeCost(cost: Cost): string {
  const { steps, stepSeconds, totalSeconds, peakBytes, device, microBatchTokens } = cost;
  const checkpointing = cost.activationCheckpointing ? ", with activation checkpointing" : "";
  const lines = [
    `Time: about ${duration(totalSeconds)} for ${count(steps, "step")} of ${significant(stepSeconds)} s and the evaluations, on ${device}.`,
    `Memory: ${(peakBytes / 1e9).toFixed(1)} GB at the peak so far${device === "cpu" ? "" : `, apart from that of ${device}`}. ` +
      `The longest row fits, in passes of ${microBatchTokens} tokens${checkpointing}.`,
  ];
  if (!cost.trainingPassRan) lines.push("No group gave an advantage, so both leave out the training pass.");
  return lines.join("\n");
}

export function describeReadiness({ summary, evidence, advice }: Readiness, label = "Verdict"): string {
  const sentences = [...evidence, advice ?? []].flat().map((sentence) => excerpt(sentence, 600));
  return `${label}: ${summary}\n${indented(sentences.join("\n"))}`;
}

function trialSections(trial: RunTrial, verdictLabel?: string): string[] {
  const { sources, rows, shown, completions, cost, verdict } = trial;
  return [
    ...new Set(sources.map(describeSource)),
    describeCounts(rows),
    "Rows as the model sees them. What is trained is in ⟦ ⟧.",
    ...shown.map(describeRow),
    describeCompletions(completions),
    describeCost(cost),
    describeReadiness(verdict, verdictLabel),
  ];
}

function stageSections({ name, method, trial, waitsFor }: StageTrial, index: number): string[] {
  const heading = `== Stage ${index + 1}: ${name}${name === method ? "" : ` (${method})`}`;
  const earlier = waitsFor.join(" and ");
  if (!trial)
    return [
      `${heading}\nIts config is sound. ${earlier ? `The rest waits for ${earlier}.` : "It trains nothing."}`,
    ];
  if (!earlier) return [heading, ...trialSections(trial)];
  return [
    `${heading}\n${trial.model} stands in for the model that ${earlier} will make.`,
    ...trialSections(trial, `Verdict without ${earlier}`),
  ];
}

export function describeDryRun(report: DryRunReport): string {
  const what =
    "stages" in report ? count(report.stages.length, "stage") : `${report.algorithm} on ${report.model}`;
  const sections = "stages" in report ? report.stages.flatMap(stageSections) : trialSections(report);
  return printable(
    [`Dry run of ${what}. Nothing is trained or written.`, ...sections].filter(Boolean).join("\n\n"),
  );
}
