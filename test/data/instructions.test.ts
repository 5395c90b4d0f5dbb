import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { readRows } from "../../src/data/source.js";
import { loadData } from "../../src/data/split.js";
import { constraints } from "../../src/data/tasks/instructions/constraints.js";
import { writings } from "../../src/data/tasks/instructions/writings.js";
import { tasks } from "../../src/data/tasks/registry.js";
import type { Row } from "../../src/data/types.js";
import { createScorer } from "../../src/verify/scorer.js";
import { dataFile, jsonLines } from "../support/data-file.js";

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
    writings.filter(({ request }) => rows.some((row) => String(row.prompt).includes(request)));
  const trained = requestsOf(await readRows("task:instructions?level=1,2&limit=1500"));
  const heldOut = requestsOf(await readRows("task:instructions?level=1,2", { part: "test" }));
  expect(heldOut.length).toBeGreaterThan(10);
  expect(heldOut.filter((writing) => trained.includes(writing))).toEqual([]);
});

test("with a file, the constraints go on its answers, without their markup or a cut-off end", async () => {
  const completion =
    "Here are some ideas:\n1. **Walk** along the quiet river before breakfast, when herons fish.\n" +
    "2. Visit the covered market, and taste its smoked cheeses.\n3. Climb the old bell tower at";
  const own = range(12).map((town) => ({ question: `What can I do in town ${town}?`, text: completion }));
  const source = {
    task: "instructions",
    file: dataFile("own.jsonl", jsonLines(own)),
    columns: { completion: "text" },
  } as const;
  const [row] = await readRows({ ...source, templates: "no-commas", limit: 1 });
  expect(row?.prompt).toContain("What can I do in town");
  expect(row?.solution).toBe(
    "Walk along the quiet river before breakfast when herons fish. Visit the covered market and taste its smoked cheeses.",
  );
  const scorer = await createScorer([tasks.instructions.reward]);
  for (const one of await readRows({ ...source, level: [1, 2], limit: 200 })) {
    const [scored] = await scorer.scoreGroup({ row: one, completions: [{ text: String(one.solution) }] });
    expect([one.prompt, scored?.reward]).toEqual([one.prompt, 1]);
  }
  await expect(readRows({ ...source, task: "arithmetic" })).rejects.toThrow(/file does not apply/);
});
