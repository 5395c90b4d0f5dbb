// Every curve of a run, with any others laid over it.
import type { Entry, RunView } from "../../protocol.js";
import { shownVerdict } from "../answer.js";
import { type Child, h } from "../dom.js";
import { type ForestRow, forest } from "../forest.js";
import { paletteSize, swatch } from "../plot.js";
import { go, replace, route } from "../route.js";
import { source, viewOf } from "../source.js";
import { type Context, card, empty, grid, select, tag } from "../widgets.js";
import { type Curve, curves, drawCurve, logged, type NamedRun } from "./metrics.js";
import { differences } from "./settings.js";

const sections: [title: string, (keyof typeof curves)[]][] = [
  [
    "Learning",
    [
      "heldOutAccuracy",
      "heldOutReward",
      "heldOutAgreement",
      "heldOutLoss",
      "reward",
      "terms",
      "accuracy",
      "signal",
      "loss",
    ],
  ],
  ["Episodes", ["turns", "ends"]],
  ["Stability", ["entropy", "kl", "diversity", "gradient", "perplexity"]],
  ["Length and speed", ["length", "truncated", "time", "speed"]],
];

/** The last part of its id, less the hash that ends a study's cell, unless another run has the same. */
export function shortName(entry: Entry, among: readonly Entry[]): string {
  const short = ({ id, parent }: Entry): string =>
    (id.split("/").at(-1) ?? id).replace(parent === undefined ? /$/ : /-[0-9a-f]{10}$/, "");
  return among.some((other) => other !== entry && short(other) === short(entry)) ? entry.id : short(entry);
}

/** Each overlaid run against the first, on the held-out sets that both have. */
async function gaps(entries: readonly Entry[], [first, ...others]: readonly NamedRun[]): Promise<Child> {
  const asked = others.flatMap(({ name, view }, index) =>
    view.heldOut.flatMap(({ set, step: otherStep }) => {
      const step = first?.view.heldOut.find((own) => own.set === set)?.step;
      return step === undefined
        ? []
        : [
            {
              name,
              isAlike: view.grader === first?.view.grader,
              query: { set, step, other: entries[index + 1]?.id ?? "", otherStep },
            },
          ];
    }),
  );
  const rows = await Promise.all(
    asked.map(async ({ name, isAlike, query }): Promise<ForestRow> => {
      const estimate = await source.rival(entries[0]?.id ?? "", query);
      const label = [
        h("b", "", name),
        h(
          "span",
          "aside",
          ` at step ${query.otherStep} less ${first?.name} at ${query.step}, on ${query.set}`,
        ),
      ];
      if (!isAlike) return { label, note: "They were graded by different rewards." };
      if (!estimate) return { label, note: "No answers to the same problems are here." };
      const { short, tone } = shownVerdict(estimate);
      return { label, estimate, tone, note: tag(short, tone) };
    }),
  );
  const how = "The same problems, paired. It does not cover the choice of seed: for that, use rlvr study.";
  const plot = forest(rows, { unit: "share", axis: "difference in accuracy, in points" });
  return rows.length > 0 && card("Is the gap more than noise?", how, plot);
}

export async function curvesTab({ entry, entries }: Context, view: RunView): Promise<Child> {
  const others = entries.filter(
    (each) => each.kind === "run" && each.state !== "unreadable" && each !== entry,
  );
  const overlaid = [...new Set(route().getAll("with"))].flatMap((id) =>
    others.filter((other) => other.id === id),
  );
  const shown = [entry, ...overlaid];
  const views = [view, ...((await Promise.all(overlaid.map(viewOf))) as RunView[])];
  const runs = shown.map(
    (each, index): NamedRun => ({ name: shortName(each, shown), view: views[index] ?? view }),
  );
  const ids = overlaid.map(({ id }) => id);

  const chips = runs.map(({ name }, colour) => {
    if (colour === 0) return h("span", "chip", swatch({ colour }), name);
    const on = { click: () => go({ with: ids.filter((_, index) => index + 1 !== colour) }) };
    return h(
      "button",
      { type: "button", "aria-label": `Remove ${name}`, on },
      swatch({ colour }),
      `${name} ✕`,
    );
  });
  const offered = others.filter((other) => !overlaid.includes(other)).map(({ id }) => [id, id] as const);
  const names = [...new Set(views.flatMap(({ columns }) => Object.keys(columns)))].sort();
  const metric = names.find((name) => name === route().get("metric"));
  const controls = h(
    "div",
    "controls",
    offered.length > 0 &&
      runs.length < paletteSize &&
      select("Overlay a run", [["", "Choose…"], ...offered], "", (id) => go({ with: [...ids, id] })),
    select(
      "Any logged metric",
      [["", "Choose…"], ...names.map((name) => [name, name] as const)],
      metric,
      (name) => replace({ metric: name }),
    ),
    runs.length > 1 && h("div", "chips", chips),
  );

  const draw = (curve: Curve): Child => drawCurve(curve, runs);
  const noKl =
    names.includes("entropy") &&
    card("KL divergence", "", empty("Not measured: the algorithm has no KL term."));
  const parts = sections.map(([title, keys]) => {
    const charts = keys.flatMap((key) => draw(curves[key]) || (key === "kl" && noKl) || []);
    return charts.length > 0 && [h("h2", "section", title), grid(charts)];
  });
  if (!parts.some(Boolean)) return empty("The curves will appear after the first step.");
  const own = { how: "As it is logged in metrics.jsonl.", axis: "value" };
  return [
    controls,
    h(
      "p",
      "how",
      "A faint line is each step, and a bold one its moving mean. Drag to zoom in, and double-click to zoom out.",
    ),
    runs.length > 1 && (await gaps(shown, runs)),
    runs.length > 1 && differences(runs),
    metric && draw({ ...own, title: metric, lines: logged({ [metric]: metric }) }),
    parts,
  ];
}
