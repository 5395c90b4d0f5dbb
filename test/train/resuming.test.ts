// What may have changed between a run's end and the next command on it.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { httpClient, proxiesFor } from "../../src/base/http.js";
import { evaluate, exportModel, train } from "../../src/index.js";
import { scratch } from "../support/cli.js";
import { mockEndpoint } from "../support/mock-endpoint.js";
import { digitShare } from "../support/runs.js";

const rows = (name) => range(12).map((index) => ({ prompt: `${name} ${index}` }));
const small = { model: "random:tiny", data: rows("count"), evalData: rows("test"), maxTokens: 4, steps: 1 };
const mostlyDigits = (input) => digitShare(input) > 0.5;

test("a finished run without its checkpoints is not trained again over its weights", async () => {
  const config = { ...small, rewards: [digitShare], out: scratch() };
  await train(config);
  rmSync(join(config.out, "checkpoints"), { recursive: true });
  const metrics = readFileSync(join(config.out, "metrics.jsonl"), "utf8");
  await expect(train({ ...config, steps: 2, resume: true })).rejects.toThrow(/checkpoints are gone/);
  expect(readFileSync(join(config.out, "metrics.jsonl"), "utf8")).toBe(metrics);
});

test("a reward that is mended takes back a gain, even if the start's grades stand", async () => {
  const config = { ...small, steps: 12, learningRate: 0.02, lora: false, out: scratch() };
  const shaping = { use: (input) => (input.step > 0 ? digitShare(input) : 0), name: "digits" };
  let isMended = false;
  const rewards = [(input) => !isMended && mostlyDigits(input), shaping];
  const gamed = await train({ ...config, rewards });
  expect(gamed.comparisons[0]).toMatchObject({ before: 0, verdict: "improved" });
  isMended = true;
  const mended = await train({ ...config, rewards, resume: true });
  expect(mended.comparisons[0]).toMatchObject({ after: 0, verdict: "unclear" });
});

test("rows that early stopping chose the weights on are left out of a later evaluation", async () => {
  const rewards = [mostlyDigits];
  const { out } = await train({ ...small, rewards, earlyStopping: true, out: scratch() });
  const { comparison } = await evaluate({ model: out, data: small.evalData, rewards, generalText: false });
  expect(comparison?.accuracy).toMatchObject({ pairs: 6, trainedOn: 6 });
});

test("an export never replaces the base that its run adapts", async () => {
  const base = join(scratch(), "base");
  const config = { ...small, rewards: [digitShare], evalEvery: 0 };
  await exportModel({ run: (await train({ ...config, out: scratch() })).out, format: "merged", out: base });
  const { out } = await train({ ...config, model: base, out: scratch() });
  await expect(exportModel({ run: out, format: "merged", out: base, overwrite: true })).rejects.toThrow(
    /base weights/,
  );
});

test("a signal that a run has used still serves for a request", async () => {
  const { signal } = new AbortController();
  await evaluate({
    model: "random:tiny",
    data: small.data,
    rewards: [digitShare],
    maxTokens: 2,
    signal,
    out: scratch(),
  });
  const { url } = await mockEndpoint(() => "");
  const send = httpClient({ proxies: proxiesFor("127.0.0.1"), timeoutMs: 5000 });
  expect((await send(new URL(`${url}/models`), { method: "GET", headers: {}, signal })).status).toBe(200);
});
