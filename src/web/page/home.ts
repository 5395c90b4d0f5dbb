// The first screen when there are several things to show: the answer for each.
import type { Entry } from "../protocol.js";
import { shownChange, shownVerdict } from "./answer.js";
import { paletteSize } from "./chart.js";
import { type Child, h } from "./dom.js";
import { type ForestRow, forest } from "./forest.js";
import { count, number, percent } from "./format.js";
import { card, empty, link, stateTag, table, tag } from "./widgets.js";

function nameOf({ id, about }: Entry): Child {
  return [link({ id }, h("b", "", id)), h("div", "aside", about)];
}

function tagsOf(entry: Entry): Child {
  return [
    entry.state !== "finished" && stateTag(entry),
    entry.warnings > 0 && tag(count(entry.warnings, "warning"), "warn"),
  ];
}

function resultOf({ headline, result }: Entry): string {
  if (!headline) return result ?? "";
  const { before, after, measure } = headline;
  const write = measure === "loss" ? number : percent;
  return `${measure} ${write(before)} → ${write(after)} (${shownChange(headline)}): ${shownVerdict(headline).short.toLowerCase()}`;
}

export function home(tops: readonly Entry[]): Child {
  if (tops.length === 0) return empty("There is nothing here yet. A run will appear as soon as it starts.");
  const measured = tops.flatMap((entry): ForestRow[] => {
    const estimate = entry.headline;
    if (estimate?.measure !== "accuracy") return [];
    const { short, tone } = shownVerdict(estimate);
    const note = [
      `${percent(estimate.before)} → ${percent(estimate.after)} `,
      tag(short, tone),
      tagsOf(entry),
    ];
    return [{ label: nameOf(entry), estimate, tone, note }];
  });
  const rest = tops.filter(({ headline }) => headline?.measure !== "accuracy");
  const [id, ...others] = tops
    .filter(({ kind, state }) => kind === "run" && state !== "unreadable")
    .sort((a, b) => (b.createdAt ?? "").localeCompare(a.createdAt ?? ""))
    .map((entry) => entry.id);
  const overlay =
    others.length < paletteSize
      ? "Overlay the runs' curves"
      : `Overlay the newest ${paletteSize} runs' curves`;
  return [
    measured.length > 0 &&
      card(
        "Did held-out accuracy improve?",
        "Each against its own start, on its own problems, with a 95% interval. A bar that crosses zero is no clear change.",
        forest(measured, { unit: "share", axis: "change in accuracy, in points" }),
      ),
    others.length > 0 &&
      h("p", "", link({ id, tab: "curves", with: others.slice(0, paletteSize - 1) }, overlay)),
    rest.length > 0 &&
      card(
        measured.length > 0 ? "The others" : "All that is here",
        "",
        table(
          ["Name", "Result", "State"],
          rest.map((entry) => [nameOf(entry), resultOf(entry), stateTag(entry)]),
          "words",
        ),
      ),
  ];
}
