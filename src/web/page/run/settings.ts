// A run's config, and how the configs of several runs differ.
import type { RunView } from "../../protocol.js";
import { type Child, h, type Part } from "../dom.js";
import { text } from "../format.js";
import { swatch } from "../plot.js";
import { card, grid, table } from "../widgets.js";
import type { NamedRun } from "./metrics.js";

/** Keys as `--set` names them. A short list of plain values stays whole. */
function flatten(value: unknown, key: string): [string, string][] {
  const isPlain = (one: unknown): boolean => typeof one !== "object" || one === null;
  if (isPlain(value) || (Array.isArray(value) && value.every(isPlain))) return [[key, text(value)]];
  return Object.entries(value as object).flatMap(([name, inner]) =>
    flatten(inner, key ? `${key}.${name}` : name),
  );
}

function settingsOf({ manifest: { config } }: RunView): [string, string][] {
  const { out: _, ...settings } = config;
  return flatten(settings, "");
}

function originOf({
  manifest: { config: _, format: __, createdAt: ___, ...origin },
}: RunView): [string, string][] {
  return flatten(origin, "");
}

function cell(value: string | undefined): Child {
  return value === undefined ? h("span", "aside", "not set") : h("code", "text", value);
}

export function differences(runs: readonly NamedRun[]): Part {
  const configs = runs.map(({ view }) => new Map([...settingsOf(view), ...originOf(view)]));
  const rows = [...new Set(configs.flatMap((config) => [...config.keys()]))]
    .filter((key) => new Set(configs.map((config) => config.get(key))).size > 1)
    .map((key) => [key, ...configs.map((config) => cell(config.get(key)))]);
  if (rows.length === 0) return card("What differs", "Nothing: these runs have the same config.");
  const head = runs.map(({ name }, colour) => [swatch({ colour }), name]);
  return card(
    "What differs",
    "Every setting on which these runs disagree.",
    table(["Setting", ...head], rows, "words"),
  );
}

export function settingsTab(view: RunView): Child {
  const list = (entries: [string, string][]): Part =>
    table(
      ["Setting", "Value"],
      entries.map(([key, value]) => [key, cell(value)]),
      "words",
    );
  const started: [string, string] = ["started", new Date(view.manifest.createdAt).toLocaleString()];
  return grid(
    card("Config", "As it was resolved, with every default filled in.", list(settingsOf(view))),
    card(
      "Origin",
      "What it ran on. Exact repetition needs all of this to match.",
      list([started, ...originOf(view)]),
    ),
  );
}
