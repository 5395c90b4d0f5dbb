import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { describeResult } from "../../src/cli/train-report.js";
import { pairedDifference } from "../../src/stats/paired.js";

function reportOf(before, after, more = {}) {
  const [first, last] = [before, after].map((right) => range(100).map((row) => Number(row < right)));
  const comparisons = [{ set: "held-out", measure: "accuracy", ...pairedDifference(first, last) }];
  const empty = { samples: [], diagnosis: [], warnings: [] };
  return describeResult({ out: "my run", finished: true, steps: 10, comparisons, ...empty, ...more });
}

const hacking = { warnings: [{ step: 7, kind: "format-hacking", message: "format hacking" }] };

test.each([
  [40, 60, {}, /40.0% before, 60.0% after\n {2}\+20.0 points \(95% .*It improved/, "eval view export train"],
  [40, 41, {}, /No clear change/, "train eval view"],
  [40, 41, hacking, /Warnings:\n {2}step 7: format hacking/, "view"],
  [60, 40, {}, /It got worse. Problems gained: 0, lost: 20/, "view"],
  [0, 0, { comparisons: [] }, /no gain is claimed.*--data HELD_OUT_ROWS/s, "eval view export train"],
])("from %i to %i, the next commands fit the verdict (%#)", (before, after, more, verdict, commands) => {
  const report = reportOf(before, after, more);
  expect(report).toMatch(verdict);
  expect(report.match(/(?<=rlvr )\w+(?=.*'my run')/g).join(" ")).toBe(commands);
});

test("an example keeps the end of a long completion, and can't drive the terminal", () => {
  const side = (completion, correct) => ({ completion, correct });
  const samples = [
    {
      prompt: "2 + 2?",
      expected: 4,
      before: side("\x1b[2J5", false),
      after: side(`${"hm ".repeat(900)}so 4`, true),
    },
    { prompt: [{ role: "user", content: "3 + 3?" }], before: side("", false), after: side("", false) },
  ];
  const report = reportOf(40, 60, { samples });
  expect(report).toMatch(
    /2 \+ 2\? {2}\(answer: 4\)\n +before, wrong: \\u001b\[2J5\n +after, right: hm .{100,160}so 4\n/,
  );
  expect(report).toMatch(/3 \+ 3\?\n +unchanged, wrong: \(empty\)/);
});
