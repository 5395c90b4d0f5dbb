// The comparison with a baseline, in sentences. Each claim rests on an interval, and says so when there is none.

import { at } from "../../base/arrays.js";
import { count, describeChange, percent, points, pValue, testName } from "../../stats/figures.js";
import type { Novelty } from "../../stats/novelty.js";
import type { PairedDifference } from "../../stats/paired.js";
import { describeFormatShare, describeVerdict, verdictOf } from "../../stats/verdict.js";
import type { BaselineComparison, EvalReport, SampledComparison } from "./types.js";

type Report = Omit<EvalReport, "findings">;

function direction(change: PairedDifference): number {
  return { worse: -1, unclear: 0, invalid: 0, improved: 1 }[verdictOf(change)];
}

function pick(change: PairedDifference, [worse, unclear, better]: [string, string, string]): string {
  return at([worse, unclear, better], direction(change) + 1);
}

function improvement({ accuracy }: BaselineComparison): string {
  const { before, after, pairs, gained, lost, p } = accuracy;

  return (
    `${describeVerdict(accuracy)} ` +
    `Greedy accuracy went from ${percent(before)} to ${percent(after)} on ${count(pairs, "problem")}: ${describeChange(accuracy)}. ` +
    `It gained ${gained} and lost ${lost} (${testName(accuracy)}, ${pValue(p)}).`
  );
}

function formatShare({ model, baseline = model, settings }: Report, comparison: BaselineComparison): string {
  const { accuracy, longer } = comparison;
  const { format, substance } = longer ?? comparison;
  const readable = `The baseline gave a readable answer to ${percent(baseline.greedy.readable)} of the problems, and the model to ${percent(model.greedy.readable)}.`;
  const cap = longer
    ? `Allowed ${longer.maxTokens} tokens in place of ${settings.maxTokens}, they score ${percent(longer.accuracy.before)} and ` +
      `${percent(longer.accuracy.after)}, so the cap accounts for ${points(accuracy.value - longer.accuracy.value)} points.`
    : "";
  const parts =
    `Problems on which one ${longer ? "still " : ""}gave no readable answer account for ${points(format.value)} points, ` +
    `and those that both answered for ${describeChange(substance)}.`;
  const verdict = direction(accuracy) < 1 ? "" : describeFormatShare(accuracy.value, comparison.format.value);
  return [verdict, readable, cap, parts].filter(Boolean).join(" ");
}

const noveltySentences: Record<Novelty, string> = {
  sharpened: "It sharpened what the baseline could already do.",
  new: "Mostly it solves problems that were out of the baseline's reach.",
  both: "Both.",
  unclear: "These samples can't tell.",
};

function novelty(sampled: SampledComparison, source: Report["source"]): string {
  const { samples, coverage, passAtK, outOfReach } = sampled;
  const first = at(passAtK, 0);
  if (direction(first) < 1 || !outOfReach)
    return `${direction(first) < 0 ? "Neither: single samples got worse" : "Neither shows clearly"}. The change in pass@1 is ${describeChange(first)}.`;
  const more =
    source === "file"
      ? "Give more samples of each problem."
      : "Give more problems, or raise --novelty-samples.";
  return [
    noveltySentences[sampled.novelty],
    `Of pass@1's ${points(first.value)} points, problems that the baseline solves less than once in 100 tries account for ${describeChange(outOfReach)}.`,
    `In ${samples} samples the model solves ${count(coverage.gained, "problem")} that the baseline misses, and misses ${coverage.lost} that it solves.`,
    outOfReach.tries > samples &&
      `Given up to ${outOfReach.tries}, the baseline still misses ${outOfReach.unsolved} of those.`,
    sampled.novelty === "unclear" && more,
  ]
    .filter(Boolean)
    .join(" ");
}

function crossingOf({ crossing, passAtK, samples }: SampledComparison): string {
  const [first, last] = [at(passAtK, 0), at(passAtK, -1)];
  const where = crossing
    ? `At k = ${crossing}, where the ${first.value > 0 ? "baseline" : "model"} takes the lead.`
    : `They don't, up to k = ${samples}.`;
  return `${where} The model's lead is ${describeChange(first)} at k = 1, and ${describeChange(last)} at k = ${last.k}.`;
}

function atEqualCost(
  { equalCost, toMatchGreedy, greedy, samples, passAtK }: SampledComparison,
  unit: string,
): string {
  const [first] = equalCost;
  const one = `one greedy answer of the model (${percent(greedy.accuracy)}, ${greedy.cost.toFixed(0)} ${unit})`;
  const match =
    greedy.accuracy === 0
      ? ""
      : toMatchGreedy
        ? `With a perfect verifier, the baseline needs ${count(toMatchGreedy.k, "sample")} (${toMatchGreedy.cost.toFixed(0)} ${unit}) to match ${one}.`
        : `Even with a perfect verifier, the baseline's best of ${samples} (${percent(at(passAtK, -1).before)}) stays below ${one}.`;
  if (!first)
    return `One sample of the model costs more than all ${samples} of the baseline. Raise --samples. ${match}`.trim();
  const [last = first] = equalCost.slice(-1);
  const describe = (point: typeof first): string =>
    `For ${point.cost.toFixed(0)} ${unit}, the model's best of ${point.k} scores ${percent(point.after)} and the baseline's ` +
    `best of ${Number(point.baselineK.toFixed(2))} scores ${percent(point.before)}: ${describeChange(point)}.`;
  const verdict =
    direction(first) > 0 && direction(last) < 1
      ? "At a small budget, yes."
      : pick(direction(first) === 0 ? last : first, ["No.", "Not clearly.", "Yes."]);
  return [verdict, ...[...new Set([first, last])].map(describe), match].join(" ").trim();
}

function forgetting({ generalText, sets }: Report, { accuracy }: BaselineComparison): string {
  const known = Math.round(accuracy.before * accuracy.pairs);
  const sentences = [
    accuracy.before === 0
      ? "The baseline answered none of these problems rightly."
      : accuracy.test === "t"
        ? `It does worse on ${accuracy.lost} of the ${count(accuracy.pairs, "problem")}.`
        : `It fails ${accuracy.lost} of the ${count(known, "problem")} that the baseline answered rightly.`,
  ];
  const { model, baseline, loss } = generalText ?? {};
  if (model && baseline && loss) {
    const change = describeChange(loss, (nats) => `${points(Math.expm1(nats))}%`);
    sentences.push(
      `Perplexity on general text ${pick(loss, ["fell", "shows no clear change", "rose"])}, from ` +
        `${baseline.perplexity.toFixed(2)} to ${model.perplexity.toFixed(2)}: ${change}.`,
    );
  } else if (baseline)
    sentences.push("The two models' tokenizers differ, so their perplexities can't be compared.");
  for (const { name, comparison } of sets) {
    if (!comparison) continue;
    const { before, after } = comparison.accuracy;
    if (comparison.accuracy.reason) {
      sentences.push(`On ${name}: ${describeVerdict(comparison.accuracy)}`);
      continue;
    }
    const verb = pick(comparison.accuracy, ["fell", "shows no clear change", "rose"]);
    sentences.push(
      `On ${name}, accuracy ${verb}, from ${percent(before)} to ${percent(after)}: ${describeChange(comparison.accuracy)}.`,
    );
  }
  if (sets.length === 0) sentences.push("To test other tasks, name them with --eval-data.");
  return sentences.join(" ");
}

export function findingsOf(report: Report): EvalReport["findings"] {
  const { comparison } = report;
  if (!comparison) return [];
  if (comparison.accuracy.verdict === "invalid")
    return [{ question: "Did it improve?", answer: improvement(comparison) }];
  const { sampled } = comparison;
  const questions: [string, string | undefined][] = [
    ["Did it improve?", improvement(comparison)],
    ["How much of that is format?", formatShare(report, comparison)],
    [
      "Did it learn new problems, or sharpen old ones?",
      sampled
        ? novelty(sampled, report.source)
        : "Greedy answers can't tell. Add --samples 16 for this, the pass@k curves, and best-of-N at equal tokens.",
    ],
    ["Where do the pass@k curves cross?", sampled && crossingOf(sampled)],
    [
      "Does it beat the baseline's best-of-N at equal tokens?",
      sampled && atEqualCost(sampled, report.model.unit),
    ],
    ["What did it forget?", forgetting(report, comparison)],
  ];
  return questions.flatMap(([question, answer]) => (answer ? [{ question, answer }] : []));
}
