import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { train } from "../../src/api/train.js";
import { readConfig } from "../../src/config/read.js";
import { quantiseQ8 } from "../../src/export/gguf/q8.js";
import { exportModel } from "../../src/index.js";
import { listTensors } from "../../src/model/safetensors.js";
import { openPolicy } from "../../src/rollout/local-model.js";
import { loadReference } from "../support/agreement.js";
import { rlvr, scratch } from "../support/cli.js";
import { fixtureModel, largestGap } from "../support/engine.js";
import { exported, families, fixtureRun, promptSettings } from "./support.js";

const text = (...path: string[]) => readFileSync(join(...path), "utf8");

test.each(families)("merged %s has the log-probs that PEFT got with the adapter", async (family) => {
  const { sequences, temperature, read } = loadReference(fixtureModel(family));
  const { model } = await openPolicy({ model: await exported(fixtureRun(family), "merged") });
  const [{ logp }] = await model.measure(sequences, { read: "tokens", temperature });
  await model.close();
  expect(largestGap(logp, read("lora.logp.0"))).toBeLessThan(1e-3);
  expect(largestGap(logp, read("logp.0"))).toBeGreaterThan(0.01);
});

test.each([
  ["llama", true],
  ["llama3", false],
])("the head of %s is stored only if it is not tied (tied: %s)", async (family, tied) => {
  const folder = await exported(fixtureRun(family), "merged");
  expect(JSON.parse(text(folder, "config.json"))).toMatchObject({
    tie_word_embeddings: tied,
    dtype: "float32",
  });
  expect(listTensors(join(folder, "model.safetensors")).has("lm_head.weight")).toBe(!tied);
  // In GGUF a name follows its length, in 8 bytes.
  const file = readFileSync(await exported(fixtureRun(family), "gguf"));
  expect(file.includes("\x0d\0\0\0\0\0\0\0output.weight")).toBe(!tied);
});

test("q8_0 is an fp16 scale and 32 signed bytes", () => {
  const levels = Int8Array.from({ length: 32 }, (_, index) => 127 - 8 * index);
  const weights = Float32Array.from([...[...levels].map((level) => level / 2), ...Array(32).fill(0)]);
  const half = [0x00, 0x38];
  expect([...quantiseQ8(weights)]).toEqual([...half, ...new Uint8Array(levels.buffer), ...Array(34).fill(0)]);
});

test("the model card has the run's results and its prompt, and no path", async () => {
  const card = text(
    await exported(fixtureRun("llama", { system: "Use ``` fences." }), "merged"),
    "README.md",
  );
  expect(card).toContain(
    "| held-out | accuracy | 80 | 25.0% | 62.5% | +37.5 points (95% interval +20.0 to +50.0) | 0.0010 |",
  );
  expect(card).toContain("````yaml\nsystem: Use ``` fences.\n````");
  expect(card).not.toContain(fixtureModel("llama"));
});

test("the model card's configs train the same weights again, and name no folder or server", async () => {
  const [first, second] = [scratch(), scratch()];
  for (const folder of [first, second])
    writeFileSync(join(folder, "even.mjs"), "export default ({ tokenIds }) => tokenIds[0] % 2 === 0;");
  const shared = {
    data: "task:arithmetic",
    steps: 2,
    maxTokens: 3,
    evalEvery: 0,
    learningRate: 0.01,
    seed: 3,
  };
  const warm = await train({ ...shared, model: "random:tiny", algorithm: "sft", out: join(first, "warm") });
  const { out } = await train({
    ...shared,
    model: warm.out,
    rewards: ["math", { use: join(first, "even.mjs"), weight: 0.25, workers: 0 }],
    algorithm: { use: "grpo", clip: 0.1 },
    out: join(first, "rl"),
  });
  const card = text(await exported(out, "peft"), "README.md");
  expect(card).toContain("weight: 0.25");
  expect(card).not.toContain(first);
  for (const [, yaml] of card.matchAll(/```yaml\n(.*?)```/gs)) {
    writeFileSync(join(second, "config.yaml"), yaml);
    const config = readConfig(join(second, "config.yaml"));
    await train({ ...config, out: join(second, config.out) });
  }
  const weights = (folder) => readFileSync(join(folder, "rl/adapter/adapter_model.safetensors"));
  expect(weights(second).equals(weights(first))).toBe(true);

  const judged = fixtureRun("llama", {
    rewards: [
      { use: "judge", url: "http://inner.example/v1" },
      { use: "command", env: { DB: "inner" } },
    ],
  });
  expect(text(await exported(judged, "peft"), "README.md")).not.toContain("inner");
});

test("an unfinished run and a template of several columns are exported with warnings", async () => {
  const run = fixtureRun("llama", { promptTemplate: "{context} {prompt}" });
  rmSync(join(run, "summary.json"));
  const onWarning = vi.fn();
  expect(text(await exported(run, "peft", { onWarning }), "README.md")).toContain("had not finished");
  expect(onWarning.mock.calls.flat().join()).toMatch(/has not finished.*several columns/);
});

describe("what is already there", () => {
  const run = fixtureRun("llama");

  test.each(["peft", "merged", "gguf"])(
    "an earlier %s export is replaced only when asked",
    async (format) => {
      const out = await exported(fixtureRun("qwen2"), format);
      const content = () => readFileSync(format === "gguf" ? out : join(out, "tokenizer.json"));
      const earlier = content();
      await expect(exportModel({ run, format, out })).rejects.toThrow(/--overwrite/);
      expect(content().equals(earlier)).toBe(true);
      await exportModel({ run, format, out, overwrite: true });
      expect(content().equals(earlier)).toBe(false);
      expect(readdirSync(join(out, ".."))).toEqual(format === "gguf" ? ["Modelfile", "out"] : ["out"]);
    },
  );

  test("anything else is never replaced", async () => {
    const out = await exported(run, "merged");
    writeFileSync(join(out, "notes.txt"), "mine");
    for (const [format, path] of [
      ["merged", out],
      ["merged", join(out, "notes.txt")],
      ["gguf", join(out, "notes.txt")],
      ["peft", run],
      ["peft", join(run, "adapter")],
    ]) {
      await expect(exportModel({ run, format, out: path, overwrite: true })).rejects.toThrow(/^out: /);
    }
    expect(text(out, "notes.txt")).toBe("mine");
  });

  test("a Modelfile of the user's, or of another model, stays", async () => {
    const folder = scratch();
    writeFileSync(join(folder, "Modelfile"), "FROM mine");
    const { files } = await exportModel({
      run,
      format: "gguf",
      out: join(folder, "a.gguf"),
      overwrite: true,
    });
    expect(files[1]).toBe(join(folder, "a.Modelfile"));
    expect(text(folder, "Modelfile")).toBe("FROM mine");
  });

  test.each(["merged", "gguf"])("a stopped %s export leaves nothing", async (format) => {
    const folder = scratch();
    const stop = new AbortController();
    const options = { signal: stop.signal, onProgress: () => stop.abort() };
    await expect(exportModel({ run, format, out: join(folder, "out"), ...options })).rejects.toThrow(/abort/);
    expect(readdirSync(folder)).toEqual([]);
  });
});

test.each([
  [{ format: "peft", run: fixtureModel("llama") }, /has no LoRA adapter/],
  [{ format: "merged", dtype: "q8_0" }, /f32 or bf16 or f16, not q8_0/],
  [{ format: "onnx" }, /format/],
  [{ format: "gguf", run: "./no-such-run" }, /neither a folder nor a hub id/],
])("%j is refused", async (options, message) => {
  const out = join(scratch(), "out");
  await expect(exportModel({ run: fixtureRun("llama"), out, ...options })).rejects.toThrow(message);
  expect(existsSync(out)).toBe(false);
});

test("the command writes one f16 file with a Modelfile beside it, and will not do so twice", async () => {
  const cwd = scratch();
  mkdirSync(join(cwd, "ship"));
  const settings = { ...promptSettings, system: "Add." };
  const args = [
    "export",
    fixtureRun("qwen3", settings),
    "--format",
    "gguf",
    "--out",
    "ship/m.gguf",
    "--json",
  ];
  expect(JSON.parse((await rlvr(args, { cwd })).stdout)).toMatchObject({ format: "gguf", dtype: "f16" });
  expect(readdirSync(join(cwd, "ship"))).toEqual(["Modelfile", "m.gguf"]);
  const lines = text(cwd, "ship/Modelfile");
  for (const part of ["FROM ./m.gguf", 'SYSTEM """Add."""', "Q: 1 + 1?\nA:", 'stop "\n\n"', "temperature 0"])
    expect(lines).toContain(part);
  expect(await rlvr(args, { cwd })).toMatchObject({ code: 2, stderr: expect.stringMatching(/--overwrite/) });
});
