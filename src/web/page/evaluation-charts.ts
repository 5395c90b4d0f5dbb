// The charts of an evaluation. Each is left out if the evaluation has nothing for it.
import { methodNames } from "../../evaluate/report/method-names.js";
import type { Measures, Section, Selection } from "../../evaluate/report/types.js";
import { chart } from "./chart.js";
import type { Child } from "./dom.js";
import { count, type Interval } from "./format.js";
import type { Series } from "./marks.js";

const samplesAxis = { label: "samples, k", log: true };

function withIntervals(
  points: readonly { x: number; y: Interval }[],
): Pick<Series, "x" | "y" | "low" | "high"> {
  const column = (key: keyof Interval): (number | null)[] => points.map(({ y }) => y[key]);
  return { x: points.map(({ x }) => x), y: column("value"), low: column("low"), high: column("high") };
}

function byK({ points }: Pick<Selection, "points">): ReturnType<typeof withIntervals> {
  return withIntervals(points.map(({ k, accuracy }) => ({ x: k, y: accuracy })));
}

export function evaluationCharts({ model, baseline }: Section): Child[] {
  const sides = (read: (measures: Measures) => ReturnType<typeof withIntervals>): Series[] => [
    ...(baseline ? [{ label: "baseline", colour: "grey" as const, ...read(baseline) }] : []),
    { label: "model", colour: 0, ...read(model) },
  ];
  const passAtK = chart({
    title: "pass@k",
    how: `The chance that one of k samples is right, over ${count(model.sampled?.problems ?? 0, "problem")}. ${baseline ? "If the curves meet, training only sharpened what the baseline could do." : "Whiskers are 95% intervals."}`,
    x: samplesAxis,
    y: { label: "problems solved", unit: "share" },
    series: sides(({ sampled }) =>
      byK(sampled?.selection.find(({ method }) => method === "pass") ?? { points: [] }),
    ),
  });
  const reliability = chart({
    title: "Reliability diagram",
    how: "How often the majority answer is right, by its share of the votes. Below the diagonal is overconfidence.",
    x: { label: "vote share", unit: "share", range: [0, 1] },
    y: { label: "majority is right", unit: "share" },
    unaligned: true,
    series: [
      ...sides(({ sampled }) => {
        const bins = sampled?.calibration?.reliability ?? [];
        return withIntervals(bins.map(({ confidence, accuracy }) => ({ x: confidence, y: accuracy })));
      }),
      { label: "calibrated", colour: "grey", dash: 2, guide: true, x: [0, 1], y: [0, 1] },
    ],
  });
  const selection = chart({
    title: "Choosing among k samples",
    how: "What each way of picking one of the model's samples scores. The ceiling is pass@k, which a perfect verifier would reach.",
    x: samplesAxis,
    y: { label: "accuracy", unit: "share" },
    series: (model.sampled?.selection ?? []).map((one, colour) => {
      const { x, y } = byK(one);
      return { label: methodNames[one.method], colour, dash: one.method === "verifier" ? 1 : 0, x, y };
    }),
  });
  const budgets = chart({
    title: "Accuracy by token budget",
    how: "An answer is forced when the budget runs out. A flat curve means that more tokens don't help.",
    x: { label: "token budget", log: true },
    y: { label: "accuracy", unit: "share" },
    series: sides(({ budgets = [] }) =>
      withIntervals(
        budgets.map(({ budget, accuracy }) => ({ x: budget, y: accuracy })).sort((a, b) => a.x - b.x),
      ),
    ),
  });
  return [passAtK, reliability, selection, budgets];
}
