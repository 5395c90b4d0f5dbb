// Every family on a small random model: against transformers, then exported to transformers, PEFT and llama.cpp.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { mean } from "../../src/base/arrays.js";
import { packagePath } from "../../src/base/paths.js";
import { Random } from "../../src/base/random.js";
import { train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import * as ops from "../../src/tensor/ops.js";
import { scope } from "../../src/tensor/tensor.js";
import { floats, toFloats } from "../../src/tensor/transfer.js";
import { exported } from "../export/support.js";
import { loadReference, logitsOf, withNetwork } from "../support/agreement.js";
import { scratch } from "../support/cli.js";
import { backends, largestGap } from "../support/engine.js";
import { checkFamily } from "../support/family-checks.js";
import { expectSameChoices, withBoth } from "../support/llama-cpp.js";

const python = (script, args, input?) =>
  execFileSync(peerPython(), [packagePath("peers", script), ...args], {
    input,
    env: { ...process.env, HF_HUB_OFFLINE: "1", OMP_NUM_THREADS: "1" },
    stdio: "pipe",
    encoding: "utf8",
  });

const root = scratch();
python("family_reference.py", ["--out", root]);
const names = readdirSync(root);
const multimodal = ["qwen3_5", "gemma3", "gemma4", "mistral3"];

/** The model with an adapter of ours on every linear module, far from where it started. */
function withOurAdapter(name) {
  const spec = { folder: join(root, name), adapter: scratch() };
  const train = { lora: { rank: 4, alpha: 8 }, seed: 0 };
  withNetwork({ folder: spec.folder, train }, backends.plain(), (network) => {
    const random = new Random(name);
    for (const { tensor } of network.parameters) {
      const values = toFloats(tensor).map(() => 0.1 * random.normal());
      scope(() => void ops.copyInto(tensor, floats(values, tensor.shape)));
    }
    network.save(spec.adapter, { name: spec.folder });
  });
  return spec;
}

const specs = Object.fromEntries(names.map((name) => [name, withOurAdapter(name)]));

const withFusedAdapter = (name) => ({ folder: join(root, name), adapter: join(root, name, "fused-adapter") });

function saved(spec, lora) {
  const folder = scratch();
  withNetwork({ ...spec, train: { lora, seed: 0 } }, backends.plain(), (network) =>
    network.save(folder, { name: spec.folder }),
  );
  return folder;
}

describe.each(names)("%s agrees with transformers", (name) => checkFamily(join(root, name)));

describe("transformers and PEFT load", () => {
  const kinds = {
    "an adapter": (spec) => exported(saved(spec, { rank: 4, alpha: 8 }), "peft"),
    "a fully trained model": (spec) => saved(spec, false),
  };
  const models = [
    ...names.map((name) => ({ name, spec: specs[name], multimodal: multimodal.includes(name) })),
    { name: "qwen3_5 without its vision model", spec: specs.qwen3_5, multimodal: false },
    { name: "qwen3_moe from a fused adapter", spec: withFusedAdapter("qwen3_moe"), multimodal: false },
  ];
  const cases = Object.keys(kinds).flatMap((kind) => models.map((model) => ({ ...model, kind })));
  const ids = loadReference(join(root, "qwen3_5")).prompt;
  let results = [];

  beforeAll(async () => {
    const inputs = [];
    for (const { kind, spec, multimodal } of cases) {
      const messages = [{ role: "user", content: "?" }];
      inputs.push({ folder: await kinds[kind](spec), multimodal, ids, messages });
    }
    const lines = python("export_reference.py", [], JSON.stringify(inputs)).trim().split("\n");
    results = lines.map((line) => JSON.parse(line));
  });

  test.each(cases)("$kind of $name", (one) => {
    const { problems, logits } = results[cases.indexOf(one)];
    const ours = withNetwork(one.spec, backends.plain(), (network) => logitsOf(network, ids));
    expect(problems).toEqual([]);
    expect(largestGap(logits, ours)).toBeLessThan(1e-3);
  });
});

test.each(["qwen3_moe", "qwen3_moe_mixed"])("we load PEFT's adapter on the fused experts of %s", (name) => {
  const reference = loadReference(join(root, name));
  const ids = [...reference.prompt, ...reference.completions[0]];
  const logits = withNetwork(withFusedAdapter(name), backends.plain(), (network) =>
    logitsOf(network, ids, 4),
  );
  expect(largestGap(logits, reference.read("fused.logits"))).toBeLessThan(1e-3);
});

const beyondLlamaCpp = {
  lfm2_bias: /conv_bias/,
  ministral: /sliding_window/,
  mistral_sliding: /sliding_window/,
  phi3_sliding: /sliding_window/,
  qwen2_sliding: /sliding_window/,
  qwen3_moe_mixed: /decoder_sparse_step/,
};

test.each(names.filter((name) => !beyondLlamaCpp[name]))("llama.cpp runs %s as we do", (name) =>
  withBoth(specs[name].adapter, "f32", (server, policy) => expectSameChoices(server, policy, 0.02)),
);

test.each(Object.entries(beyondLlamaCpp))("GGUF is refused for %s", (name, reason) =>
  expect(exported(join(root, name), "gguf")).rejects.toThrow(reason),
);

test.each([
  ["qwen3_5", { baseWeights: "nf4" }],
  ["qwen3_5", { algorithm: "ppo" }],
  ["gemma4_text", { lora: false, activationCheckpointing: true }],
  ["lfm2", { lora: false }],
  ["qwen3_moe", {}],
])("a run of %s with %j learns", async (name, changes) => {
  const { out } = await train({
    model: join(root, name),
    data: [{ prompt: "12 hats" }],
    rewards: [({ tokenIds }) => Number(tokenIds[0] < 100)],
    steps: 24,
    promptsPerStep: 1,
    groupSize: 64,
    maxTokens: 2,
    learningRate: 0.005,
    evalEvery: 0,
    out: scratch(),
    ...changes,
  });
  const rewards = new RunReader(out).metrics().map(({ reward }) => reward);
  expect(mean(rewards.slice(-3))).toBeGreaterThan(mean(rewards.slice(0, 3)) + 0.15);
});
