// An answer can have the right value only because it is the question over again: `7 + 5` for 12.
// Paying for that would teach a model to copy.
import { plainCharacters } from "../expression/notation.js";
import { format, rational } from "../expression/rational.js";
import { descendants, keyOf, literalOf, type Node, usesOperator } from "../expression/tree.js";
import type { Answer } from "./answer.js";
import { membersOf } from "./members.js";

const OPERATIONS = "+ - * ^ ! binom sin cos tan log ln abs floor ceil gcd lcm".split(" ");
const ARITHMETIC = "+ - * / neg".split(" ");

export function squeezed(latex: string): string {
  return plainCharacters(latex)
    .replace(/\\(?:left|right|[,;! ])|[\s${}]/g, "")
    .replace(/\\[dt]frac/g, "\\frac")
    .replace(/\\times|\\cdot/g, "*");
}

function soleValue({ readings: [node] }: Answer): Node | undefined {
  const members = node ? membersOf(node) : [];
  const value = members.length === 1 ? members[0]?.values.at(-1) : undefined;
  return value?.kind === "quantity" ? value.args[0] : value;
}

function isReducible(node: Node): boolean {
  const [top, bottom] =
    node.kind === "apply" && node.op === "/" ? node.args.map((arg) => literalOf(arg)?.value) : [];
  return top?.d === 1n && bottom?.d === 1n && bottom.n > 0n && rational(top.n, bottom.n).d !== bottom.n;
}

export function isUnworked(
  gold: Answer,
  answer: Answer,
  { prompt, marked }: { prompt: string; marked: boolean },
): boolean {
  const [target, given] = [soleValue(gold), soleValue(answer)];
  if (!target || !given || literalOf(given) || keyOf(target) === keyOf(given)) return false;
  if (isReducible(given) && /lowest terms|simplest form|reduced (?:form|fraction)/i.test(prompt)) return true;
  const plain = literalOf(target)?.value;
  const computes = usesOperator(given, ...OPERATIONS) || (plain?.d === 1n && usesOperator(given, "/"));
  if (!computes || /illion|thousand|hundred|dozen/i.test(answer.words)) return false;
  if (!answer.words.includes("=") && squeezed(prompt).includes(squeezed(answer.text))) return true;

  const parts = descendants(given);
  if (
    !plain ||
    !parts.every((node) => node.kind === "number" || (node.kind === "apply" && ARITHMETIC.includes(node.op)))
  )
    return false;
  // Working that stops short of its result.
  if (!marked && usesOperator(given, "+", "-", "*")) return true;
  const stated = new Set(prompt.replace(/(?<=\d),(?=\d{3})/g, "").match(/\d+(?:\.\d+)?/g));
  return parts.every((node) => node.kind !== "number" || stated.has(format(node.value)));
}
