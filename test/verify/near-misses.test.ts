// Wrong answers that differ from the gold only in a part that is easy to drop, each beside a right one.
import { expect, test } from "vitest";
import { globPattern } from "../../src/base/regexp.js";
import { score } from "../../src/verify/grade.js";

const boxed = (latex) => `\\boxed{${latex}}`;
const extracting = { use: "exact", extract: true };
const matching = { use: "json-schema", schema: { type: "object" }, matchAnswer: true };

test.each([
  ["math", { answer: "C: x^2+y^2=4" }, boxed("C: y^2+x^2=4"), boxed("C: x^2+y^2=9")],
  ["math", { answer: "(B) 12" }, boxed("B"), boxed("(B) 15")],
  ["math", { answer: "A'" }, boxed("A'"), boxed("A")],
  ["math", { answer: "(A \\cup B)'" }, boxed("(A \\cup B)'"), boxed("(A \\cup B)")],
  ["math", { answer: "1, 2, 3, ..." }, boxed("1, 2, 3, ..."), boxed("1, 2, 3")],
  ["countdown", { numbers: [9, 2, 1], target: 19 }, "9 * 2 + 1", "<answer>sqrt(9) * 2 + 1</answer>"],
  [extracting, { answer: "_id" }, "<answer>`_id`</answer>", "<answer>id</answer>"],
  [extracting, { answer: '"Paris".' }, "The answer is **Paris**.", "The answer is Lyon."],
  [matching, { answer: '{"id":9007199254740993}' }, '{"id": 9007199254740993}', '{"id": 9007199254740992}'],
  ["choice", { Options: ["2", "4", "6", "8"], answer: "4" }, "B", "E"],
  ["choice", { options: "['red' 'blue'\n 'green']", answer: "green" }, "C", "B"],
])("%j on %j", async (reward, row, right, wrong) => {
  const scores = [right, wrong].map(
    async (completion) => (await score([reward], { ...row, completion })).score,
  );
  expect(await Promise.all(scores)).toEqual([1, 0]);
});

test("several records of instructions are refused, and not cut to the first", async () => {
  const answer = [{ func_name: "validate_no_commas" }, { func_name: "validate_title" }];
  expect((await score(["ifeval"], { answer, completion: "No title." })).score).toBeNull();
});

test("a class in a glob matches its members, and a name that is written like it", () => {
  const pattern = new RegExp(`^${globPattern("**/test_[ab].py")}$`);
  const names = ["test_a.py", "x/test_b.py", "test_[ab].py", "test_c.py", "test_a_py"];
  expect(names.map((name) => pattern.test(name))).toEqual([true, true, true, false, false]);
});
