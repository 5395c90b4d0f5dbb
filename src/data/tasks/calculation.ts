// A problem that is a chain of operations on given numbers. Its answer, solution and trace all come from the
// one chain, so they can't disagree.
import { at } from "../../base/arrays.js";
import { numericContent, type Problem } from "./types.js";

export const operations = {
  "+": (left: number, right: number): number => left + right,
  "-": (left: number, right: number): number => left - right,
  "*": (left: number, right: number): number => left * right,
  "/": (left: number, right: number): number => left / right,
};
export type Operator = keyof typeof operations;

export type Step = `${string} = ${string} ${Operator} ${string}`;

interface Calculation {
  prompt: string;
  /** Every number that the prompt states. */
  givens: Record<string, number>;
  /** Such as `total = boxes * per_box`. The last one gives the answer. */
  steps: Step[];
  /** The lowest value that a step may have. Steps must also be whole numbers. */
  least?: number;
  /** For each step, whether the trace goes on to check it by the inverse operation. */
  checked?: boolean[];
}

const inverses = { "+": "-", "-": "+", "*": "/", "/": "*" };

export function calculate({
  prompt,
  givens,
  steps,
  least = 1,
  checked = [],
}: Calculation): Problem | undefined {
  const values = new Map(Object.entries(givens));
  const equations: string[] = [];
  const traced: string[] = [];
  let goal = "";
  let answer = Number.NaN;
  for (const [place, step] of steps.entries()) {
    const words = step.split(" ");
    const operator = at(words, 3) as Operator;
    const [left = Number.NaN, right = Number.NaN] = [values.get(at(words, 2)), values.get(at(words, 4))];
    goal = at(words, 0);
    answer = operations[operator](left, right);
    if (!Number.isSafeInteger(answer) || answer < least) return undefined;
    values.set(goal, answer);
    equations.push(`${left} ${operator} ${right < 0 ? `(${right})` : right} = ${answer}`);
    traced.push(`EQ[e${place + 1}] ${step} = ${answer}`);
    if (checked[place]) traced.push(`CHECK ${goal} ${inverses[operator]} ${at(words, 4)} = ${left}`);
  }
  const given = Object.entries(givens).map(([name, value]) => `GIVEN ${name} = ${value}`);
  const numbers = Object.values(givens);
  return {
    content: numericContent(numbers, answer),
    variant: [...steps, ...numbers].join(","),
    columns: {
      prompt,
      answer: String(answer),
      solution: [...equations, ...(steps.length > 1 ? [`The answer is ${answer}.`] : [])].join("\n"),
      trace: [...given, `GOAL ${goal}`, ...traced, `ANSWER ${answer}`].join("\n"),
    },
  };
}
