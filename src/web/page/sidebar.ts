// The list of all that is shown. What lies inside a study or a run unfolds when it is opened.
import type { Entry } from "../protocol.js";
import { headlinesOf, shownVerdict, unitOf } from "./answer.js";
import { type Child, h, type Part } from "./dom.js";
import { change } from "./format.js";
import { href } from "./route.js";
import { shortName } from "./run/curves.js";

function mark(entry: Entry): Part {
  const { state, kind, superseded } = entry;
  if (superseded) return h("span", "plain", "superseded");
  if (state === "running") return h("span", "live", "running");
  if (state === "unreadable" || state === "failed") return h("span", "bad", state);
  const figures = headlinesOf(entry).map((one) =>
    h(
      "span",
      { class: `figure ${shownVerdict(one).tone}`, title: `${one.measure} on ${one.set}` },
      change(one.value, unitOf(one)),
    ),
  );
  return h("span", "plain", figures.length > 0 ? figures : kind);
}

export function sidebar(entries: readonly Entry[], current: Entry | undefined): Child {
  const isOpen = ({ id }: Entry): boolean => current?.id === id || current?.id.startsWith(`${id}/`) === true;
  const list = (parent: string | undefined): Child => {
    const level = entries.filter((entry) => entry.parent === parent);
    const items = level.map((entry) => {
      const { id } = entry;
      const props = {
        href: href({ id }),
        title: id,
        "aria-current": entry === current && "page",
      };
      const name = h("span", "name", parent === undefined ? id : (entry.label ?? shortName(entry, level)));
      return h("li", { key: id }, h("a", props, name, mark(entry)), isOpen(entry) && list(id));
    });
    return items.length > 0 && h("ul", "", items);
  };
  const all = h("a", { href: "#", "aria-current": !current && "page" }, "All results");
  return [entries.filter(({ parent }) => parent === undefined).length > 1 && all, list(undefined)];
}
