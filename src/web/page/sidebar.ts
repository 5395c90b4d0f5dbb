// The list of all that is shown. What lies inside a study or a run unfolds when it is opened.
import type { Entry } from "../protocol.js";
import { shownVerdict, unitOf } from "./answer.js";
import { type Child, h } from "./dom.js";
import { change } from "./format.js";
import { href } from "./route.js";
import { shortName } from "./run/curves.js";

function mark({ state, headline, kind }: Entry): HTMLElement {
  if (state === "running") return h("span", "live", "running");
  if (state === "unreadable" || state === "failed") return h("span", "bad", state);
  if (!headline) return h("span", "plain", kind);
  return h("span", shownVerdict(headline).tone, change(headline.value, unitOf(headline)));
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
        "data-name": id,
        "aria-current": entry === current && "page",
      };
      const name = h("span", "name", parent === undefined ? id : shortName(entry, level));
      return h("li", "", h("a", props, name, mark(entry)), isOpen(entry) && list(id));
    });
    return items.length > 0 && h("ul", "", items);
  };
  const all = h("a", { href: "#", "aria-current": !current && "page" }, "All results");
  return [entries.filter(({ parent }) => parent === undefined).length > 1 && all, list(undefined)];
}
