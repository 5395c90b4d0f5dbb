// Pretrained models against transformers and PEFT, which run here as peers.
import { execFileSync } from "node:child_process";
import { describe, expect, onTestFinished, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { packagePath } from "../../src/base/paths.js";
import { serve, train } from "../../src/index.js";
import { fetchModel } from "../../src/model/source.js";
import { findModel } from "../../src/store/find-model.js";
import { RunReader } from "../../src/store/run-reader.js";
import { expectGradients, expectLogits, loadReference, logitsOf, withNetwork } from "../support/agreement.js";
import { scratch } from "../support/cli.js";
import { backends, fixtureModel, largestGap } from "../support/engine.js";

const fastest = Object.values(backends)[1];
const reference = (...args) =>
  execFileSync(peerPython(), [packagePath("peers/model_reference.py"), ...args], {
    encoding: "utf8",
    maxBuffer: 1 << 26,
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, OMP_NUM_THREADS: "1" },
  });

describe.each(["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])("%s", (model) => {
  test("logits and gradients agree with transformers", async () => {
    const { folder } = await fetchModel(model);
    const out = scratch();
    reference("--model", folder, "--out", out);
    const expected = loadReference(out);
    expectLogits(folder, expected, fastest());
    expectLogits(folder, expected, backends.plain());
    for (const kind of ["lora", "full"]) expectGradients(folder, expected, fastest(), kind);
  });
});

test.each([
  ["HuggingFaceTB/SmolLM2-135M-Instruct", true],
  [fixtureModel("gpt2"), true],
  [fixtureModel("qwen3"), true],
  [fixtureModel("gpt2"), false],
])(
  "PEFT and transformers load what a run of %s saved (LoRA: %s), and give our logits",
  async (model, lora) => {
    const sizes = {
      steps: 2,
      promptsPerStep: 1,
      groupSize: 4,
      maxTokens: 4,
      evalEvery: 0,
      learningRate: 1e-3,
    };
    const rewards = [({ tokenIds }) => (tokenIds.at(-1) ?? 0) / 50_000];
    const { out } = await train({
      model,
      lora,
      data: [{ prompt: "Name a fruit." }],
      rewards,
      temperature: 2,
      ...sizes,
      out: scratch(),
    });
    const files = await findModel(out);
    const ids = [1, 120, 43, 290, 77];
    const logits = (spec) => withNetwork(spec, fastest(), (network) => logitsOf(network, ids));
    const theirs = reference(
      "--model",
      files.folder,
      ...(lora ? ["--adapter", files.adapter] : []),
      "--ids",
      JSON.stringify(ids),
    );
    expect(largestGap(logits(files), JSON.parse(theirs))).toBeLessThan(1e-3);
    expect(largestGap(logits(files), logits(await fetchModel(model)))).toBeGreaterThan(1e-2);
  },
);

test("a real model trains on a server's rollouts, across the server's restart", async () => {
  const model = "HuggingFaceTB/SmolLM2-135M-Instruct";
  let server = await serve({ model, vllm: true, port: 0 });
  onTestFinished(() => server.close());
  const { url } = server;
  const { out } = await train({
    ...{ model, data: [{ prompt: "Name a fruit." }], rewards: [({ completion }) => completion.length / 20] },
    ...{ steps: 3, promptsPerStep: 1, groupSize: 4, maxTokens: 6, evalEvery: 0, learningRate: 1e-3 },
    ...{ samplerServer: url, out: scratch() },
    async onStep({ step }) {
      if (step !== 1) return;
      await server.close();
      server = await serve({ model, vllm: true, port: Number(new URL(url).port) });
    },
  });
  const metrics = new RunReader(out).metrics();
  expect(metrics.map((line) => line["sampling/staleness"])).toEqual([0, 1, 1]);
  expect(Math.max(...metrics.map((line) => line["sampling/drift"]))).toBeLessThan(1e-3);
  expect(metrics[1]["sampling/sampling_logp_difference/mean"]).toBeGreaterThan(1e-2);
});
