import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import type { TrainResult } from "../../src/api/train.js";
import { train } from "../../src/api/train.js";
import { readLines } from "../../src/base/json-lines.js";
import type { PipelineConfig } from "../../src/pipeline/plan.js";
import { findModel } from "../../src/store/find-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { rlvr, scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { letters } from "../support/letters.js";
import { lettersPipeline } from "../support/pipeline.js";

let config: PipelineConfig;
let whole: TrainResult;

beforeAll(async () => {
  config = await lettersPipeline();
  whole = await train({ ...config, out: scratch() });
});

const startOf = (folder: string) => new RunReader(join(whole.out, folder)).manifest().config.model;

describe("a pipeline", () => {
  test("ends with the base and each stage, measured on the same rows", () => {
    const { stages = [], comparisons } = whole;
    expect(stages.map(({ name }) => name)).toEqual(["base", "samples", "judge", "sft", "final"]);
    expect(stages.map(({ heldOut }) => heldOut?.[0].rows)).toEqual([40, undefined, undefined, 40, 40]);
    expect(stages[4].perplexity).not.toBe(stages[0].perplexity);
    expect(stages[2].comparisons?.[0]).toMatchObject({ measure: "agreement", before: 0.5 });
    expect(comparisons[0].before).toBe(stages[0].heldOut?.[0].accuracy.value);
    expect(comparisons[0].low).toBeGreaterThan(0);
  });

  test("starts a stage from the last model that answers, not from a scorer", () => {
    expect(startOf("3-sft")).toBe(config.model);
    expect(startOf("4-final")).toBe(join(whole.out, "3-sft"));
  });

  test("keeps its held-out prompts from every stage", () => {
    const final = new RunReader(join(whole.out, "4-final"));
    const heldOut = new Set(final.evaluatedRows(0, "checked").map(({ prompt }) => prompt));
    const sampled = readLines<{ prompt: string }>(join(whole.out, "1-samples", "sft.jsonl"));
    expect(letters.slice(0, 60).some(({ prompt }) => heldOut.has(prompt))).toBe(true);
    expect(sampled.filter(({ prompt }) => heldOut.has(prompt))).toEqual([]);
  });

  test("stands for its last model", async () => {
    const { adapter = "" } = await findModel(whole.out);
    const weights = (folder: string) => readFileSync(join(folder, "adapter_model.safetensors"));
    expect(weights(adapter).equals(weights(join(whole.out, "4-final", "adapter")))).toBe(true);
  });

  test("is not written over, or resumed with a finished stage changed", async () => {
    const { out } = whole;
    await expect(train({ ...config, out })).rejects.toThrow("already holds a pipeline");
    await expect(train({ resume: true, out, learningRate: 1e-3 })).rejects.toThrow(
      /stage judge .*learningRate/,
    );
    await expect(train({ resume: true, out, evalSize: 30 })).rejects.toThrow("held-out rows have changed");
  });
});

test("a stopped pipeline goes on, and takes further stages", async () => {
  const controller = new AbortController();
  const rows = letters.slice(0, 50);
  const first = { algorithm: "sft", steps: 3 } as const;
  const short = { model: config.model, data: rows, rewards: [() => 1], maxTokens: 3, out: scratch() };
  const stopped = await train({
    ...short,
    stages: [first],
    signal: controller.signal,
    onStep: () => controller.abort(),
  });
  expect(stopped).toMatchObject({ finished: false, steps: 1 });
  await expect(train({ resume: true, out: short.out })).rejects.toThrow("give them again");
  await train({ ...short, resume: true });
  const { stages = [] } = await train({
    ...short,
    resume: true,
    stages: [first, { ...first, model: "stage:base" }],
  });
  expect(stages.map(({ name, steps }) => [name, steps])).toEqual([
    ["base", undefined],
    ["sft", 3],
    ["sft-2", 3],
  ]);
});

test("the command finds a stage's files from its config, and prints the table", async () => {
  const folder = scratch();
  dataFile("rows.jsonl", jsonLines(letters.slice(0, 50)), folder);
  const stages = [
    { name: "warm", algorithm: "sft", data: "rows.jsonl", rewards: ["exact"], steps: 2, maxTokens: 3 },
  ];
  const file = dataFile("config.yaml", stringify({ model: "random:tiny", stages }), folder);
  const { stdout, stderr } = await rlvr(["train", file, "--steps", "9", "--out", scratch()]);
  expect(stderr).toContain("steps has no effect");
  expect(stdout, stderr).toMatch(/held-out \(10\).*perplexity\nbase .*%.*\nwarm +sft, 2 steps .*% .* to /);
});

test.each([
  [{ stepz: 3 }, /stage last: .*no such key: stepz/],
  [{ data: "missing.jsonl" }, /stage last: .*missing\.jsonl/],
  [{ data: { a: "stage:samples/sft", b: "missing.jsonl" } }, /stage last: .*missing\.jsonl/],
  [{ rewards: ["./missing.ts"] }, /stage last: .*missing\.ts/],
  [{ model: "stage:last" }, "no earlier stage is named last"],
  [{ model: "samples" }, "stage:samples"],
  [{ model: "stage:samples" }, "trains no model"],
  [{ data: "stage:samples" }, "name one of stage:samples/sft, stage:samples/pairs"],
  [{ rewards: [{ use: "model", model: "stage:sft" }] }, "Name a reward-model, orm or prm stage"],
  [{ name: "judge" }, "the name judge is taken"],
  [{ out: "elsewhere" }, "set out at the top only"],
])("a last stage with %j is refused before the first runs", async (keys, message) => {
  const out = join(scratch(), "run");
  const stages = [...config.stages, { name: "last", ...keys }] as PipelineConfig["stages"];
  await expect(train({ ...config, stages, out })).rejects.toThrow(message);
  expect(existsSync(out)).toBe(false);
});
