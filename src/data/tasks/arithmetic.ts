// Bare sums such as `7 + 5 =`: short enough for a model of under a million parameters.
import type { Random } from "../../base/random.js";
import { calculate, type Operator, type Step } from "./calculation.js";
import type { Task, Template } from "./types.js";

function single(operator: Operator, draw: (random: Random, max: number) => [number, number]): Template {
  return (random, max) => {
    const [a, b] = draw(random, max);
    const steps: Step[] = [`result = a ${operator} b`];
    return calculate({ prompt: `${a} ${operator} ${b} =`, givens: { a, b }, steps, least: 0 });
  };
}

function terms(random: Random, max: number): [number, number] {
  return [random.integer(0, max), random.integer(0, max)];
}

function factors(random: Random, max: number): [number, number] {
  return [random.integer(2, max), random.integer(2, max)];
}

/** `shape` is the expression, with a letter for each number. */
function expression(shape: string, ...steps: Step[]): Template {
  return (random, max) => {
    const letters = shape.match(/[a-z]/g) ?? [];
    const givens = Object.fromEntries(letters.map((letter) => [letter, random.integer(2, max)]));
    const prompt = `${shape.replace(/[a-z]/g, (letter) => String(givens[letter]))} =`;
    return calculate({ prompt, givens, steps, least: -Infinity });
  };
}

const binding = { "+": 1, "-": 1, "*": 2, "/": 2 };

/** Four numbers under any three of +, - and *, with any brackets. One step in four is checked, so traces vary in length. */
const anyShape: Template = (random, max) => {
  const givens = Object.fromEntries([..."abcd"].map((letter) => [letter, random.integer(2, max)]));
  const steps: Step[] = [];
  const combine = (letters: string, last = false): { name: string; text: string; binds: number } => {
    if (letters.length === 1) return { name: letters, text: String(givens[letters]), binds: Infinity };
    const cut = random.integer(1, letters.length - 1);
    const [left, right] = [combine(letters.slice(0, cut)), combine(letters.slice(cut))];
    const operator = random.pick(["+", "-", "*"] as const);
    const name = last ? "result" : `s${steps.length + 1}`;
    steps.push(`${name} = ${left.name} ${operator} ${right.name}`);
    const binds = binding[operator];
    const first = left.binds < binds ? `(${left.text})` : left.text;
    const second = right.binds <= binds ? `(${right.text})` : right.text;
    return { name, text: `${first} ${operator} ${second}`, binds };
  };
  const prompt = `${combine("abcd", true).text} =`;
  const problem = calculate({ prompt, givens, steps, checked: steps.map(() => random.uniform() < 0.25) });
  return Number(problem?.columns.answer) <= max * max ? problem : undefined;
};

export const arithmetic: Task = {
  reward: "math",
  heldOutShare: 0.2,
  levels: [
    { max: 20, templates: { add: single("+", terms), subtract: single("-", terms) } },
    {
      max: 30,
      templates: {
        multiply: single("*", factors),
        divide: single("/", (random, max) => {
          const [quotient, divisor] = factors(random, max);
          return [quotient * divisor, divisor];
        }),
      },
    },
    {
      max: 20,
      templates: {
        "add-subtract": expression("a + b - c", "s1 = a + b", "result = s1 - c"),
        "add-product": expression("a + b * c", "s1 = b * c", "result = a + s1"),
        "product-subtract": expression("a * b - c", "s1 = a * b", "result = s1 - c"),
        "bracket-multiply": expression("(a + b) * c", "s1 = a + b", "result = s1 * c"),
        "bracket-divide": expression("(a + b) / c", "s1 = a + b", "result = s1 / c"),
      },
    },
    {
      max: 50,
      templates: {
        "two-products": expression("a * b - c * d", "s1 = a * b", "s2 = c * d", "result = s1 - s2"),
        "two-brackets": expression("(a + b) * (c - d)", "s1 = a + b", "s2 = c - d", "result = s1 * s2"),
        nested: expression("a - (b + c * d)", "s1 = c * d", "s2 = b + s1", "result = a - s2"),
        "divide-last": expression("(a * b + c) / d", "s1 = a * b", "s2 = s1 + c", "result = s2 / d"),
      },
    },
    { max: 9, templates: { "any-shape": anyShape } },
  ],
};
