import { expect, test } from "vitest";
import { readRows } from "../../src/data/source.js";
import { loadData } from "../../src/data/split.js";
import { constraints } from "../../src/data/tasks/instructions/constraints.js";
import { writings } from "../../src/data/tasks/instructions/writings.js";
import { tasks } from "../../src/data/tasks/registry.js";
import type { Row } from "../../src/data/types.js";
import { createScorer } from "../../src/verify/scorer.js";

const idsOf = (rows: Row[] = []) => new Set(rows.flatMap((row) => row.instruction_id_list as string[]));

test.each([1, 2, 3])("level %i asks for that many things, and its solutions do them all", async (level) => {
  const scorer = await createScorer([tasks.instructions.reward]);
  const rows = await readRows({ task: "instructions", level, limit: 700 });
  expect(idsOf(rows).size).toBe(Object.keys(constraints).length);
  for (const row of rows) {
    expect(idsOf([row]).size).toBe(level);
    const completions = [row.solution, row.prompt].map((text) => ({ text: String(text) }));
    const scored = await scorer.scoreGroup({ row, completions });
    expect([row.prompt, ...scored.map(({ reward }) => reward)]).toEqual([row.prompt, 1, 0]);
  }
});

test("a kind that is held out is in no training row, not even as a second constraint", async () => {
  const data = "task:instructions?level=1,2,3&heldOutTemplates=title,no-commas&limit=600";
  const { train, evalSets } = await loadData({ data, evaluate: true, evalSize: 40 });
  const heldOut = ["detectable_format:title", "punctuation:no_comma"];
  expect([...idsOf(evalSets["held-out"])].sort()).toEqual(heldOut);
  expect(heldOut.filter((id) => idsOf(train).has(id))).toEqual([]);
});

test("held-out rows ask for texts that training never does", async () => {
  const requestsOf = (rows: Row[]) =>
    writings.filter(({ request }) => rows.some((row) => String(row.prompt).includes(request.slice(1))));
  const trained = requestsOf(await readRows("task:instructions?level=1,2&limit=1500"));
  const heldOut = requestsOf(await readRows("task:instructions?level=1,2", { part: "test" }));
  expect(heldOut.length).toBeGreaterThan(10);
  expect(heldOut.filter((writing) => trained.includes(writing))).toEqual([]);
});
