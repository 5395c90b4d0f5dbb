// Whether two parsed answers are the same: lists in any order, tuples and matrices in order, and so on down.
import { at } from "../../base/arrays.js";
import { spend } from "../expression/limits.js";
import {
  apply,
  descendants,
  keyOf,
  literalOf,
  type Node,
  substitute,
  symbol,
  symbolsOf,
  variablesOf,
} from "../expression/tree.js";
import { dimensionOf } from "../expression/units.js";
import { type Member, membersOf } from "./members.js";
import { sameRegion } from "./regions.js";
import { sameRelation } from "./relations.js";
import { sameScalar } from "./scalars.js";

function inOrder(gold: Node[], answer: Node[]): boolean {
  return gold.length === answer.length && gold.every((item, index) => sameNode(item, at(answer, index)));
}

function inAnyOrder<T>(gold: T[], answer: T[], same: (gold: T, answer: T) => boolean): boolean {
  if (gold.length !== answer.length) return false;
  const left = [...answer];
  return gold.every((item) => {
    const index = left.findIndex((other) => same(item, other));
    return index >= 0 && left.splice(index, 1).length === 1;
  });
}

/** Rows and columns, counting `[[1, 2], [3, 4]]` as a matrix and a tuple as a column. */
function gridOf(node: Node): { columns: number; args: Node[] } | undefined {
  if (node.kind === "matrix") return node;
  if (node.kind === "apply" && node.op === "*") {
    const [scale, grid] = [at(node.args, 0), at(node.args, 1)];
    if (grid.kind === "matrix") return { ...grid, args: grid.args.map((cell) => apply("*", scale, cell)) };
  }
  if (node.kind !== "bracketed" || !["()", "[]"].includes(node.brackets)) return undefined;
  const rows = node.args.map((row) => (row.kind === "bracketed" ? row.args : [row]));
  const columns = at(rows, 0).length;
  return rows.every((row) => row.length === columns) ? { columns, args: rows.flat() } : undefined;
}

function sameGrid(gold: Node, answer: Node): boolean {
  const [a, b] = [gridOf(gold), gridOf(answer)];
  if (!a || !b) return false;
  // A tuple doesn't say whether it is a row or a column.
  const isTuple = (node: Node, columns: number): boolean => node.kind === "bracketed" && columns === 1;
  const isRow = ({ columns, args }: typeof a): boolean => columns === args.length;
  const fits =
    a.columns === b.columns ||
    (isTuple(gold, a.columns) && isRow(b)) ||
    (isTuple(answer, b.columns) && isRow(a));
  return fits && inOrder(a.args, b.args);
}

function sameRatio(gold: Node[], answer: Node[]): boolean {
  const relative = (parts: Node[]): Node[] => parts.slice(1).map((part) => apply("/", part, at(parts, 0)));
  return inOrder(gold, answer) || inOrder(relative(gold), relative(answer));
}

/** `kπ` and `nπ` are one family of angles. */
function withGoldCounter(gold: Node, answer: Node): Node {
  const [ours, theirs] = [variablesOf(gold), variablesOf(answer)];
  const isCounter = (names: string[]): boolean => /^[kmn]$/.test(names.join());
  if (!isCounter(ours) || !isCounter(theirs) || !symbolsOf(gold).includes("π")) return answer;
  return substitute(answer, new Map([[at(theirs, 0), symbol(at(ours, 0))]]));
}

function sameValue(gold: Node, answer: Node): boolean {
  spend(10);
  if (gold.kind === "quantity" && answer.kind === "quantity") {
    const [a, b] = [dimensionOf(gold.unit), dimensionOf(answer.unit)];
    // `dollars` may shorten `dollars per hour`, but `miles` is not `miles per hour`.
    if (a && b && a !== b && !(a.startsWith("dollar") && b.startsWith("dollar"))) return false;
  }
  // A bare 30 may be 30°, but 30 radians is not.
  const inRadians = (node: Node): boolean =>
    node.kind === "quantity" && dimensionOf(node.unit) === "rad" && !!literalOf(node.args[0])?.value.n;
  const inDegrees = (node: Node): boolean => node.kind === "apply" && node.op === "°";
  if ((inRadians(gold) && inDegrees(answer)) || (inDegrees(gold) && inRadians(answer))) return false;
  if (gold.kind === "quantity")
    return sameValue(gold.args[0], answer.kind === "quantity" ? answer.args[0] : answer);
  if (answer.kind === "quantity") return sameValue(gold, answer.args[0]);
  if (gold.kind === "relation" && answer.kind === "relation") return sameRelation(gold, answer);
  if (gold.kind === "bracketed" && answer.kind === "bracketed") {
    const asList = gold.args.length > 2 && [gold, answer].every(({ brackets }) => /\(\)|\[\]/.test(brackets));
    if (gold.brackets !== answer.brackets && !asList) return false;
    return gold.brackets === "{}" ? sameNode(gold, answer) : inOrder(gold.args, answer.args);
  }
  if (gridOf(gold) || gridOf(answer)) return sameGrid(gold, answer);
  if (gold.kind === "apply" && answer.kind === "apply" && gold.op === answer.op) {
    if (gold.op === ":") return sameRatio(gold.args, answer.args);
  }
  return sameScalar(gold, withGoldCounter(gold, answer));
}

function sameName(gold: Node, answer: Node): boolean {
  if (gold.kind === "words" || answer.kind === "words")
    return gold.kind !== answer.kind || keyOf(gold) === keyOf(answer);
  if (gold.kind === "call" && answer.kind === "call") {
    const constants = ({ args }: typeof gold): string =>
      args.map((arg) => (arg.kind === "symbol" ? "" : keyOf(arg))).join();
    return gold.name === answer.name && constants(gold) === constants(answer);
  }
  return gold.kind !== answer.kind || keyOf(gold).toLowerCase() === keyOf(answer).toLowerCase();
}

function sameLabelled(goldLabel: Node, gold: Node, answerLabel: Node, answer: Node): boolean {
  if (goldLabel.kind === "bracketed" && answerLabel.kind === "bracketed") {
    if (gold.kind !== "bracketed" || answer.kind !== "bracketed") return false;
    if (gold.args.length !== goldLabel.args.length || answer.args.length !== answerLabel.args.length)
      return false;
    const pairs = (label: Node[], values: Node[]): [Node, Node][] =>
      label.map((name, index) => [name, at(values, index)]);
    return inAnyOrder(pairs(goldLabel.args, gold.args), pairs(answerLabel.args, answer.args), (a, b) =>
      sameLabelled(...a, ...b),
    );
  }
  if (!sameName(goldLabel, answerLabel)) return false;
  if (goldLabel.kind !== "call" || answerLabel.kind !== "call") return sameNode(gold, answer);
  // `f(m) = 2m` is `f(n) = 2n`.
  const renames = answerLabel.args.flatMap((arg, index) =>
    arg.kind === "symbol" ? [[arg.name, at(goldLabel.args, index)] as const] : [],
  );
  return sameNode(gold, substitute(answer, new Map(renames)));
}

/** `m + n = 7` or `\sin θ = 1` gives the value of what was asked for, but `x + 1 = 7` is still to be solved. */
function namesAQuantity(left: Node, right: Node): boolean {
  const parts = descendants(left);
  const exponents = parts.flatMap((part) =>
    part.kind === "apply" && part.op === "^" ? [at(part.args, 1)] : [],
  );
  const numbers = parts.filter(
    (part) => part.kind === "number" && !(variablesOf(left).length > 1 && exponents.includes(part)),
  );
  return numbers.length === 0 && variablesOf(right).length === 0 && literalOf(right)?.value.n !== 0n;
}

function sameMember(gold: Member, answer: Member): boolean {
  const isBare = (member: Member): boolean => !member.equation || !!member.label;
  if (isBare(gold) && isBare(answer)) {
    const same = (a: Node, b: Node): boolean =>
      gold.label && answer.label
        ? sameLabelled(gold.label, a, answer.label, b)
        : sameValue(a, b) || sameRegion(a, b);
    if (gold.values.some((a) => answer.values.some((b) => same(a, b)))) return true;
  }
  if (gold.equation && answer.equation) return sameRelation(gold.equation, answer.equation);
  if (!answer.equation || answer.label) return false;
  const [left, right] = [at(answer.equation.args, 0), at(answer.equation.args, 1)];
  return (
    (namesAQuantity(left, right) || sameScalar(left, right)) &&
    gold.values.some((value) => sameValue(value, right))
  );
}

/** The coordinates of a lone point, against a bare list of as many values. */
function pointAsList(point: Member[], list: Member[], listNode: Node): [Node[], Node[]] | undefined {
  const value = point.length === 1 ? at(at(point, 0).values, 0) : undefined;
  if (value?.kind !== "bracketed" || value.brackets !== "()" || list.some(({ label }) => label))
    return undefined;
  return listNode.kind === "list" && listNode.joiner !== "or"
    ? [value.args, list.map(({ values }) => at(values, 0))]
    : undefined;
}

/** `x_1 = 2, x_2 = 3` numbers the roots in no particular order. */
function asRoots(members: Member[]): Member[] {
  const { label, values } = at(members, 0);
  const names =
    label?.kind === "bracketed" ? label.args.map((name) => (name.kind === "symbol" ? name.name : "")) : [];
  const [point] = values;
  const numbered = names.length > 0 && names.every((name, index) => name === `${names[0]?.[0]}_${index + 1}`);
  return members.length === 1 && numbered && point?.kind === "bracketed"
    ? point.args.map((root) => ({ values: [root] }))
    : members;
}

export function sameNode(gold: Node, answer: Node): boolean {
  const [golds, answers] = [membersOf(gold), membersOf(answer)];
  if (inAnyOrder(golds, answers, sameMember)) return true;
  // The same answer twice, as in `1/2 or 0.5`.
  if (
    golds.length === 1 &&
    answer.kind === "list" &&
    answers.every((member) => sameMember(at(golds, 0), member))
  )
    return true;
  // A gold may give one value in two forms, as in `4097 or 2^{12} + 1`.
  const isOneValue = (): boolean => golds.every((member) => sameMember(at(golds, 0), member));
  if (gold.kind === "list" && gold.joiner === "or" && answers.length === 1 && isOneValue())
    return golds.some((member) => sameMember(member, at(answers, 0)));
  if (golds.length !== answers.length) {
    if (inAnyOrder(asRoots(golds), asRoots(answers), sameMember)) return true;
    const goldPoint = pointAsList(golds, answers, answer);
    if (goldPoint && inOrder(...goldPoint)) return true;
    // An unlabelled `(2, 3)` may be an interval, which is not the two numbers 2 and 3.
    const answerPoint = (at(answers, 0).label || golds.length > 2) && pointAsList(answers, golds, gold);
    if (answerPoint && inOrder(answerPoint[1], answerPoint[0])) return true;
  }
  return sameRegion(gold, answer);
}
