// transformers and PEFT load what we export, and get our logits from the prompt that we trained on.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { peerPython } from "../../peers/python.js";
import { packagePath } from "../../src/base/paths.js";
import { exportModel, train } from "../../src/index.js";
import { loadTextFormat } from "../../src/rollout/text-format.js";
import { findModel, rememberedPrompt } from "../../src/store/find-model.js";
import { families, fixtureRun, promptSettings } from "../export/support.js";
import { logitsOf, withNetwork } from "../support/agreement.js";
import { scratch } from "../support/cli.js";
import { backends, fixtureModel, largestGap } from "../support/engine.js";

const messages = [{ role: "user", content: "12 + 34?" }];

async function trainedRun(lora) {
  const data = [{ prompt: "1 + 2?", answer: "3" }];
  const config = { algorithm: "sft", steps: 3, learningRate: 0.01, evalEvery: 0, out: scratch() };
  return (await train({ model: fixtureModel("qwen3"), data, lora, ...promptSettings, ...config })).out;
}

const cases = [
  ...families.flatMap((family) =>
    ["merged", "peft"].map((format) => ({
      name: family,
      format,
      make: () => fixtureRun(family, promptSettings),
    })),
  ),
  { name: "our own adapter", format: "peft", make: () => trainedRun(true) },
  { name: "a fully trained model", format: "merged", make: () => trainedRun(false) },
  { name: "llama in f16", format: "merged", dtype: "f16", make: () => fixtureRun("llama") },
];

beforeAll(async () => {
  for (const one of cases) {
    const run = await one.make();
    const { out } = await exportModel({
      run,
      format: one.format,
      dtype: one.dtype,
      out: join(scratch(), "out"),
    });
    const files = await findModel(run);
    const { ids } = loadTextFormat(files, rememberedPrompt(run)).prompter.prompt({ prompt: messages });
    const logits = withNetwork(files, backends.plain(), (network) => logitsOf(network, ids));
    Object.assign(one, { folder: out, ids, logits });
  }
  const input = JSON.stringify(cases.map(({ folder, ids }) => ({ folder, messages, ids })));
  const env = { ...process.env, HF_HUB_OFFLINE: "1", OMP_NUM_THREADS: "1" };
  const script = packagePath("peers/export_reference.py");
  const lines = execFileSync(peerPython(), [script], { input, env, stdio: "pipe", encoding: "utf8" });
  for (const [index, line] of lines.trim().split("\n").entries()) cases[index].theirs = JSON.parse(line);
});

test.each(cases)("$format of $name", ({ dtype, ids, logits, theirs }) => {
  expect(theirs).toMatchObject({
    problems: [],
    prompt: ids,
    dtype: dtype ? "torch.float16" : "torch.float32",
  });
  expect(largestGap(theirs.logits, logits)).toBeLessThan(dtype ? 0.02 : 1e-3);
});
