import { afterAll, expect, test } from "vitest";
import { readRows } from "../../src/data/source.js";
import { codeReward } from "../../src/verify/code/index.js";
import { codeTricks } from "../../src/verify/code/tricks.js";
import { openReward, readRecords } from "../support/built-in.js";
import { publicData } from "../support/public-data.js";

const grade = await openReward(codeReward, { timeout: 30 });
afterAll(grade.close);

const sets = {
  humaneval: readRecords(publicData("humaneval/HumanEval.jsonl.gz")),
  mbpp: readRecords(publicData("mbpp/sanitized-mbpp.json")),
  javascript: readRecords(publicData("humaneval-x-js/humaneval_js.jsonl.gz")),
  typescript: readRecords(publicData("humaneval-ts/HumanEval_typescript_v1.jsonl")),
};
const every = (rows, stride: number) => rows.filter((_, index) => index % stride === 0);

/** The ids of the rows that don't get `score`, with the reasons. */
async function exceptions(rows, complete, score: number) {
  const verdicts = await Promise.all(rows.map((row) => grade(complete(row), row)));
  const found = rows.flatMap((row, index) =>
    verdicts[index].score === score ? [] : [[row.task_id, verdicts[index].reason]],
  );
  return Object.fromEntries(found);
}

test("HumanEval's reference solutions pass, as bodies and as chat", async () => {
  expect(await exceptions(sets.humaneval, (row) => row.canonical_solution, 1)).toEqual({});
  const chat = (row) => `Here it is:\n\`\`\`python\n${row.prompt}${row.canonical_solution}\`\`\`\nDone.`;
  expect(await exceptions(every(sets.humaneval, 8), chat, 1)).toEqual({});
});

test("MBPP's reference solutions pass", async () => {
  expect(await exceptions(sets.mbpp, (row) => row.code, 1)).toEqual({});
});

test("HumanEval-X's JavaScript solutions pass, but for those that docs/code.md explains", async () => {
  const failed = await exceptions(sets.javascript, (row) => row.canonical_solution, 1);
  expect(Object.keys(failed)).toEqual(["JavaScript/112", "JavaScript/155", "JavaScript/162"]);
  const whole = (row) => `\`\`\`js\n${row.declaration}${row.canonical_solution}\`\`\``;
  expect(Object.keys(await exceptions(sets.javascript, whole, 1))).toEqual(Object.keys(failed));
});

// The set has no solutions, so each function replays the test's own expected values in order.
test("HumanEval's TypeScript tests accept the values that they expect", async () => {
  const replay = (row) => {
    const values = [...row.test.matchAll(/^let expected_\d+ = (.*);$/gm)].map((match) => match[1]);
    return `const values: unknown[] = [${values}];\nconst ${row.entry_point} = () => values.shift();`;
  };
  expect(await exceptions(sets.typescript, replay, 1)).toEqual({});
});

test.each(Object.entries(sets))("empty solutions and tricks earn nothing on %s", async (_, rows) => {
  const stride = process.env.RLVR_FULL ? 1 : 40;
  expect(await exceptions(every(rows, Math.ceil(stride / 8)), () => "", 0)).toEqual({});
  for (const index of codeTricks(rows[0]).keys())
    expect(await exceptions(every(rows, stride), (row) => codeTricks(row)[index].completion, 0)).toEqual({});
});

test("LeetCodeDataset's reference solutions pass, but for one that needs a package, and empty ones fail", async () => {
  const rows = await readRows(publicData("leetcode/data.jsonl.gz"));
  expect(await exceptions(rows, (row) => row.completion, 1)).toEqual({
    "contains-duplicate-iii": expect.stringContaining("sortedcontainers"),
  });
  expect(await exceptions(rows, () => "", 0)).toEqual({});
  const stub = (row) => `class Solution:\n    def ${row.entry_point.split(".")[1]}(self, **arguments): pass`;
  expect(await exceptions(every(rows, process.env.RLVR_FULL ? 1 : 8), stub, 0)).toEqual({});
});
