// The small parts that every view is made of.
import type { Entry } from "../protocol.js";
import { type Child, h } from "./dom.js";
import { type Changes, href } from "./route.js";

export type Tone = "good" | "bad" | "warn" | "live" | "plain";

/** What a view is given. */
export interface Context {
  entry: Entry;
  entries: readonly Entry[];
}

export interface Tab {
  name: string;
  /** It keeps the reader's place, so new data does not redraw it. */
  still?: boolean;
  draw(): Child | Promise<Child>;
}

/** `how` is the one line on how to read it. */
export function card(title: string, how: string, ...children: Child[]): HTMLElement {
  return h("section", "card", h("h2", "", title), how && h("p", "how", how), children);
}

export function grid(...cards: Child[]): HTMLElement {
  return h("div", "grid", cards);
}

export function tag(text: string, tone: Tone = "plain"): HTMLElement {
  return h("span", `tag ${tone}`, text);
}

export function link(to: Changes, ...children: Child[]): HTMLElement {
  return h("a", { href: href(to) }, children);
}

export function empty(...children: Child[]): HTMLElement {
  return h("p", "empty", children);
}

export function notice(message: string, tone: Tone = "warn"): HTMLElement {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : undefined }, message);
}

export function button(label: string, click: () => void): HTMLButtonElement {
  return h("button", { type: "button", on: { click } }, label);
}

/** The first cell of each row is its heading. Figures are set flush right. */
export function table(head: Child[], rows: Child[][], kind: "figures" | "words" = "figures"): HTMLElement {
  const line = ([first, ...rest]: Child[]): HTMLElement =>
    h(
      "tr",
      "",
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", "", cell)),
    );
  const header = h(
    "tr",
    "",
    head.map((cell) => h("th", { scope: "col" }, cell)),
  );
  return h("div", "scroll", h("table", kind, h("thead", "", header), h("tbody", "", rows.map(line))));
}

export function field(label: string, control: HTMLElement): HTMLElement {
  control.setAttribute("aria-label", label);
  return h("label", "field", h("span", "", label), control);
}

export function select(
  label: string,
  options: readonly (readonly [value: string | number, text: string])[],
  chosen: string | number | null | undefined,
  pick: (value: string) => void,
): HTMLElement {
  const control = h(
    "select",
    { on: { change: () => pick(control.value) } },
    options.map(([value, text]) => h("option", { value, selected: String(value) === String(chosen) }, text)),
  );
  return field(label, control);
}

/** Calls `typed` once the typing pauses. */
export function input(
  label: string,
  attributes: Record<string, string | number | undefined>,
  typed: (value: string) => void,
): HTMLElement {
  let timer: number | undefined;
  const wait = (): void => {
    clearTimeout(timer);
    timer = window.setTimeout(() => control.isConnected && typed(control.value), 200);
  };
  const control = h("input", { type: "search", autocomplete: "off", ...attributes, on: { input: wait } });
  return field(label, control);
}

export function stateTag({ state, progress, kind }: Entry): HTMLElement {
  const unit = { run: "step", stages: "stage", study: "cell", evaluation: "" }[kind];
  const [done, all] = [progress?.done, progress?.all].map((amount) => amount?.toLocaleString("en"));
  if (state === "unreadable") return tag("Unreadable", "bad");
  if (state === "finished")
    return tag(progress ? `Finished, ${done} ${unit}${done === "1" ? "" : "s"}` : "Finished");
  const place = `${done} of ${all} ${unit}s`;
  if (state === "failed") return tag(`Failed, ${place}`, "bad");
  return state === "running" ? tag(`Running, ${place}`, "live") : tag(`Stopped, ${place}`, "warn");
}

/** Parts of a whole as one bar, with a key that gives each its figure. */
export function stack(parts: { label: Child; size: number; figure: string; tone: string }[]): HTMLElement {
  const shown = parts.filter(({ size }) => size > 0);
  const total = shown.reduce((sum, { size }) => sum + size, 0);
  const bar = shown.map(({ size, tone }) =>
    h("i", { class: tone, style: { flex: `${(100 * size) / total}` } }),
  );
  const key = parts.map(({ label, figure, tone }) => h("li", "", h("i", tone), h("b", "", figure), label));
  return h("div", "stack", h("div", { class: "bar", "aria-hidden": "true" }, bar), h("ul", "", key));
}
