import { z } from "zod";
import type { Row } from "../../data/types.js";
import { defineBuiltIn } from "../built-in.js";
import { attempt, MathFault } from "../expression/limits.js";
import {
  add,
  divide,
  equal,
  format,
  multiply,
  negate,
  parseDecimal,
  type Rational,
  subtract,
} from "../expression/rational.js";
import type { Verdict } from "../types.js";
import { markedAnswers } from "./marked.js";

const longestExpression = 1000;

interface Puzzle {
  numbers: Rational[];
  target: Rational;
}

/** The puzzle that a row poses, in its own columns or, as verl has it, inside its answer. */
export function puzzleOf(row: Row): Puzzle | undefined {
  const nested = (typeof row.answer === "object" ? (row.answer ?? {}) : {}) as Partial<Row>;
  const given = row.numbers ?? row.nums ?? nested.numbers ?? nested.nums;
  const list = typeof given === "string" ? given.split(/[\s,;[\]()]+/).filter(Boolean) : given;
  if (!Array.isArray(list) || list.length === 0) return undefined;
  const read = (value: unknown): Rational => parseDecimal(String(value).trim());
  return attempt(() => ({
    numbers: list.map(read),
    target: read(row.target ?? nested.target ?? row.answer),
  }));
}

/** Rewrites the ways in which models write the four operations as `+ - * /` and round brackets. */
function plain(line: string): string {
  let text = line
    .replace(/\\(?:left|right|[,;! ()[\]])|[$`]/g, " ")
    .replace(/(?<![\d)] ?)\*\*|\*\*(?! ?[\d(])/g, " ")
    .replace(/^ ?[-*] /, "")
    .replace(/\\(?:times|cdot)|[×·∗]|(?<=[\d)] ?)x(?= ?[\d(])/g, "*")
    .replace(/\\div|÷/g, "/")
    // Dropped as prose, a function would leave its argument to count. As a power it is refused.
    .replace(/\\?\b(?:sqrt|log|ln|abs|floor|ceil)(?= ?[({\d])|[√²³]/g, "^")
    .replace(/[−–]/g, "-");
  for (let depth = 0; depth < 8; depth++)
    text = text.replace(/\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}/g, "(($1)/($2))");
  return text.replace(/[[{]/g, "(").replace(/[\]}]/g, ")");
}

/** The calculations in a line. Of a chain such as `(1+2)*3 = 3*3 = 9`, the first is the one that counts. */
function expressionsIn(line: string): string[] {
  if (line.length > 10 * longestExpression) return [];
  const chains = plain(line).split(/[^\d+\-*/^%().=\s]|\.(?!\d)/);
  return chains.flatMap(
    (chain) =>
      chain
        .split("=")
        .find((side) => /[\d)]\s*[-+*/^%]/.test(side))
        ?.trim() ?? [],
  );
}

function answersIn(response: string): string[] {
  const marked = markedAnswers(response);
  const inMarks = marked.slice(0, 50).flatMap((answer) => expressionsIn(answer.replace(/\s+/g, " ")));
  if (inMarks.length > 0) return inMarks;
  // Models often box the target, and leave the expression on the line before.
  for (const line of response.trimEnd().split("\n").slice(-20).reverse()) {
    const found = expressionsIn(line.replace(/\s+/g, " "));
    if (found.length > 0) return found;
  }
  const [only = response, ...others] = marked;
  return others.length === 0 && /^\d+$/.test(only.trim()) ? [only.trim()] : [];
}

/** The exact value, and each number that went into it. Throws a MathFault. */
function evaluate(expression: string): { value: Rational; used: Rational[] } {
  const tokens = (expression.match(/\d+(?:\.\d+)?|\S/g) ?? []).reverse();
  const used: Rational[] = [];
  const take = (token: string): boolean => tokens.at(-1) === token && tokens.pop() !== undefined;
  const refuse = (): never => {
    throw new MathFault("syntax", "only + - * / and brackets may join the numbers");
  };
  const factor = (): Rational => {
    if (take("-")) return negate(factor());
    if (take("(")) {
      const inner = total();
      return take(")") ? inner : refuse();
    }
    const token = tokens.pop() ?? "";
    const number = /^\d/.test(token) ? parseDecimal(token) : refuse();
    used.push(number);
    return number;
  };
  const product = (): Rational => {
    for (let value = factor(); ; ) {
      if (take("*") || tokens.at(-1) === "(") value = multiply(value, factor());
      else if (take("/")) value = divide(value, factor());
      else return value;
    }
  };
  const total = (): Rational => {
    for (let value = product(); ; ) {
      if (take("+")) value = add(value, product());
      else if (take("-")) value = subtract(value, product());
      else return value;
    }
  };
  const value = total();
  return tokens.length > 0 ? refuse() : { value, used };
}

function faultOf(expression: string, { numbers, target }: Puzzle, useAll: boolean): string | undefined {
  if (expression.length > longestExpression) return `the expression is over ${longestExpression} characters`;
  try {
    const { value, used } = evaluate(expression);
    const left = [...numbers];
    for (const number of used) {
      const index = left.findIndex((given) => equal(given, number));
      if (index >= 0) left.splice(index, 1);
      else if (numbers.some((given) => equal(given, number))) return `${format(number)} is used too often`;
      else return `${format(number)} is not one of the numbers`;
    }
    if (useAll && left.length > 0) return `${left.map(format).join(", ")} left unused`;
    return equal(value, target) ? undefined : `it makes ${format(value)}, not ${format(target)}`;
  } catch (error) {
    if (error instanceof MathFault) return error.message;
    throw error;
  }
}

function compact(expression: string): string {
  return expression.replace(/\s+/g, "");
}

export const countdownReward = defineBuiltIn({
  options: z.object({
    /** Every number must be used. Otherwise each may be used at most once, as on television. */
    useAll: z.boolean().default(true),
  }),
  runs: "inline",
  create: ({ useAll }) => ({
    sameAnswer: (first, second) => compact(first) === compact(second),
    score({ response, row }): Verdict {
      const puzzle = puzzleOf(row);
      if (!puzzle) return { score: null, reason: "the row needs numbers (or nums) and a target" };
      const answers = answersIn(response);
      const [answer] = answers;
      if (answer === undefined) return { score: 0, reason: "no expression" };
      if (new Set(answers.map(compact)).size > 1)
        return { score: 0, reason: "several different expressions" };
      const fault = faultOf(answer, puzzle, useAll);
      return { score: fault ? 0 : 1, answer, reason: fault ?? `makes ${format(puzzle.target)}` };
    },
  }),
});
