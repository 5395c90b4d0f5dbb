// What each reward term did to the advantages, and so to the gradient.
import type { RunView } from "../../protocol.js";
import { type Child, h } from "../dom.js";
import { count, type Figure, number, percent } from "../format.js";
import { type Context, card, empty, grid, link, notice, stack, table } from "../widgets.js";
import { type Curve, curves, drawCurve, matching } from "./metrics.js";

const columns: [key: string, title: string, meaning: string, write: (value: Figure) => string][] = [
  ["spread", "Spread", "its deviation within a group. At 0 it gives no gradient.", number],
  ["separates", "Decides alone", "the groups where only it tells completions apart.", percent],
  [
    "response",
    "Response",
    "how its effect there grows when its weight doubles. 100% is a true dial, and 0% means that the weight cancels.",
    percent,
  ],
  ["contested", "With the outcome", "the groups where it differs and the outcome does too.", percent],
  [
    "influence",
    "Influence",
    "how far the advantages in those groups would move without it, against their size. Near 0%, it is swamped.",
    percent,
  ],
  ["displacement", "Displacement", "how far it moves a typical advantage where outcomes differ.", number],
];

const overTime: Curve[] = [
  curves.terms,
  {
    title: "Spread by term",
    how: "A term teaches only while it differs within groups.",
    axis: "deviation within groups",
    lines: matching(/^terms\/(.+)\/spread$/),
  },
  {
    title: "Displacement by term",
    how: "How far each term moves an advantage in groups whose outcomes differ.",
    axis: "change in advantage",
    lines: matching(/^terms\/(.+)\/displacement$/),
  },
  curves.signal,
];

export function rewardsTab({ entry: { id } }: Context, view: RunView): Child {
  const { metrics, sentences } = view.diagnosis;
  const groups = metrics["groups/judged"];
  if (!groups) return empty("No group of completions has been judged in this run.");
  const part = (key: string, label: Child, tone: string) => {
    const size = metrics[`groups/${key}`] ?? 0;
    return { label, size, figure: percent(size), tone };
  };
  const terms = Object.keys(metrics).flatMap((key) => /^terms\/(.+)\/spread$/.exec(key)?.[1] ?? []);
  // All but the spread measure a term against the outcome, so they say nothing of the outcome itself.
  const rows = terms.map((term) => {
    const isOutcome = view.terms.some(({ name, outcome }) => outcome && name === term);
    const figure = (key: string): Figure =>
      isOutcome && key !== "spread" ? undefined : metrics[`terms/${term}/${key}`];
    return [
      isOutcome ? `${term} (the outcome)` : term,
      ...columns.map(([key, , , write]) => write(figure(key))),
    ];
  });
  const warnings = view.warnings.filter(({ kind }) => terms.some((term) => kind.endsWith(`:${term}`)));
  return [
    warnings.map(({ step, message }) => notice(`As it stood at step ${step}: ${message}`)),
    card(
      "Did the rewards reach the gradient?",
      `Of ${count(groups, "group")}. The outcome teaches only where a group has both right and wrong completions.`,
      stack([
        part("mixed", link({ id, tab: "rollouts", verdict: "mixed" }, "mixed"), "live"),
        part("all_right", "all right", "faint"),
        part("all_wrong", "all wrong", "warn"),
      ]),
      h(
        "ul",
        "sentences",
        sentences.map((sentence) => h("li", "", sentence)),
      ),
    ),
    card(
      "Each term",
      "Over the whole run. Each term is set against the outcome. A dash means that no group could give the figure.",
      table(["Term", ...columns.map(([, title]) => title)], rows),
      h(
        "ul",
        "glossary",
        columns.map(([, title, meaning]) => h("li", "", h("b", "", `${title}: `), meaning)),
      ),
    ),
    grid(overTime.map((curve) => drawCurve(curve, [{ name: id, view }]))),
  ];
}
