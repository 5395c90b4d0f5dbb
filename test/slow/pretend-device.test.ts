// The branches that CUDA takes, on the device of native/pretend.
import { createRequire } from "node:module";
import OpenAI from "openai";
import { afterEach, describe, expect, test, vi } from "vitest";
import { shapes, writeShape } from "../../bench/speed/shapes.js";
import { mean, range } from "../../src/base/arrays.js";
import { serve, train } from "../../src/index.js";
import { Pass } from "../../src/model/pass.js";
import { Sampler } from "../../src/sampler/sampler.js";
import { RunReader } from "../../src/store/run-reader.js";
import { addon } from "../../src/tensor/addon.js";
import { openDevice } from "../../src/tensor/device.js";
import { plainBackend } from "../../src/tensor/plain.js";
import { runPass, takeGradients, withNetwork } from "../support/agreement.js";
import { rlvr, scratch } from "../support/cli.js";
import { fixtureModel, largestGap, relativeGap } from "../support/engine.js";
import { shortJob } from "../support/methods.js";
import { onPretendDevice, pretendAddon } from "../support/pretend-device.js";

const pretend = createRequire(import.meta.url)(pretendAddon);
vi.stubEnv("RLVR_DEVICE", "auto");
const roomy = 8 * 2 ** 30;
afterEach(() => pretend.setCapacity(roomy));

let operatorCalls = 0;
const findOperator = addon().operator;
addon().operator = (...name) => {
  const call = findOperator(...name);
  return (...args) => {
    operatorCalls++;
    return call(...args);
  };
};

const open = (precision) => openDevice({ device: "auto", precision }).backend;
const tokens = (count, seed = 0) => range(count).map((place) => 5 + ((place * 37 + seed * 11) % 250));
const adapted = { folder: fixtureModel("llama3"), adapter: fixtureModel("llama3", "adapter") };
const job = await shortJob();

function sample(sampler, request) {
  const groups = [];
  const onGroup = (prompt, samples) => (groups[prompt] = samples);
  sampler.add({ request: { temperature: 1, eosIds: [], ...request }, onGroup, onEnd() {} });
  while (sampler.busy) sampler.step();
  return groups;
}

test("auto takes the device in bf16, and both uses of flash attention pass their checks", () => {
  expect(openDevice({ device: "auto", precision: "auto" })).toMatchObject({
    info: { device: "pretend", precision: "bf16" },
    checks: [{ result: "passed" }, { result: "passed" }],
    warnings: [],
  });
});

test.for([
  ["fp32", 1e-3],
  ["fp16", 0.03],
  ["bf16", 0.2],
])("gradients over a tree in %s are the CPU's", ([precision, tolerance]) => {
  const sequences = range(5).map((row) => ({
    prompt: tokens(40 + (row % 2)),
    completion: tokens(3 + 4 * row, row),
  }));
  const coefficients = sequences.map(({ completion }) => ({ logp: Float64Array.from(completion, Math.sin) }));
  const [actual, expected] = [open(precision), plainBackend("cpu", "f32")].map((backend) =>
    withNetwork(adapted, backend, (network) => {
      runPass(network, sequences, coefficients);
      return takeGradients(network);
    }),
  );
  for (const [name, values] of expected)
    expect(relativeGap(actual.get(name), values), name).toBeLessThan(tolerance);
});

test("a shared prompt is kept once for the backward pass, however many completions follow it", () => {
  const prompt = tokens(400);
  const kept = (completions) =>
    withNetwork(
      { folder: longModel, train: { lora: { rank: 2, alpha: 2 }, seed: 0 } },
      open("bf16"),
      (network) => {
        const sequences = range(completions).map((row) => ({ prompt, completion: tokens(3, row) }));
        const before = pretend.usedBytes();
        const pass = new Pass(network, sequences, { read: "tokens", grad: true });
        const bytes = pretend.usedBytes() - before;
        pass.free();
        return bytes;
      },
    );
  // 16 completions add a tenth to the tokens. Their key rows' indices are all that grows with the prompt.
  expect(kept(16)).toBeLessThan(1.25 * kept(1));
});

const longModel = writeShape(
  {
    ...shapes["0.5b"],
    vocab_size: 300,
    hidden_size: 128,
    intermediate_size: 256,
    num_hidden_layers: 2,
    num_attention_heads: 4,
  },
  scratch(),
);

describe.for(["fp32", "fp16"])("the paged cache in %s", (precision) => {
  const prompts = [250, 256, 300, 520].map((length, row) => ({
    ids: tokens(length),
    seeds: range(4).map((seed) => 4 * row + seed),
  }));
  const expectTrainersLogProbs = (network, asked, groups) => {
    pretend.setCapacity(roomy);
    for (const [index, samples] of groups.entries()) {
      const sequences = samples.map(({ ids }) => ({ prompt: asked[index].ids, completion: ids }));
      const pass = new Pass(network, sequences, { read: "tokens" });
      pass.free();
      for (const [row, { logp }] of samples.entries())
        expect(largestGap(logp, pass.outputs[row].logp)).toBeLessThan(precision === "fp32" ? 1e-4 : 0.01);
    }
  };
  const withSampler = (changes, use) =>
    withNetwork({ folder: longModel }, { ...open(precision), ...changes }, (network) =>
      use(new Sampler(network), network),
    );

  test("completions share a prompt's pages, and conversations go on in theirs", () => {
    withSampler({}, (sampler, network) => {
      const first = prompts.map((prompt) => ({ ...prompt, sessions: prompt.seeds.map(String) }));
      const replies = sample(sampler, { prompts: first, maxTokens: 12 });
      expectTrainersLogProbs(network, first, replies);
      const second = first.flatMap(({ ids, seeds }, row) =>
        seeds.map((seed, index) => ({
          ids: [...ids, ...replies[row][index].ids, 7, 8],
          seeds: [seed],
          sessions: [String(seed)],
        })),
      );
      const before = sampler.tokensRun;
      expectTrainersLogProbs(network, second, sample(sampler, { prompts: second, maxTokens: 5 }));
      expect(sampler.tokensRun - before).toBe(16 * (3 + 4));
      sampler.releaseSessions();
    });
  });

  test("when it fills, the newest completions wait and then go on", () => {
    const pageBytes = 256 * 2 * 2 * 64 * (precision === "fp32" ? 4 : 2);
    withSampler({ freeBytes: () => (8 * pageBytes) / 0.7 }, (sampler, network) => {
      const asked = [{ ids: tokens(240), seeds: range(6) }];
      const groups = sample(sampler, { prompts: asked, maxTokens: 40 });
      expect(sampler.tokensRun).toBeGreaterThan(240 + 6 * 40 + 240);
      expect(groups[0].map(({ ids }) => ids.length)).toEqual(range(6).map(() => 40));
      expectTrainersLogProbs(network, asked, groups);
    });
  });

  test("when memory runs out, sampling goes on in smaller batches", () => {
    const request = { prompts: [{ ids: tokens(20), seeds: range(32) }], maxTokens: 6 };
    withSampler({ freeBytes: () => roomy }, (sampler, network) => {
      pretend.takePeakBytes();
      sample(sampler, request);
      const unhindered = sampler.tokensRun;
      const used = pretend.usedBytes();
      pretend.setCapacity(used + (pretend.takePeakBytes() - used) / 3);
      const groups = sample(sampler, request);
      expect(sampler.tokensRun).toBeGreaterThan(2 * unhindered);
      expectTrainersLogProbs(network, request.prompts, groups);
      pretend.setCapacity(pretend.usedBytes());
      expect(() => sample(sampler, request)).toThrow("out of memory");
    });
  });
});

test("NF4 weights are widened once where there is room, and sample the same", () => {
  const [roomyRun, tightRun] = [roomy, 1.5e6].map((free) =>
    withNetwork(
      { folder: longModel, storage: "nf4" },
      { ...open("fp32"), freeBytes: () => free },
      (network) => {
        const before = pretend.usedBytes();
        operatorCalls = 0;
        const [[{ ids }]] = sample(new Sampler(network), {
          prompts: [{ ids: tokens(9), seeds: [1] }],
          maxTokens: 20,
        });
        expect(pretend.usedBytes()).toBe(before);
        return { ids, calls: operatorCalls };
      },
    ),
  );
  expect(roomyRun.ids).toEqual(tightRun.ids);
  expect(roomyRun.calls).toBeLessThan(0.8 * tightRun.calls);
});

test("a decode step of Qwen2.5-0.5B's layers with LoRA takes at most 800 operator calls and one read", () => {
  // The count depends on the layers and their parts, and not on their widths.
  const folder = writeShape(
    { ...shapes["0.5b"], vocab_size: 300, hidden_size: 224, intermediate_size: 64 },
    scratch(),
  );
  withNetwork({ folder, train: { lora: { rank: 16, alpha: 32 }, seed: 0 } }, open("bf16"), (network) => {
    for (const cut of [{}, { topP: 0.9, topK: 50 }]) {
      const sampler = new Sampler(network);
      const request = {
        prompts: [{ ids: tokens(30), seeds: range(8) }],
        maxTokens: 4,
        temperature: 1,
        eosIds: [],
        ...cut,
      };
      sampler.add({ request, onEnd() {} });
      sampler.step();
      sampler.step();
      operatorCalls = 0;
      pretend.takeReads();
      sampler.step();
      expect(pretend.takeReads()).toBe(1);
      expect(operatorCalls).toBeGreaterThan(24 * 20);
      expect(operatorCalls).toBeLessThanOrEqual(800);
      sampler.step();
    }
  });
});

test.for(["bf16", "fp16"])(
  "a run in %s learns, logs its sampler's gap, resumes and is served",
  async (precision) => {
    const out = scratch();
    await train({ ...job, precision, steps: 2, out });
    await train({ ...job, precision, out, resume: true });
    const run = new RunReader(out);
    expect(run.manifest()).toMatchObject({ device: "pretend", precision });
    const rewards = run.metrics().map(({ reward }) => reward);
    expect(mean(rewards.slice(-3))).toBeGreaterThan(mean(rewards.slice(0, 3)) + 0.15);
    expect(run.metrics()[0]["sampling/sampling_logp_difference/mean"]).toBeLessThan(0.05);
    const server = await serve({ model: out, port: 0, precision });
    const reply = await new OpenAI({ baseURL: server.url, apiKey: "none" }).chat.completions.create({
      model: out,
      messages: [{ role: "user", content: "Hello" }],
      max_tokens: 4,
      top_p: 0.5,
      logprobs: true,
      top_logprobs: 2,
    });
    await server.close();
    expect(reply.choices[0].logprobs.content[0].top_logprobs).toHaveLength(2);
  },
);

test("an update that runs out of memory starts over in smaller passes, and gives the same gradient", async () => {
  const data = range(16).map((row) => ({ prompt: `${row}`, completion: `${row} is a number. `.repeat(8) }));
  const config = {
    model: "random:tiny",
    data,
    algorithm: "sft",
    steps: 2,
    evalEvery: 0,
    precision: "fp32",
    memoryLimit: 8,
  };
  const norms = async (onWarning) =>
    new RunReader((await train({ ...config, onWarning, out: scratch() })).out)
      .metrics()
      .map((step) => step.grad_norm);
  pretend.takePeakBytes();
  const unhindered = await norms();
  pretend.setCapacity(pretend.takePeakBytes() / 3);
  const warnings = [];
  expect(relativeGap(await norms((warning) => warnings.push(warning)), unhindered)).toBeLessThan(1e-4);
  expect(warnings).toContainEqual(expect.stringMatching(/memory ran out.*microBatchTokens: \d+/));
});

test.for([
  ["working", 0, /passed +flash attention over pages/],
  ["missing", 0, /unsupported +flash attention over a tree .*Ampere/],
  ["wrong", 1, /wrong +flash attention over a tree/],
])("setup --check with a flash kernel that is %s", async ([state, code, finding]) => {
  const result = await rlvr(["setup", "--check"], { env: { ...onPretendDevice, PRETEND_FLASH: state } });
  expect(result).toMatchObject({ code, stdout: expect.stringMatching(finding) });
  expect(result.stderr.includes("is turned off")).toBe(state !== "working");
  expect(result.stdout).toMatch(/passed +sampling.*\npassed +a short training run/);
});
