import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import type { TrainResult } from "../../src/api/train.js";
import { train } from "../../src/api/train.js";
import type { PipelineConfig } from "../../src/pipeline/plan.js";
import { rlvr, scratch, startRlvr } from "../support/cli.js";
import { dataFile } from "../support/data-file.js";
import { fingerprint, trainUntilKilled } from "../support/letters.js";
import { lettersPipeline } from "../support/pipeline.js";
import { until } from "../support/runs.js";

let config: PipelineConfig;
let whole: TrainResult;

beforeAll(async () => {
  config = await lettersPipeline();
  whole = await train({ ...config, out: scratch() });
});

const tableOf = ({ stages = [] }: TrainResult) =>
  JSON.stringify(stages.map(({ name, heldOut, perplexity }) => ({ name, heldOut, perplexity })));

async function expectExactResume(out: string) {
  const { code, stdout, stderr } = await rlvr(["train", "--resume", "--out", out, "--json"]);
  expect(code, stderr).toBe(0);
  expect(fingerprint(out)).toEqual(fingerprint(whole.out));
  expect(tableOf(JSON.parse(stdout))).toBe(tableOf(whole));
  return stderr;
}

test("a pipeline resumes exactly after a kill in the middle of a training stage", async () => {
  const out = scratch();
  await trainUntilKilled({ ...config, out }, 24 + 4 + 6);
  const progress = await expectExactResume(out);
  expect(progress).toContain("Resuming after step 4");
  expect(progress).not.toContain("Stage 3");
});

test("a pipeline resumes exactly after a kill while it samples", async () => {
  const out = scratch();
  const { child, done } = startRlvr(["train", dataFile("config.json", JSON.stringify(config)), "--out", out]);
  await until(() => existsSync(join(out, "1-samples")) || child.exitCode !== null);
  child.kill("SIGKILL");
  expect((await done).code).toBeNull();
  await expectExactResume(out);
  const pairs = (folder: string) => readFileSync(join(folder, "1-samples", "pairs.jsonl"), "utf8");
  expect(pairs(out)).toBe(pairs(whole.out));
});

test("stages may pass between LoRA and full training, each starting where the last ended", async () => {
  const still = { algorithm: "sft", steps: 1, learningRate: 0 } as const;
  const moving = { algorithm: "sft", steps: 3 } as const;
  const stages = [moving, { ...still, lora: false }, { ...moving, lora: false }, still, moving, still];
  const result = await train({ ...config, evalEvery: 0, stages, out: scratch() });
  const [base, ...after] = (result.stages ?? []).map(({ perplexity = 0 }) => Math.log(perplexity));
  const moved = after.map((loss, index) => Math.abs(loss - (after[index - 1] ?? base)) > 1e-4);
  expect(moved).toEqual([true, false, true, false, true, false]);
});

test("every stage of recipe:r1 runs", async () => {
  // A random model is never right, so the sampling stage keeps whatever it finishes.
  const lenient = ["stages.2.rewards=[{use: repetition, threshold: 0}]", "stages.2.maxTokens=200"];
  const short = [0, 1, 3, 4, 5].map((stage) => `stages.${stage}.steps=2`);
  const flags = ["--model", "random:tiny", "--eval-size", "8", "--out", scratch(), "--json"];
  const sets = [...lenient, ...short].flatMap((setting) => ["--set", setting]);
  const { code, stdout, stderr } = await rlvr(["train", "recipe:r1", ...flags, ...sets]);
  expect(code, stderr).toBe(0);
  const { stages = [] }: TrainResult = JSON.parse(stdout);
  expect(stages).toHaveLength(9);
  expect(stages.filter(({ heldOut, perplexity }) => heldOut?.length && perplexity)).toHaveLength(7);
});
