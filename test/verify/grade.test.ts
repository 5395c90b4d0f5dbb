import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { z } from "zod";
import { range } from "../../src/base/arrays.js";
import { applySettings } from "../../src/cli/options.js";
import { all, type GradeOptions, grade, group, jsonSchema, math, route } from "../../src/verify/index.js";
import { createScorer } from "../../src/verify/scorer.js";
import { rewardSpecSchema } from "../../src/verify/spec.js";
import { resolveSpecPaths, storableSpec } from "../../src/verify/stored-spec.js";
import { rlvr } from "../support/cli.js";
import { dataFile } from "../support/data-file.js";

async function scoresOf(options: GradeOptions) {
  const scores = [];
  for await (const { score } of grade(options)) scores.push(score);
  return scores;
}

function parseLines(text: string) {
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

test("keeps the order of rows whose rewards finish out of order", async () => {
  const data = range(100).map((index) => ({ completion: String(index) }));
  const rewards: GradeOptions["rewards"] = [({ completion }) => sleep((+completion * 7) % 10, +completion)];
  expect(await scoresOf({ data, rewards, concurrency: 16 })).toEqual(range(100));
});

test("a group form sees the neighbouring rows of one prompt", async () => {
  const data = [..."aabbba"].map((prompt) => ({ prompt, completion: "" }));
  const size = group((inputs) => inputs.map(() => inputs.length));
  expect(await scoresOf({ data, rewards: [size] })).toEqual([2, 2, 3, 3, 3, 1]);
});

test("prints one line for each row, with mapped columns, inline specs and no prompt", async () => {
  const data = dataFile("rows.csv", "id,said,truth\nx,007,007\ny,7,007\nz,7,\n");
  const noisy = dataFile("noisy.ts", "export default () => { console.log('noise'); return true; };");
  const flags = ["--columns", "completion=said", "--set", "columns.answer=truth", "--json"];
  const rewards = ["--reward", "exact", "--reward", `{use: ${noisy}, weight: 0.5}`];
  const { code, stdout, stderr } = await rlvr(["grade", data, ...rewards, ...flags]);
  expect(parseLines(stdout)).toMatchObject([
    { index: 1, id: "x", score: 1.5, correct: true, answer: "007", terms: { noisy: { score: 1 } } },
    { score: 0.5, correct: false, reason: expect.stringContaining('"7" is not "007"') },
    { score: null, correct: null },
  ]);
  expect(stderr).toMatch(/rows\.csv:4: exact: the row has no answer/);
  expect(code).toBe(0);
});

test("a broken row is named after the rows before it are printed", async () => {
  const data = dataFile("rows.jsonl", '{"completion": "1", "answer": 1}\n{"answer": 2}\n');
  const { code, stdout, stderr } = await rlvr(["grade", data, "--reward", "exact", "--json"]);
  expect([code, parseLines(stdout).length]).toEqual([2, 1]);
  expect(stderr).toMatch(/rows\.jsonl:2: the row has no completion/);
});

test("the summary keeps model text from driving the terminal, and a reward that never works fails", async () => {
  const data = dataFile("rows.jsonl", '{"completion": "\\u001b[2Jhi", "answer": "hi"}\n'.repeat(50));
  const { stdout } = await rlvr(["grade", data, "--reward", "exact"]);
  expect(stdout).toContain("50 rows: 0 correct (0.0% of those judged), 50 wrong, 0 not judged.");
  expect(stdout).not.toContain("\u001b");
  const broken = await rlvr(["grade", data, "--reward", "countdown"]);
  expect(broken).toMatchObject({ code: 3, stderr: expect.stringContaining("nearly all calls failed") });
});

test("--set reaches any key and no prototype", () => {
  const config = { lora: false, rewards: ["math"] };
  const settings = ["lora.rank=8", "rewards.0.weight=1e-1", "system=Note: a=b # c", "stop=[a, b]"];
  expect(applySettings(config, settings)).toEqual({
    lora: { rank: 8 },
    rewards: [{ use: "math", weight: 0.1 }],
    system: "Note: a=b # c",
    stop: ["a", "b"],
  });
  expect(config).toEqual({ lora: false, rewards: ["math"] });
  for (const bad of [
    "__proto__.x=1",
    "a.constructor.prototype.x=1",
    "steps",
    "a..b=1",
    "rewards.5=x",
    "a={",
  ]) {
    expect(() => applySettings(config, [bad])).toThrow(/^--set /);
  }
});

test("a stored spec is JSON that still validates, and says why it can't be used", async () => {
  const myCheck = () => 1;
  const stored = storableSpec(all(math(), myCheck, jsonSchema({ schema: z.string() })));
  expect(JSON.parse(JSON.stringify(stored))).toEqual({
    use: "all",
    of: [
      { use: "math" },
      "<not stored: function myCheck>",
      { use: "json-schema", schema: "<not stored: a schema>" },
    ],
  });
  expect(rewardSpecSchema.safeParse(stored).success).toBe(true);
  await expect(createScorer([stored])).rejects.toThrow(/function myCheck.*Give the rewards again/);
  expect(JSON.stringify(storableSpec({ use: "model", env: { HF_TOKEN: "hush" } }))).not.toContain("hush");
});

test("a stored JSON Schema keeps its properties, whatever their names", () => {
  const spec = jsonSchema({ schema: { properties: { password: { type: "string" } } } });
  expect(storableSpec(spec)).toEqual(spec);
});

test("paths in a config are relative to its folder", () => {
  const cases = { a: "./a.ts", b: { use: "command", workspace: "repo" }, c: "math" };
  expect(resolveSpecPaths(route({ column: "kind", cases }), "/base")).toMatchObject({
    cases: { a: "/base/a.ts", b: { workspace: "/base/repo" }, c: "math" },
  });
});
