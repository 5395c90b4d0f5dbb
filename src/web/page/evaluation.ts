// A report of `rlvr eval`: a model alone, or against its baseline.

import { selectionsAlike } from "../../evaluate/report/method-names.js";
import type { EvalReport, Measures, Section } from "../../evaluate/report/types.js";
import { type EvaluationView, evaluationSides } from "../protocol.js";
import { answerCard, answerPanel, shownVerdict } from "./answer.js";
import { type Child, h, type Part } from "./dom.js";
import { evaluationCharts } from "./evaluation-charts.js";
import { type ForestRow, forest } from "./forest.js";
import { bounds, count, type Figure, number, percent } from "./format.js";
import { habitsCard } from "./habits.js";
import { problemsTab } from "./problems.js";
import { type Context, card, empty, grid, notice, type Tab, table } from "./widgets.js";

function answerOf({ comparison, model, names }: EvalReport): Part {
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

function measureTable({ model, baseline, comparison, generalText }: EvalReport): Part {
  const sides = baseline ? [baseline, model] : [model];
  const textOf = (side: Measures) => (side === model ? generalText?.model : generalText?.baseline);
  // With a baseline, accuracy is over the problems that both answered, as in the headline.
  const accuracyOf = (side: Measures): Figure =>
    comparison ? comparison.accuracy[side === model ? "after" : "before"] : side.greedy.accuracy.value;
  const pairs = comparison?.accuracy.pairs ?? model.problems;
  const basis = sides.every(({ problems }) => problems === pairs)
    ? ""
    : ` Accuracy is over the ${count(pairs, "problem")} that both answered. The rest is over each side's own: ${sides.map(({ problems }) => problems).join(" and ")}.`;
  const rows: [string, (side: Measures) => Figure, (value: Figure) => string][] = [
    ["Greedy accuracy", accuracyOf, percent],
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
    `For calibration error, Brier score and perplexity, lower is better.${basis}`,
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
  return card(title, how, forest(rows, { axis, unit: "share", levels: !compared }), selectionTable(sections));
}

/** Each way of choosing among samples, at the most samples that every section has. */
function selectionTable(sections: [label: string, Section][]): Child {
  const { k, methods, accuracyOf } = selectionsAlike(sections.map(([, { model }]) => model));
  const rows = sections.map(([label, { model }]) => [
    label,
    ...methods.map((method) => percent(accuracyOf(model, method))),
  ]);
  return methods.length > 0 && table(["The model", ...methods.map((method) => `${method}@${k}`)], rows);
}

function reliabilityTable({ model, baseline }: EvalReport): Child {
  const sides = Object.entries({ Baseline: baseline, Model: model });
  const rows = sides.flatMap(([name, side]) =>
    (side?.sampled?.calibration?.reliability ?? []).map(({ from, to, count: votes, accuracy }) => [
      `${name}, ${percent(from)} to ${percent(to)} of the votes`,
      votes,
      percent(accuracy.value),
    ]),
  );
  const how = "The points of the reliability diagram. A bin with few rows says little.";
  return rows.length > 0 && card("Reliability bins", how, table(["Bin", "Rows", "Majority is right"], rows));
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
    grid(evaluationCharts(report), measureTable(report), reliabilityTable(report)),
    !model.sampled &&
      empty(
        `For pass@k, voting and the reliability diagram, ${report.source === "file" ? "give the file several completions of each problem" : "evaluate it again with --samples 16"}.`,
      ),
    habitsCard(report.habits),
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

export function evaluationTabs(context: Context, { report, kept }: EvaluationView): Tab[] {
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
    { name: "Problems", draw: () => [partial, problemsTab(context, sets, sides)] },
  ];
}
