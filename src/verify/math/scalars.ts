// Whether two expressions have the same value: exactly if they are rational, to 80 digits if they are not,
// and at a fixed set of points if they have variables.
import { deriveSeed } from "../../base/random.js";
import { evaluate, evaluateReal, type Scope, sameValue } from "../expression/evaluate.js";
import { attempt } from "../expression/limits.js";
import { difference, expand } from "../expression/polynomial.js";
import { compare, magnitude, type Rational, rational, roundsTo } from "../expression/rational.js";
import { isExact, toRational } from "../expression/real.js";
import { descendants, keyOf, literalOf, type Node, usesOperator, variablesOf } from "../expression/tree.js";

/** How many significant digits let a decimal stand for a value whose decimals never end. */
const ANSWER_DIGITS = 6;
/** A gold that is written as a decimal was usually rounded because the problem asked for it. */
const GOLD_DIGITS = 4;
const POINTS_NEEDED = 3;

function continuousValue(name: string, point: number): Rational {
  const random = deriveSeed(name, point);
  // Two points lie in (0, 1) for arcsin, and the later ones reach far out and below zero.
  const reach = point < 2 ? 96 : point < 12 ? 600 : 97 * 4 ** (point % 6);
  const negative = point === 5 || (point > 5 && random % 2 === 0);
  const top = BigInt(1 + (Math.floor(random / 2) % reach));
  return rational(negative ? -top : top, 97n);
}

/** Values for the variables, chosen so that expressions which differ anywhere are likely to differ here. */
export function samplePoints(nodes: Node[], names: string[]): Map<string, Rational>[] {
  const uses = (...ops: string[]): boolean => nodes.some((node) => usesOperator(node, ...ops));
  const counts = uses("!", "!!", "binom", "gcd", "lcm");
  const inExponent = nodes
    .flatMap((node) => descendants(node))
    .flatMap((part) =>
      part.kind === "apply" && part.op === "^" && part.args[1] ? variablesOf(part.args[1]) : [],
    );
  const steps = uses("floor", "ceil");
  const isWhole = (name: string): boolean =>
    counts || ((steps || inExponent.includes(name)) && !/^[xyztθ]/.test(name));
  const length = counts || steps || uses("abs", "min", "max") ? 30 : 8;
  return Array.from({ length }, (_, point) => {
    // The first whole variable runs through every small remainder, which is where floors differ.
    const wholeValue = (name: string, index: number): Rational => {
      const small = index === 0 ? point : deriveSeed(name, point) % 20;
      return rational(BigInt(1 + (point > 25 && !counts && inExponent.length === 0 ? small * 137 : small)));
    };
    return new Map(
      names.map((name, index) => [
        name,
        isWhole(name) ? wholeValue(name, index) : continuousValue(name, point),
      ]),
    );
  });
}

/** Undefined if too few points could be worked out to tell. */
function sameAtPoints(a: Node, b: Node, scope: Scope): boolean | undefined {
  const names = [...new Set([...variablesOf(a), ...variablesOf(b)])].sort();
  const points = names.length === 0 ? [new Map<string, Rational>()] : samplePoints([a, b], names);
  // `ln x` is not `ln |x|`, though they agree wherever both are defined.
  const domainMatters = usesOperator(a, "abs") !== usesOperator(b, "abs");
  let agreed = 0;
  for (const values of points) {
    const [x, y] = [a, b].map((node) => attempt(() => evaluate(node, { ...scope, values })));
    const same = x && y ? attempt(() => sameValue(x, y)) : undefined;
    if (same === false || (names.length > 0 && domainMatters && !x !== !y)) return false;
    if (same) agreed++;
  }
  return agreed >= Math.min(POINTS_NEEDED, points.length) ? true : undefined;
}

function unmarked(node: Node): Node {
  if (node.kind === "quantity") return unmarked(node.args[0]);
  return node.kind === "apply" && (node.op === "%" || node.op === "°") && node.args[0] ? node.args[0] : node;
}

/** Whether `shown` is a decimal of at least `digits` digits that rounds `exact`, whose decimals never end. */
function isRounded(shown: Node, exact: Node, digits: number, scope: Scope): boolean {
  const literal = literalOf(unmarked(shown));
  if (!literal?.places || literal.places < digits - 3 || variablesOf(exact).length > 0) return false;
  const { value, places } = literal;
  if ((magnitude(value.n) * 10n ** BigInt(places)) / value.d < 10n ** BigInt(digits - 1)) return false;
  const bothInDegrees = usesOperator(shown, "°") && usesOperator(exact, "°");
  const target = attempt(() => evaluateReal(exact, bothInDegrees ? { ...scope, dropMarks: true } : scope));
  if (target === undefined || (isExact(target) && 10n ** 200n % target.d === 0n)) return false;
  // The decimal is compared in its own unit, be that percent or degrees.
  const inOwnUnit = evaluateReal({ kind: "apply", op: "/", args: [exact, shown] }, scope);
  const ratio = toRational(inOwnUnit);
  const scaled = rational(ratio.n * value.n, ratio.d * value.d);
  // A double's last digit is often off, so long decimals are held to 14 places.
  return roundsTo(scaled, value, Math.min(places, 14), true);
}

function conventions(gold: Node, answer: Node): Scope[] {
  const [goldMarked, answerMarked] = [gold, answer].map((node) => usesOperator(node, "%", "°"));
  // A probability of 0.5 is not 0.5%, though a gold of 35 may well be a percentage.
  const small = literalOf(gold)?.value;
  const ambiguous = small !== undefined && magnitude(small.n) < small.d && usesOperator(answer, "%");
  const marks: Scope[] = goldMarked !== answerMarked && !ambiguous ? [{}, { dropMarks: true }] : [{}];
  const hasLog = usesOperator(gold, "log") || usesOperator(answer, "log");
  return hasLog ? marks.flatMap((scope) => [scope, { ...scope, commonLog: true }]) : marks;
}

export function sameScalar(gold: Node, answer: Node): boolean {
  if (keyOf(gold) === keyOf(answer)) return true;
  // Numbers as written need no evaluating, unless one has decimals that may round the other.
  const [first, second] = [literalOf(gold), literalOf(answer)];
  if (first && second && !first.places && !second.places) return compare(first.value, second.value) === 0;
  return conventions(gold, answer).some((scope) => {
    const same = sameAtPoints(gold, answer, scope);
    if (same === undefined) return attempt(() => difference(expand(gold), expand(answer)).top.size === 0);
    return (
      same ||
      attempt(
        () => isRounded(answer, gold, ANSWER_DIGITS, scope) || isRounded(gold, answer, GOLD_DIGITS, scope),
      )
    );
  });
}

/** Whether `shown` restates `exact` to fewer digits, as in `2/3 ≈ 0.67`. */
export function approximates(shown: Node, exact: Node): boolean {
  const literal = literalOf(unmarked(shown));
  if (!literal?.places || variablesOf(exact).length > 0) return false;
  const { value, places } = literal;
  const target = attempt(() => toRational(evaluateReal(exact, { dropMarks: true })));
  if (!target) return false;
  const percent = usesOperator(shown, "%") && !usesOperator(exact, "%");
  return roundsTo(percent ? rational(target.n * 100n, target.d) : target, value, places, true);
}
