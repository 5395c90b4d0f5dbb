import { expect, test } from "vitest";
import { mean } from "../../src/base/arrays.js";
import { train } from "../../src/index.js";
import { readArchitecture } from "../../src/model/families/index.js";
import { estimateBytes, planPasses } from "../../src/model/memory.js";
import { fetchModel } from "../../src/model/source.js";
import { RunReader } from "../../src/store/run-reader.js";
import { Passes } from "../../src/train/passes.js";
import { scratch } from "../support/cli.js";
import { shortJob } from "../support/methods.js";

const job = await shortJob();

async function learned(changes) {
  const run = new RunReader((await train({ ...job, ...changes, out: scratch() })).out);
  const rewards = run.metrics().map(({ reward }) => reward);
  expect(mean(rewards.slice(-3))).toBeGreaterThan(mean(rewards.slice(0, 3)) + 0.15);
  return run;
}

test("8-bit sampling learns, and logs its gap to the trainer", async () => {
  const run = await learned({ samplerPrecision: "int8", device: "cpu", precision: "fp32" });
  for (const line of run.metrics()) {
    expect(line["sampling/sampling_logp_difference/mean"]).toBeGreaterThan(1e-5);
    expect(line["sampling/importance_sampling_ratio/mean"]).toBeCloseTo(1, 1);
  }
});

test.for([
  { baseWeights: "nf4" },
  { baseWeights: "bf16" },
  { precision: "bf16" },
  { precision: "bf16", baseWeights: "nf4" },
])("it learns with %o", async (changes) => {
  const { config, chosen } = (await learned(changes)).manifest();
  expect(config).toMatchObject({ ...changes, samplerPrecision: "auto" });
  expect(chosen).toMatchObject({
    samplerPrecision: "full",
    microBatchTokens: expect.any(Number),
  });
});

test("a run that can't fit is refused with advice", async () => {
  await expect(train({ ...job, memoryLimit: 0.1, out: scratch() })).rejects.toThrow(
    /needs about [\d.]+ GB of memory, and 0.1 GB is available. To fit, set baseWeights: nf4/,
  );
});

test("with less memory, passes shrink first and layers are recomputed last", async () => {
  const work = {
    architecture: readArchitecture((await fetchModel("random:medium")).folder),
    bytes: { weight: 4, table: 4, activation: 4 },
    ...{
      loraRank: 16,
      trained: 1,
      reference: false,
      int8Sampler: false,
      longest: 8192,
      cached: { tokens: 0, sequences: 0 },
    },
    budget: { logitBytes: 1 << 20, cacheBytes: 1 << 20 },
  };
  const whole = { microBatchTokens: 32768, activationCheckpointing: false };
  const shortest = { ...whole, microBatchTokens: 4096 };
  const plan = (bytes) => planPasses(work, bytes, 32768, {});
  expect(plan(estimateBytes(work, whole))).toEqual(whole);
  expect(plan(estimateBytes(work, whole) - 1)).toEqual({ ...whole, microBatchTokens: 16384 });
  expect(plan(estimateBytes(work, shortest) - 1).activationCheckpointing).toBe(true);
});

test("when memory runs out, even a batch of equal completions is split", async () => {
  let tries = 0;
  const passes = new Passes({ microBatchTokens: 64, activationCheckpointing: false }, {});
  const totals = await passes.accumulate({
    models: [],
    items: Array(4).fill({ prompt: [1, 2], completion: [3] }),
    sequencesOf: (sequence) => [sequence],
    signal: undefined,
    async backpropagate(batch) {
      if (++tries > 50) throw new Error("the batch is never split");
      if (batch.length > 1) throw Object.assign(new Error("no room"), { code: "OUT_OF_MEMORY" });
      return [{ loss: 1, metrics: {} }];
    },
  });
  expect(totals).toEqual({ loss: 4 });
});
