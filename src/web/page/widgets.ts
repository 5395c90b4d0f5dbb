// The small parts that every view is made of.

import { useEffect, useState } from "preact/hooks";
import { sum } from "../../base/arrays.js";
import type { Entry } from "../protocol.js";
import { type Child, h, type Part, stateful } from "./dom.js";
import { count } from "./format.js";
import { type Changes, href } from "./route.js";

export type Tone = "good" | "bad" | "warn" | "live" | "plain";

/** What a view is given. */
export interface Context {
  entry: Entry;
  entries: readonly Entry[];
  /** Changes whenever what was read about the entry may be out of date. */
  version: string;
}

export interface Tab {
  name: string;
  draw(): Child | Promise<Child>;
}

/** `how` is the one line on how to read it. */
export function card(title: string, how: string, ...children: Child[]): Part {
  return h("section", "card", h("h2", "", title), how && h("p", "how", how), children);
}

export function grid(...cards: Child[]): Part {
  return h("div", "grid", cards);
}

export function tag(text: string, tone: Tone = "plain"): Part {
  return h("span", `tag ${tone}`, text);
}

export function link(to: Changes, ...children: Child[]): Part {
  return h("a", { href: href(to) }, children);
}

export function empty(...children: Child[]): Part {
  return h("p", "empty", children);
}

export function notice(message: string, tone: Tone = "warn"): Part {
  return h("p", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : undefined }, message);
}

export function button(label: string, click: () => void): Part {
  return h("button", { type: "button", on: { click } }, label);
}

function labelOf(heading: Child): string | undefined {
  return typeof heading === "string" ? heading : undefined;
}

/** The first cell of each row is its heading. Figures are set flush right. On a phone, a wide table's rows stack. */
export function table(head: Child[], rows: Child[][], kind: "figures" | "words" = "figures"): Part {
  const line = ([first, ...rest]: Child[]): Part =>
    h(
      "tr",
      "",
      h("th", { scope: "row" }, first),
      rest.map((cell, index) => h("td", { "data-label": labelOf(head[index + 1]) }, cell)),
    );
  const header = h(
    "tr",
    "",
    head.map((cell) => h("th", { scope: "col" }, cell)),
  );
  return h(
    "div",
    "scroll",
    h(
      "table",
      head.length > 4 ? `${kind} wide` : kind,
      h("thead", "", header),
      h("tbody", "", rows.map(line)),
    ),
  );
}

function field(label: string, control: Part): Part {
  return h("label", "field", h("span", "", label), control);
}

function enteredIn({ currentTarget }: Event): string {
  return (currentTarget as HTMLInputElement).value;
}

export function select(
  label: string,
  options: readonly (readonly [value: string | number, text: string])[],
  chosen: string | number | null | undefined,
  pick: (value: string) => void,
): Part {
  const props = {
    "aria-label": label,
    value: String(chosen ?? ""),
    on: { change: (event: Event) => pick(enteredIn(event)) },
  };
  return field(
    label,
    h(
      "select",
      props,
      options.map(([value, text]) => h("option", { key: value, value }, text)),
    ),
  );
}

interface InputProps {
  label: string;
  attributes: Record<string, string | number | undefined>;
  typed(value: string): void;
}

/** What is being typed stays in the field, whatever is drawn meanwhile. */
function Input({ label, attributes: { value = "", ...attributes }, typed }: InputProps): Child {
  const [draft, setDraft] = useState<string>();
  useEffect(() => {
    if (draft === undefined) return undefined;
    if (draft === String(value)) return setDraft(undefined);
    const timer = setTimeout(() => typed(draft), 200);
    return () => clearTimeout(timer);
  }, [draft, value]);
  const on = { input: (event: Event) => setDraft(enteredIn(event)) };
  const props = {
    type: "search",
    autocomplete: "off",
    "aria-label": label,
    ...attributes,
    value: draft ?? value,
    on,
  };
  return field(label, h("input", props));
}

/** Calls `typed` once the typing pauses. */
export function input(label: string, attributes: InputProps["attributes"], typed: InputProps["typed"]): Part {
  return stateful(Input, { label, attributes, typed });
}

/** What a reader should know before trusting a result. */
export function entryTags({ warnings, deviations = 0, superseded }: Entry): Child {
  return [
    superseded && tag("Superseded: not counted", "warn"),
    deviations > 0 && tag(count(deviations, "deviation"), "warn"),
    warnings > 0 && tag(count(warnings, "warning"), "warn"),
  ];
}

export function stateTag({ state, progress, kind }: Entry): Part {
  const unit = { run: "step", stages: "stage", study: "cell", evaluation: "" }[kind];
  const [done, all] = [progress?.done, progress?.all].map((amount) => amount?.toLocaleString("en"));
  if (state === "unreadable") return tag("Unreadable", "bad");
  if (state === "finished")
    return tag(progress ? `Finished, ${done} ${unit}${done === "1" ? "" : "s"}` : "Finished");
  const place = `${done} of ${all} ${unit}s`;
  if (state === "failed" && kind === "run" && progress && progress.done < progress.all)
    return tag(`Failed at step ${(progress.done + 1).toLocaleString("en")} of ${all}`, "bad");
  if (state === "failed") return tag(`Failed, ${place}`, "bad");
  return state === "running" ? tag(`Running, ${place}`, "live") : tag(`Stopped, ${place}`, "warn");
}

/** Parts of a whole as one bar, with a key that gives each its figure. */
export function stack(parts: { label: Child; size: number; figure: string; tone: string }[]): Part {
  const shown = parts.filter(({ size }) => size > 0);
  const total = sum(shown.map(({ size }) => size));
  const bar = shown.map(({ size, tone }) =>
    h("i", { class: tone, style: { flex: `${(100 * size) / total}` } }),
  );
  const key = parts.map(({ label, figure, tone }) => h("li", "", h("i", tone), h("b", "", figure), label));
  return h("div", "stack", h("div", { class: "bar", "aria-hidden": "true" }, bar), h("ul", "", key));
}
