import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { readRows } from "../../src/data/source.js";
import { taskNames, tasks } from "../../src/data/tasks/registry.js";
import type { Row } from "../../src/data/types.js";
import { score } from "../../src/verify/grade.js";
import { createScorer } from "../../src/verify/scorer.js";

// An instruction has many right answers, so that task has tests of its own.
const withOneAnswer = taskNames.filter((task) => task !== "instructions");

test.each(withOneAnswer)(
  "the reward of %s accepts each row's solution, and not another row's",
  async (task) => {
    const scorer = await createScorer([tasks[task].reward]);
    const grade = async (text: string, row: Row) =>
      (await scorer.scoreGroup({ row, completions: [{ text }] }))[0]?.reward;
    const rows = await readRows({
      task,
      level: range(tasks[task].levels.length).map((index) => index + 1),
      limit: 200,
    });
    expect(rows.length).toBeGreaterThan(0);
    for (const row of rows) {
      const other = rows.find(({ answer, target }) => (target ?? answer) !== (row.target ?? row.answer));
      expect([row.solution, await grade(String(row.solution), row)]).toEqual([row.solution, 1]);
      expect(await grade(String(other.solution), row)).toBeLessThan(1);
    }
  },
);

test("knights and knaves may be capitalised", async () => {
  const row = { answer: "knight, knave", completion: "<answer>Knight, Knave</answer>" };
  expect((await score(tasks["knights-and-knaves"].reward, row)).score).toBe(1);
});
