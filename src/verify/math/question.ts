// What the question's own words add to a comparison: an order to keep, or a name for the value.
import { at } from "../../base/arrays.js";
import { evaluateReal } from "../expression/evaluate.js";
import { attempt } from "../expression/limits.js";
import { compare } from "../expression/real.js";
import { descendants, type Node, variablesOf } from "../expression/tree.js";
import type { Answer } from "./answer.js";
import { membersOf } from "./members.js";
import { squeezed } from "./unworked.js";

/** `given` is any other order that the question sets. */
type Order = "ascending" | "descending" | "given";

const LOW = "(?:least|smallest|lowest|shortest)";
const HIGH = "(?:greatest|largest|highest|biggest|longest)";
const ASCENDING = new RegExp(
  `(?:ascending|increasing) order|${LOW} to (?:the )?${HIGH}|${LOW} first|从小到大`,
  "i",
);
const DESCENDING = new RegExp(
  `(?:descending|decreasing) order|${HIGH} to (?:the )?${LOW}|${HIGH} first|从大到小`,
  "i",
);
/** An order counts only in a sentence that asks for something, and not in one that sets the scene. */
const REQUEST =
  /(?<!\b(?:the|an?|this) )\b(?:list|arrange|sort|rank|write|give|enter|express|put|state|find|what|compute|determine|answers?)\b|^\W*order\b|排列/i;

function orderAskedIn(prompt: string): Order | undefined {
  if (/\bin any order\b/i.test(prompt)) return undefined;
  for (const sentence of prompt.split(/(?<=[.?。])\s/)) {
    const request = sentence.slice(REQUEST.exec(sentence)?.index ?? sentence.length);
    if (ASCENDING.test(request)) return "ascending";
    if (DESCENDING.test(request)) return "descending";
    if (/^(?:arrange|sort|rank|\W*order)\b.*\b(?:from|by|in order)\b/i.test(request)) return "given";
    if (/\b(?:respectively|in (?:that|this) order)\W*$/i.test(request) && !/\ball\b/.test(request))
      return "given";
  }
  return undefined;
}

function isChain(node: Node): node is Extract<Node, { kind: "relation" }> {
  return node.kind === "relation" && /^(?:<+|>+)$/.test(node.ops.join(""));
}

/** A list, or a chain such as `a < b < c`, as a tuple. Values with names of their own need no order. */
function inOrder(node: Node, order: Order): Node {
  const tuple = (args: Node[]): Node => ({ kind: "bracketed", brackets: "()", args });
  if (isChain(node) && order !== "given")
    return tuple((node.ops[0] === "<") === (order === "ascending") ? node.args : node.args.toReversed());
  if (node.kind !== "list" || node.joiner === "or") return node;
  const members = membersOf(node);
  return members.length === node.args.length ? tuple(members.map(({ values }) => at(values, 0))) : node;
}

/** Some data sets keep a gold in another order than the question asks for. */
function breaksOrder(gold: Node, order: Order): boolean {
  if (gold.kind !== "list" || order === "given") return false;
  const values = attempt(() => membersOf(gold).map(({ values }) => evaluateReal(at(values, 0)))) ?? [];
  const sorted = order === "ascending" ? values : values.toReversed();
  return sorted.some((value, index) => index > 0 && compare(at(sorted, index - 1), value) > 0);
}

/**
 * The value in a gold such as `m + n = 7`, if the left side is only the name of what was asked for: the question
 * holds it, or it is made of segments and areas such as `AB`.
 */
function namedValue(gold: Answer, prompt: string): Node | undefined {
  const [node] = gold.readings;
  if (node?.kind !== "relation" || node.ops.join() !== "=") return undefined;
  const [left, right] = [at(node.args, 0), at(node.args, 1)];
  if (left.kind === "symbol" || variablesOf(right).length > 0) return undefined;
  if (/\b(?:equation|locus|relation|condition|line|curve|plane)/i.test(prompt.slice(-200))) return undefined;
  const leaves = descendants(left).filter((part) => !("args" in part));
  const isGeometric = leaves.every((leaf) => leaf.kind === "symbol" && /^[A-Z]{2,}$/.test(leaf.name));
  const name = squeezed(gold.words.slice(0, gold.words.indexOf("=")));
  // Followed by a sign, it is a part of the problem's own equations.
  const [, ...afterEach] = squeezed(prompt).split(name);
  return isGeometric || afterEach.some((rest) => /^(?:[.?]|$)/.test(rest)) ? right : undefined;
}

/** The gold as this question means it, and how to read an answer alike. */
export function inLightOf(prompt: string, gold: Answer): { gold: Answer; read: (answer: Answer) => Answer } {
  const [first] = gold.readings;
  const order = first && (first.kind === "list" || isChain(first)) ? orderAskedIn(prompt) : undefined;
  if (first && order && !breaksOrder(first, order)) {
    const read = (one: Answer): Answer => ({
      ...one,
      readings: one.readings.map((node) => inOrder(node, order)),
    });
    return { gold: read(gold), read };
  }
  const value = namedValue(gold, prompt);
  return { gold: value ? { ...gold, readings: [...gold.readings, value] } : gold, read: (answer) => answer };
}
