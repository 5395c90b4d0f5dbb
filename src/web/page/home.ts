// The first screen when there are several things to show: the answer for each.
import type { Entry } from "../protocol.js";
import { headlinesOf, shownChange, shownVerdict, unitOf } from "./answer.js";
import { type Child, h } from "./dom.js";
import { type ForestRow, forest } from "./forest.js";
import { level, percent } from "./format.js";
import { paletteSize } from "./plot.js";
import { card, empty, entryTags, link, stateTag, table, tag } from "./widgets.js";

function nameOf({ id, about }: Entry): Child {
  return [link({ id }, h("b", "", id)), h("div", "aside", about)];
}

function tagsOf(entry: Entry): Child {
  return [entry.state !== "finished" && stateTag(entry), entryTags(entry)];
}

function resultOf(entry: Entry): Child {
  const headlines = headlinesOf(entry);
  if (headlines.length === 0) return entry.result;
  return headlines.map((one) => {
    const [before, after] = [one.before, one.after].map((value) => level(value, unitOf(one)));
    const name = headlines.length > 1 ? `${one.measure} on ${one.set}` : one.measure;
    return h(
      "div",
      "",
      `${name} ${before} → ${after} (${shownChange(one)}): ${shownVerdict(one).short.toLowerCase()}`,
    );
  });
}

export function home(tops: readonly Entry[]): Child {
  if (tops.length === 0) return empty("There is nothing here yet. A run will appear as soon as it starts.");
  const measured = tops.flatMap((entry): ForestRow[] => {
    const headlines = headlinesOf(entry).filter(({ measure }) => measure === "accuracy");
    return headlines.map((estimate) => {
      const { short, tone } = shownVerdict(estimate);
      const note = [
        `${percent(estimate.before)} → ${percent(estimate.after)} `,
        tag(short, tone),
        tagsOf(entry),
      ];
      const label = [nameOf(entry), headlines.length > 1 && h("div", "", `on ${estimate.set}`)];
      return { label, estimate, tone, note };
    });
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
          rest.map((entry) => [nameOf(entry), resultOf(entry), [stateTag(entry), entryTags(entry)]]),
          "words",
        ),
      ),
  ];
}
