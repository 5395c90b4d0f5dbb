// The text filter that rollouts and problems share, and the marking of what it found.
import { escapeRegExp } from "../../base/regexp.js";
import type { TextQuery } from "../protocol.js";
import { type Child, h } from "./dom.js";
import { type Changes, replace, route } from "./route.js";
import { input, select } from "./widgets.js";

export function textQuery(): TextQuery {
  return {
    text: route().get("text") ?? undefined,
    within: route().get("within") === "completions" ? "completions" : undefined,
  };
}

/** `reset` takes the list back to its start. */
export function searchBox(reset: Changes): Child {
  const { text = "", within } = textQuery();
  const places = [
    ["", "Prompts, completions and reasons"],
    ["completions", "Completions only"],
  ] as const;
  return [
    input("Text", { value: text }, (value) => replace({ ...reset, text: value })),
    select("Look in", places, within ?? "", (value) => replace({ ...reset, within: value })),
  ];
}

/** The text, with each match of the filter marked. */
export function marked(text: string, part: "completion" | "other"): Child {
  const { text: sought, within } = textQuery();
  if (!sought || (within && part !== "completion")) return text;
  const pattern = new RegExp(`(${escapeRegExp(sought)})`, "iu");
  return text.split(pattern).map((piece, index) => (index % 2 === 1 ? h("span", "found", piece) : piece));
}
