// What `rlvr eval` prints: tables for the model beside its baseline, and last the comparison in sentences.

import { shellPath } from "../base/paths.js";
import { methodNames, selectionsAlike } from "../evaluate/report/method-names.js";
import type { EvalReport, Measures, Section, SelectionMethod } from "../evaluate/report/types.js";
import { bounds, describeChange, percent, points } from "../stats/figures.js";
import type { Estimate } from "../stats/intervals.js";
import { adviceSections, solvedNothing } from "./eval-advice.js";
import { commandName } from "./format.js";
import { habitSection } from "./habit-report.js";
import { excerpt, printable, table, wrapped } from "./terminal.js";

type Cell = string | undefined;

function share({ value, low, high }: Estimate): string {
  return `${percent(value)} [${(100 * low).toFixed(1)}, ${(100 * high).toFixed(1)}]`;
}

function amount({ value, low, high }: Estimate, digits: number): string {
  const bounds = Number.isFinite(low)
    ? ` [${Math.max(0, low).toFixed(digits)}, ${high.toFixed(digits)}]`
    : "";
  return value.toFixed(digits) + bounds;
}

/** Leaves out the rows and the columns that are empty, and is itself empty if all are. */
function grid(header: string[], rows: Cell[][]): string {
  const filled = rows.filter((row) => row.slice(1).some((cell) => cell !== undefined));
  const shown = [...header.keys()].filter((column) => filled.some((row) => row[column] !== undefined));
  return filled.length === 0
    ? ""
    : table([header, ...filled].map((row) => shown.map((column) => row[column] ?? "-")));
}

function sidesOf({ model, baseline }: Section): [name: string, measures: Measures][] {
  return baseline
    ? [
        ["model", model],
        ["baseline", baseline],
      ]
    : [["model", model]];
}

function sideBySide(title: string, report: Section, rows: [string, (measures: Measures) => Cell][]): string {
  const sides = sidesOf(report);
  return grid(
    [title, ...sides.map(([name]) => name)],
    rows.map(([label, read]) => [label, ...sides.map(([, measures]) => read(measures))]),
  );
}

function greedyTable(report: EvalReport): string {
  return sideBySide("Greedy", report, [
    ["accuracy", ({ greedy }) => share(greedy.accuracy)],
    ["readable answer", ({ greedy }) => percent(greedy.readable)],
    [
      `cut off${report.source === "file" ? "" : ` at ${report.settings.maxTokens} tokens`}`,
      ({ greedy }) => percent(greedy.truncated),
    ],
    [`mean ${report.model.unit}`, ({ greedy }) => greedy.meanLength.toFixed(1)],
    ["checks its work", ({ greedy }) => share(greedy.selfChecking)],
    [
      "commonest answer",
      ({ greedy: { commonestAnswer: top } }) => top && `${excerpt(top.answer, 16)} (${percent(top.share)})`,
    ],
  ]);
}

function selectionTables(report: EvalReport): string[] {
  return sidesOf(report).map(([name, { sampled, unit }]) => {
    if (!sampled) return "";
    const { selection, problems, samples } = sampled;
    const all = selection[0]?.points ?? [];
    const points = all.filter(
      (_, index) => all.length <= 5 || index === 0 || (all.length - 1 - index) % 2 === 0,
    );
    const rows = selection.map(({ method, points: own }) => [
      methodNames[method],
      ...own.filter(({ k }) => points.some((point) => point.k === k)).map(({ accuracy }) => share(accuracy)),
    ]);
    const gaps = selection.flatMap(({ method, againstVote }) =>
      againstVote
        ? [`At k = ${samples}, ${methodNames[method]} less majority vote: ${describeChange(againstVote)}`]
        : [],
    );
    return [
      `The ${name}'s choice among k samples (${samples} of each of ${problems} problems)`,
      grid(
        ["k", ...points.map(({ k }) => String(k))],
        [...rows, [unit, ...points.map(({ cost }) => cost.toFixed(0))]],
      ),
      ...gaps,
    ].join("\n");
  });
}

function sampleTable(report: EvalReport): string {
  return sideBySide("Samples", report, [
    ["distinct answers", ({ sampled }) => sampled?.diversity.answers?.toFixed(2)],
    ["distinct texts", ({ sampled }) => sampled && percent(sampled.diversity.completions)],
    ["distinct word pairs", ({ sampled }) => sampled && percent(sampled.diversity.bigrams)],
    ["checks its work", ({ sampled }) => sampled && share(sampled.selfChecking)],
    ["ECE of the vote share", ({ sampled }) => sampled?.calibration?.ece.toFixed(3)],
    ["Brier score", ({ sampled }) => sampled?.calibration && amount(sampled.calibration.brier, 3)],
    ["fitted temperature of the share", ({ sampled }) => sampled?.calibration?.temperature.toFixed(2)],
  ]);
}

function reliabilityTable({ model }: EvalReport): string {
  return grid(
    ["Model's vote share", "rows", "mean share", "vote is right"],
    (model.sampled?.calibration?.reliability ?? []).map(({ from, to, count, confidence, accuracy }) => [
      `${from.toFixed(1)} to ${to.toFixed(1)}`,
      String(count),
      percent(confidence),
      share(accuracy),
    ]),
  );
}

function budgetTable({ model, baseline }: EvalReport): string {
  return grid(
    ["Token budget", "answer forced", "not forced", "were cut", "tokens", "baseline, forced"],
    (model.budgets ?? []).map(({ budget, accuracy, unforced, forced, cost }, index) => {
      const base = baseline?.budgets?.[index];
      return [
        String(budget),
        share(accuracy),
        percent(unforced),
        percent(forced),
        cost.toFixed(1),
        base && share(base.accuracy),
      ];
    }),
  );
}

function lengthTable({ model }: EvalReport): string {
  return grid(
    ["Model's length by difficulty", "problems", model.unit],
    model.lengthByDifficulty.map(({ difficulty, problems, length }) => [
      difficulty,
      String(problems),
      amount(length, 1),
    ]),
  );
}

function sectionTables(title: string, unit: string, sections: [name: string, Section][]): string[] {
  const tableOf = (columns: [header: string, read: (section: Section) => Cell][]): string =>
    grid(
      [title, ...columns.map(([header]) => header)],
      sections.map(([name, section]) => [excerpt(name, 40), ...columns.map(([, read]) => read(section))]),
    );
  const { k, methods, accuracyOf } = selectionsAlike(sections.map(([, { model }]) => model));
  const picked = (method: SelectionMethod, { model }: Section): Cell => {
    const accuracy = accuracyOf(model, method);
    return accuracy === undefined ? undefined : percent(accuracy);
  };
  const change = ({ comparison }: Section): Cell =>
    comparison?.accuracy.verdict === "invalid"
      ? "invalid"
      : comparison &&
        `${points(comparison.accuracy.value)} [${bounds(comparison.accuracy)?.replace(" to", ",") ?? "no interval"}]`;
  return [
    tableOf([
      ["problems", ({ model }) => String(model.problems)],
      ["greedy", ({ model }) => share(model.greedy.accuracy)],
      [unit, ({ model }) => model.greedy.meanLength.toFixed(1)],
      ["checks", ({ model }) => percent(model.greedy.selfChecking.value)],
      ["baseline", ({ baseline }) => baseline && percent(baseline.greedy.accuracy.value)],
      ["change", change],
    ]),
    tableOf([
      ...methods.map((method): [string, (section: Section) => Cell] => [
        `${method}@${k}`,
        (section) => picked(method, section),
      ]),
      ["ECE", ({ model }) => model.sampled?.calibration?.ece.toFixed(3)],
      ["Brier", ({ model }) => model.sampled?.calibration?.brier.value.toFixed(3)],
      ["answers", ({ model }) => model.sampled?.diversity.answers?.toFixed(2)],
    ]),
    tableOf(
      (sections[0]?.[1].model.budgets ?? []).map(({ budget }, index) => [
        `budget ${budget}`,
        ({ model }) => model.budgets?.[index] && share(model.budgets[index].accuracy),
      ]),
    ),
  ];
}

function textTable({ generalText }: EvalReport): string {
  const sides = [generalText?.model, generalText?.baseline];
  return grid(
    ["General text", "model", "baseline"],
    [
      ["perplexity", ...sides.map((side) => side?.perplexity.toFixed(2))],
      ["next-token ECE", ...sides.map((side) => side?.ece.toFixed(3))],
      ["next-token Brier score", ...sides.map((side) => side?.brier.toFixed(3))],
      ["fitted sampling temperature", ...sides.map((side) => side?.temperature.toFixed(2))],
    ],
  );
}

export function describeReport(report: EvalReport): string {
  const { names, rows, unjudged, model, by, sets, findings } = report;
  const folder = shellPath(report.out);
  const left = unjudged > 0 ? `, of which ${unjudged} could not be judged and are left out` : "";
  const columns = [...new Set(by.map(({ column }) => column))];
  const more = `\nFor pass@k, voting, best-of-N, calibration and diversity:\n  ${commandName} eval ${folder} --samples 16`;
  const sections = [
    `${names.model}${names.baseline ? ` against ${names.baseline}` : ""}\n` +
      `${rows} rows of ${names.data}${left}. Brackets hold 95% intervals.`,
    greedyTable(report),
    ...(solvedNothing(report)
      ? []
      : [...selectionTables(report), sampleTable(report), reliabilityTable(report)]),
    budgetTable(report),
    lengthTable(report),
    ...columns.flatMap((column) => {
      const parts = by.filter((part) => part.column === column);
      return sectionTables(
        `By ${column}`,
        model.unit,
        parts.map((part) => [part.value, part]),
      );
    }),
    ...sectionTables(
      "Other sets",
      model.unit,
      sets.map((set) => [set.name, set]),
    ),
    textTable(report),
    ...findings.map(({ question, answer }) => `${question}\n${wrapped(answer)}`),
    habitSection(report.habits),
    ...adviceSections(report),
    report.warnings.map((message) => `warning: ${message}`).join("\n"),
    `The report is in ${folder}.${model.sampled || report.source === "file" || solvedNothing(report) ? "" : more}`,
  ];
  return printable(sections.filter(Boolean).join("\n\n"));
}
