// A study: its verdicts, the forest plot behind them, and how its frozen predictions fared.

import { pValue } from "../../stats/figures.js";
import type { ContrastReport, PredictionReport, StudyReport, VerdictReport } from "../../study/records.js";
import type { StudyView } from "../protocol.js";
import { answerPanel, shownChange, unitOf } from "./answer.js";
import { type Child, h, type Part } from "./dom.js";
import { type ForestRow, forest } from "./forest.js";
import { count, isFigure, level } from "./format.js";
import { paletteSize } from "./plot.js";
import { replace, route } from "./route.js";
import {
  type Context,
  card,
  empty,
  link,
  notice,
  select,
  stateTag,
  type Tab,
  type Tone,
  table,
  tag,
} from "./widgets.js";

const verdictNames: Record<VerdictReport["verdict"], string> = {
  confirmed: "Confirmed",
  "not-replicated": "Not replicated",
  "matched-by-shuffle": "Matched by its shuffle",
  null: "No effect found",
  pending: "Pending",
};
const resultTags: Record<PredictionReport["result"], [string, Tone]> = {
  held: ["Held", "good"],
  failed: ["Failed", "bad"],
  pending: ["Pending", "plain"],
  unmeasured: ["Not measured", "warn"],
};
const stageNames = { first: "first seeds", fresh: "fresh seeds", shuffle: "shuffle control" };

function verdictTag({ verdict, direction }: VerdictReport): Part {
  if (verdict === "confirmed") return tag(`Confirmed ${direction}`, direction === "loss" ? "bad" : "good");
  return tag(verdictNames[verdict], verdict === "null" || verdict === "pending" ? "plain" : "warn");
}

function answerOf({
  question,
  finished,
  verdicts,
  predictions,
  primary,
  frozenAt,
  hash,
  cells,
}: StudyReport): Part {
  const confirmed = verdicts.filter(({ verdict }) => verdict === "confirmed");
  const done = cells.filter(({ state }) => state === "finished").length;
  const words = !finished
    ? "Too early to say."
    : confirmed.length > 0
      ? `${confirmed.length} of ${count(verdicts.length, "difference")} confirmed.`
      : "No difference was confirmed.";
  const held = predictions.filter(({ result }) => result === "held").length;
  const facts = [
    `${done} of ${count(cells.length, "cell")} finished. The primary endpoint, ${primary}, was frozen on ${frozenAt.slice(0, 10)}, in the design with hash ${hash.slice(0, 12)}.`,
    finished && predictions.length > 0 && ` ${held} of ${count(predictions.length, "prediction")} held.`,
  ];
  const sentences = confirmed.map(({ sentence }) => h("p", "", sentence));
  return answerPanel(question ?? "Do the arms differ?", words, "plain", [sentences, h("p", "how", facts)]);
}

function contrastRow(contrast: ContrastReport, report: StudyReport, isCost: boolean): ForestRow {
  const { arm, against, stage, holm, bySeed, endpoint, value } = contrast;
  const verdict = report.verdicts.find((one) => one.arm === arm && one.against === against);
  const isPrimary = endpoint === report.primary;
  // Only on the primary endpoint is it known which way is better.
  const tone = holm >= 0.05 ? "plain" : !isPrimary ? "live" : value < 0 === isCost ? "good" : "bad";
  return {
    label: [
      h("b", "", arm),
      h("span", "aside", ` less ${against}${stage === "first" ? "" : `, on fresh seeds`}`),
    ],
    estimate: contrast,
    dots: bySeed,
    tone,
    note: [`Holm ${pValue(holm)} `, isPrimary && stage === "first" && verdict && verdictTag(verdict)],
  };
}

function resultsTab(report: StudyReport, costs: readonly string[]): Child {
  const { endpoints, primary, verdicts, predictions, deviations } = report;
  const { name, unit } = endpoints.find((one) => one.name === route().get("endpoint")) ??
    endpoints[0] ?? { name: primary, unit: "share" };
  const isCost = costs.includes(name);
  const better = isCost ? " (lower is better)" : "";
  const contrasts = report.contrasts
    .filter(({ endpoint }) => endpoint === name)
    .map((one) => contrastRow(one, report, isCost));
  const levels = report.levels
    .filter(({ endpoint }) => endpoint === name)
    .map((estimate): ForestRow => {
      const note = estimate.before !== undefined && `${level(estimate.before, unit)} before training`;
      return { label: h("b", "", estimate.arm), estimate, dots: estimate.bySeed, tone: "live", note };
    });
  const options = endpoints.map(
    (one) => [one.name, one.name === primary ? `${one.name} (primary)` : one.name] as const,
  );
  const judged = (rows: [Part, Child][]): Part =>
    h(
      "ul",
      "judged",
      rows.map(([verdict, words]) => h("li", "", h("div", "", verdict), h("p", "", words))),
    );
  return [
    answerOf(report),
    report.cells.flatMap(({ name: cell, warnings = [] }) =>
      warnings.length > 0 ? notice(`${cell} raised ${count(warnings.length, "warning")}. See Cells.`) : [],
    ),
    deviations.map(({ at, message }) => notice(`Deviation${at ? ` on ${at.slice(0, 10)}` : ""}: ${message}`)),
    endpoints.length > 1 &&
      h(
        "div",
        "controls",
        select("Endpoint", options, name, (endpoint) => replace({ endpoint })),
      ),
    card(
      "Forest plot",
      "Each bar is a 95% interval that allows for other seeds, and each small dot one seed. A bar that crosses zero shows no effect.",
      contrasts.length > 0
        ? forest(contrasts, {
            unit,
            axis: `difference in ${name}${unit === "share" ? ", in points" : ""}${better}`,
          })
        : empty("No contrast has all its runs yet."),
    ),
    levels.length > 0 &&
      card(
        "Each arm",
        "The mean over the first seeds, with its 95% interval. To compare arms, use the forest plot, which is paired.",
        forest(levels, {
          unit,
          levels: true,
          axis: `${name}${unit === "share" ? ", in percent" : ""}${better}`,
        }),
      ),
    verdicts.length > 0 &&
      card(
        "Verdicts",
        "A difference is confirmed only if it holds on fresh seeds and beats its shuffle control.",
        judged(verdicts.map((verdict) => [verdictTag(verdict), verdict.sentence])),
      ),
    predictions.length > 0 &&
      card(
        "Predictions",
        "Written before the first run, unless one says otherwise.",
        judged(
          predictions.map(({ result, sentence, because }) => [
            tag(...resultTags[result]),
            [
              sentence.replace(/^[\w ]+: /, ""),
              because && h("span", "aside", ` Predicted because: ${because}`),
            ],
          ]),
        ),
      ),
  ];
}

function cellsTab({ entries }: Context, { cells, seeds }: StudyReport, runs: StudyView["runs"]): Child {
  const rows = cells.map(({ name, arm, seed, stage, ending, warnings = [] }) => {
    const failure = ending?.how === "failed" ? [ending.reason] : [];
    const run = entries.find(({ id }) => id === runs[name]);
    const result = run?.headline && shownChange(run.headline);
    return [
      run ? link({ id: run.id }, name) : name,
      arm,
      seed,
      stageNames[stage],
      run ? stateTag(run) : failure.length > 0 ? tag("Failed", "bad") : tag("Waiting"),
      isFigure(run?.headline?.after) && level(run.headline.after, unitOf(run.headline)),
      result,
      [...failure, ...warnings.map(({ message }) => message)].map((note) => h("div", "aside", note)),
    ];
  });
  const [id, ...others] = cells
    .filter(({ seed }) => seed === seeds[0])
    .flatMap(({ name }) => runs[name] ?? []);
  return card(
    "Cells",
    "Each is an ordinary run of one arm with one seed.",
    others.length > 0 &&
      h(
        "p",
        "",
        link({ id, tab: "curves", with: others.slice(0, paletteSize - 1) }, "Overlay the arms' curves"),
      ),
    table(["Cell", "Arm", "Seed", "Part of", "State", "Held-out", "Change", "Warnings"], rows, "words"),
  );
}

export function studyTabs(context: Context, { report, runs, costs }: StudyView): Tab[] {
  if (!report)
    return [{ name: "Overview", draw: () => empty("The design is frozen, and no cell has begun.") }];
  return [
    { name: "Overview", draw: () => resultsTab(report, costs) },
    { name: "Cells", draw: () => cellsTab(context, report, runs) },
  ];
}
