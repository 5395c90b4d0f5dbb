import { expect, test } from "vitest";
import { gradeMath } from "../support/math.js";

const tex = String.raw;
const cases = (...rows: string[]) => tex`h(x) = \begin{cases} ${rows.join(tex` \\ `)} \end{cases}`;

test.each<[gold: string, right: string[], wrong: string[], prompt?: string]>([
  [
    tex`f(t) = t^2 \text{ for all } t \ge 1`,
    ["f(t) = t^2", tex`f(t) = t \cdot t, \forall t \geq 1`],
    ["f(t) = t^3", tex`f(t) = t^2 \text{ for all } t < 1`],
  ],
  [tex`P(x) \equiv 0`, ["P(x) = 0", "0"], ["P(x) = x", tex`P(x) \equiv 0 \pmod 3`]],
  ["The solutions are $x = 2$ and $x = 5$.", ["5, 2"], ["2"]],
  ["The minimum value is $3$.", ["3", tex`\text{The least value is } 3`], [tex`\text{The maximum is } 3`]],
  ["The number is not 3", [], ["3"]],
  ["x = 3", [tex`x = 3 \text{ is the only solution}`], [tex`x = 3 \text{ is not a solution}`]],
  [tex`k \ge 4`, [tex`\text{all integers } k \geq 4`], [tex`\text{all even integers } k \geq 4`]],
  ["x > 2", [tex`\text{All real numbers } x \text{ such that } x > 2`], [tex`\text{all integers } x > 2`]],
  ["No", [tex`\text{No, no such number exists.}`], [tex`\text{No, or yes}`, tex`\text{Yes, it does}`]],
  ["Yes, it is possible.", ["Yes"], ["No", tex`\text{Yes, it is not possible}`]],
  ["Yes", [tex`\text{Yes it can}`], [tex`\text{Yes and no}`]],
  [tex`120 (\text{or } 5!)`, ["120"], ["5"]],
  ["There are exactly $8$ such pairs.", ["8"], ["9"]],
  [tex`m \ge 2`, [tex`\text{for all } m \ge 2`], [tex`\text{for all } m \ge 3`]],
  ["Q, P, R", ["Q, P, R"], ["P, Q, R"], "Rank the boxes from heaviest to lightest."],
  ["Yes, 12", [], ["Yes"]],
  [tex`\frac{AB}{CD} = 3`, ["3"], ["4"]],
  ["a + b = 9", ["9"], ["8"], "Given that ab = 20, find $a + b$."],
  ["x + y = 9", [], ["9"], "Find the equation of the line."],
  ["x + y = 9", [], ["9"]],
  [tex`2^{10} \text{ or } 1024`, ["1024", "4^5"], ["1000"]],
  [tex`2 \text{ or } 3`, ["3, 2"], ["2"]],
  [
    cases(tex`-x, & x < 0`, tex`2x, & x \ge 0`),
    [cases(tex`x + x & \text{if } 0 \le x`, tex`-x & \text{otherwise}`)],
    [cases(tex`2x & x < 0`, tex`-x & x \ge 0`), cases(tex`2x & x > 1`, tex`-x & \text{otherwise}`)],
  ],
  [
    tex`\pi, 3, e`,
    [tex`\pi, 3, e`, tex`\pi > 3 > e`, tex`e < 3 < \pi`],
    [tex`e, 3, \pi`, tex`\pi < 3 < e`, tex`3, \pi, e`],
    "Arrange these numbers in decreasing order.",
  ],
  ["b < a < c", ["b, a, c", "c > a > b"], ["a, b, c"], "Order a, b and c from smallest to largest."],
  ["4, 9", ["4, 9", "w = 4, l = 9"], ["9, 4"], "Find the width and the length, respectively."],
  ["4, 9", ["9, 4"], [], "Its digits are in increasing order. Find all such numbers."],
])("%s", (gold, right, wrong, prompt = "") => {
  const accepted = [...right, ...wrong].filter(
    (answer) => gradeMath(gold, tex`\boxed{${answer}}`, { prompt }).score,
  );
  expect(accepted).toEqual(right);
});

test.each(["(3) Now for the area", "**(3)** We go on", "That settles part 3.", "It follows from (3)."])(
  "a label is no answer: %s",
  (ending) => {
    expect(gradeMath("3", `The side is $11$.\n\n${ending}`).score).toBe(0);
  },
);
