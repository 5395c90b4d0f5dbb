// A study's findings in plain words.
import { bounds, pValue, significant } from "../stats/figures.js";
import { isShare } from "./endpoints.js";
import type { ContrastReport, Interval, Prediction, PredictionReport, VerdictReport } from "./records.js";

/** A level or a size: a share in percent, without its sign. */
export function figure(value: number, endpoint: string): string {
  return isShare(endpoint) ? (100 * value).toFixed(1) : significant(value);
}

export function change(value: number, endpoint: string): string {
  const size = figure(Math.abs(value), endpoint);
  return `${Number(size) === 0 ? "" : value < 0 ? "-" : "+"}${size}`;
}

export function intervalText(interval: Interval, endpoint: string): string {
  return bounds(interval, (value) => change(value, endpoint)) ?? "unbounded";
}

function unitOf(endpoint: string): string {
  return isShare(endpoint) ? " points" : "";
}

function amount(value: number, { against, endpoint }: Prediction): string {
  if (against !== undefined) return change(value, endpoint) + unitOf(endpoint);
  return figure(value, endpoint) + (isShare(endpoint) ? "%" : "");
}

export function describePrediction(prediction: Prediction): string {
  const { arm, against, endpoint } = prediction;
  const [min, max] = [prediction.min, prediction.max].map((edge) =>
    edge === undefined ? undefined : amount(edge, prediction),
  );
  const band = min && max ? `from ${min} to ${max}` : min ? `at least ${min}` : `at most ${max}`;
  return `${endpoint} of ${arm}${against === undefined ? "" : ` less ${against}`} is ${band}`;
}

export function predictionSentence(report: Omit<PredictionReport, "sentence">): string {
  const { result, observed, frozen, min = -Infinity, max = Infinity } = report;
  const head = { held: "Held", failed: "Failed", pending: "Pending", unmeasured: "Not measured" }[result];
  const claim = `${head}: ${describePrediction(report)}${frozen ? "" : " (written after the freeze)"}.`;
  if (!observed) return claim;
  const [low, high] = [observed.low ?? -Infinity, observed.high ?? Infinity];
  const isClear = result === "held" ? low >= min && high <= max : high < min || low > max;
  return `${claim} It was ${amount(observed.value, report)}${isClear ? "" : ", with an interval that crosses the band's edge"}.`;
}

function effect(contrast: ContrastReport): string {
  const { value, endpoint } = contrast;
  return `${change(value, endpoint)}${unitOf(endpoint)} (95% interval ${intervalText(contrast, endpoint)})`;
}

/** What each stage found for one contrast, so far. */
export interface Evidence {
  first?: ContrastReport;
  fresh?: ContrastReport;
  shuffle?: ContrastReport;
}

function floorSentence({ detectable, endpoint, bySeed }: ContrastReport): string {
  if (bySeed.length < 2) return "One seed can't tell any effect from chance: run two or more.";
  if (detectable === null)
    return "No effect of any size would be found reliably: use more seeds or problems.";
  const floor = figure(detectable, endpoint) + unitOf(endpoint);
  return `A study of this size has an 80% chance of finding an effect of ${floor}, so a smaller one is not ruled out.`;
}

export function verdictSentence(
  { arm, against, verdict, direction }: Omit<VerdictReport, "sentence">,
  { first, fresh, shuffle }: Evidence,
): string {
  const name = `${arm} against ${against}`;
  if (!first) return `${name}: pending. The first seeds have not given the primary endpoint.`;
  const story = [
    `${first.endpoint} moved by ${effect(first)} on the first seeds`,
    ...(fresh ? [`by ${effect(fresh)} on fresh seeds, with Holm ${pValue(fresh.holm)}`] : []),
  ].join(", and ");
  const control = shuffle ? ` Against its shuffle control it moved by ${effect(shuffle)}.` : "";
  const [head, tail] = {
    pending: [
      `a candidate ${direction}`,
      `It is no finding until ${fresh ? "its shuffle control has" : "fresh seeds have"} run.`,
    ],
    null: ["null", floorSentence(fresh ?? first)],
    "not-replicated": ["not replicated", `The ${direction} did not hold. ${floorSentence(fresh ?? first)}`],
    "matched-by-shuffle": [
      "matched by its shuffle",
      `The ${direction} is real, but can't be credited to what the reward measures. ${floorSentence(shuffle ?? first)}`,
    ],
    confirmed: [
      `a confirmed ${direction}`,
      shuffle
        ? `The ${direction} depends on what the reward measures.`
        : "The arm has no added reward to shuffle, so that control does not apply.",
    ],
  }[verdict];
  return `${name}: ${head}. ${story}.${control} ${tail}`;
}
