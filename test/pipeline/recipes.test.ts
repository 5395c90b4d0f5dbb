import { expect, test } from "vitest";
import { readLines } from "../../src/base/json-lines.js";
import { packagePath } from "../../src/base/paths.js";
import { readConfig } from "../../src/config/read.js";
import { generateRows } from "../../src/data/tasks/generate.js";
import { planStages } from "../../src/pipeline/plan.js";
import { checkStage } from "../../src/pipeline/stage.js";
import { math, score, thinkFormat } from "../../src/verify/index.js";
import { scratch } from "../support/cli.js";

test.each([
  ["r1-zero", "grpo"],
  ["r1", "sft grpo sample sft reward-model grpo sft dpo"],
  ["tulu3", "sft sample ln-dpo reward-model ppo"],
  ["distill", "sample sft"],
  ["instructions", "sample sft dr-grpo"],
  ["scorers", "sft sample sft orm prm"],
])("the settings, files and rewards of recipe:%s are sound", async (name, methods) => {
  const stages = planStages(readConfig(`recipe:${name}`));
  expect(stages.map(({ method }) => method).join(" ")).toBe(methods);
  const root = scratch();
  for (const [index, stage] of stages.entries())
    await checkStage(stage, { root, earlier: stages.slice(0, index), controls: {} });
});

test("the demonstrations are right, and from the training side of their task", async () => {
  const options = { task: "word-problems", max: 12, limit: 48, seed: 7 } as const;
  const problems = new Map(generateRows(options, "train").map(({ prompt, answer }) => [prompt, answer]));
  const rows = readLines<Record<string, string>>(packagePath("recipes/data/demonstrations.jsonl"));
  expect(rows.map(({ prompt }) => prompt)).toEqual([...problems.keys()]);
  for (const { prompt, completion } of rows)
    expect((await score([math(), thinkFormat()], { completion, answer: problems.get(prompt) })).score).toBe(
      2,
    );
});
