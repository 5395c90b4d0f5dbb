// A report of `rlvr eval`: a model alone, or against its baseline.
import type { EvalReport, Measures, Section } from "../../evaluate/report/types.js";
import { type EvaluationView, evaluationSides } from "../protocol.js";
import { answerCard, answerPanel, shownVerdict } from "./answer.js";
import { type Child, h } from "./dom.js";
import { evaluationCharts } from "./evaluation-charts.js";
import { type ForestRow, forest } from "./forest.js";
import { bounds, count, type Figure, number, percent } from "./format.js";
import { problemsTab } from "./problems.js";
import { type Context, card, empty, grid, notice, type Tab, table } from "./widgets.js";

function answerOf({ comparison, model, names }: EvalReport): HTMLElement {
  if (comparison) {
    const headline = { ...comparison.accuracy, set: names.data, measure: "accuracy" as const };
    return answerCard(headline, "answered greedily by the baseline and by the model");
  }
  const estimate = model.greedy.accuracy;
  return answerPanel(
    "How accurate is it?",
    `${percent(estimate.value)} right.`,
    "plain",
    h(
      "p",
      "how",
      `Greedy answers to ${count(model.problems, "problem")}. To compare two models, add --baseline.`,
    ),
    [
      h("h2", "", "How sure is that?"),
      h("p", "", "The 95% interval runs from ", h("b", "", bounds(estimate, percent)), "."),
      forest([{ label: "", estimate, tone: "live" }], {
        axis: "accuracy, in percent",
        unit: "share",
        levels: true,
        bare: true,
      }),
    ],
  );
}

function measureTable({ model, baseline, generalText }: EvalReport): HTMLElement {
  const sides = baseline ? [baseline, model] : [model];
  const textOf = (side: Measures) => (side === model ? generalText?.model : generalText?.baseline);
  const rows: [string, (side: Measures) => Figure, (value: Figure) => string][] = [
    ["Greedy accuracy", ({ greedy }) => greedy.accuracy.value, percent],
    ["Gives a readable answer", ({ greedy }) => greedy.readable, percent],
    ["Cut off", ({ greedy }) => greedy.truncated, percent],
    [`Mean ${model.unit}`, ({ greedy }) => greedy.meanLength, number],
    ["Checks its work", ({ greedy }) => greedy.selfChecking.value, percent],
    ["Gives its commonest answer", ({ greedy }) => greedy.commonestAnswer?.share, percent],
    ["Distinct answers among samples", ({ sampled }) => sampled?.diversity.answers, number],
    ["Calibration error (ECE)", ({ sampled }) => sampled?.calibration?.ece, number],
    ["Brier score", ({ sampled }) => sampled?.calibration?.brier.value, number],
    ["Perplexity on general text", (side) => textOf(side)?.perplexity, number],
  ];
  const filled = rows.filter(([, read]) => sides.some((side) => read(side) !== undefined));
  const cells = filled.map(([label, read, write]) => [label, ...sides.map((side) => write(read(side)))]);
  const head = ["Measure", ...(baseline ? ["Baseline"] : []), "Model"];
  return card(
    "Measures",
    "For calibration error, Brier score and perplexity, lower is better.",
    table(head, cells),
  );
}

function sectionPlot(title: string, sections: [label: string, Section][]): Child {
  if (sections.length === 0) return undefined;
  const compared = sections.some(([, { comparison }]) => comparison);
  const rows = sections.map(([label, { model, comparison }]): ForestRow => {
    if (!compared)
      return { label, estimate: model.greedy.accuracy, tone: "live", note: count(model.problems, "problem") };
    if (!comparison) return { label, note: "no baseline" };
    const estimate = comparison.accuracy;
    const note = `${percent(estimate.before)} → ${percent(estimate.after)}, on ${estimate.pairs}`;
    return { label, estimate, tone: shownVerdict(estimate).tone, note };
  });
  const how = compared
    ? "The model less the baseline. A bar that crosses zero is no clear change."
    : "Greedy accuracy, with 95% intervals.";
  const axis = compared ? "change in accuracy, in points" : "accuracy, in percent";
  return card(title, how, forest(rows, { axis, unit: "share", levels: !compared }));
}

export function evaluationReport(report: EvalReport): Child {
  const { warnings, findings, by, sets, model } = report;
  // The first finding is the answer above, in words.
  const questions = findings
    .slice(1)
    .map(({ question, answer }) => h("div", "", h("dt", "", question), h("dd", "", answer)));
  return [
    answerOf(report),
    warnings.map((message) => notice(message)),
    grid(evaluationCharts(report), measureTable(report)),
    !model.sampled &&
      empty("For pass@k, voting and the reliability diagram, evaluate it again with --samples 16."),
    questions.length > 0 && card("What changed?", "", h("dl", "questions", questions)),
    [...new Set(by.map(({ column }) => column))].map((column) =>
      sectionPlot(
        `By ${column}`,
        by.filter((part) => part.column === column).map((part) => [part.value, part]),
      ),
    ),
    sectionPlot(
      "Other sets",
      sets.map((set) => [set.name, set]),
    ),
  ];
}

export function evaluationTabs({ entry }: Context, { report, kept }: EvaluationView): Tab[] {
  const steps = Object.values(evaluationSides);
  const sets = [
    { set: "", label: report.names.data },
    ...report.sets.map(({ name }) => ({ set: name, label: name })),
  ]
    .filter(({ set }) => !kept || kept.evaluations.filter((each) => each.set === set).length === steps.length)
    .map((set) => ({ ...set, steps }));
  const partial =
    sets.length <= report.sets.length && notice("Some sets' answers did not fit into this file.");
  const sides: [string, string] = [report.baseline ? "Baseline" : "", "Model"];
  return [
    { name: "Overview", draw: () => evaluationReport(report) },
    { name: "Problems", still: true, draw: () => [partial, problemsTab(entry.id, sets, sides)] },
  ];
}
