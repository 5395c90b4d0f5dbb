import { expect, test, vi } from "vitest";
import { range } from "../../src/base/arrays.js";
import { readJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { Model } from "../../src/engine/model.js";
import { liveTensors } from "../../src/engine/start.js";
import { startServer } from "./support.js";

const folder = packagePath("test/fixtures/models/llama");
const adapter = `${folder}/adapter`;
const { prompt } = readJson(`${folder}/reference.json`);
const { url, post, client } = await startServer({ model: folder, vllm: true, system: "Not for rollouts." });
const rollout = {
  prompt,
  n: 2,
  seed: 5,
  max_tokens: 8,
  temperature: 0.7,
  logprobs: 0,
  return_token_ids: true,
};

async function expectRollout(name: string, files) {
  const model = await Model.open({ files: { base: { name: folder }, ...files } });
  const { choices } = await client.completions.create({ ...rollout, model: name });
  const sequences = choices.map(({ token_ids }) => ({ prompt, completion: token_ids }));
  const measured = await model.measure(sequences, { read: "tokens", temperature: 0.7 });
  await model.close();
  for (const [index, { prompt_token_ids, logprobs }] of choices.entries()) {
    expect(prompt_token_ids).toEqual(prompt);
    expect(logprobs.token_logprobs).toEqual([...measured[index].logp].map((logp) => expect.closeTo(logp, 3)));
  }
}

test("ids in; ids and the trainer's log-probs out, from the adapter that `model` names", async () => {
  expect((await fetch(new URL("/health", url))).status).toBe(200);
  // From the second request on, the base model keeps their opening cached.
  for (const _ of [1, 2]) await expectRollout(folder, { folder });
  const before = await liveTensors();
  const loaded = await post("/load_lora_adapter", { lora_name: "v1", lora_path: adapter });
  expect(await loaded.text()).toBe("Success: LoRA adapter 'v1' added successfully.");
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual([folder, "v1"]);
  await expectRollout("v1", { folder, adapter });
  await expectRollout(folder, { folder });

  expect((await post("/load_lora_adapter", { lora_name: "v1", lora_path: adapter })).status).toBe(400);
  expect(
    (await post("/load_lora_adapter", { lora_name: "v1", lora_path: adapter, load_inplace: true })).status,
  ).toBe(200);
  const unloaded = await post("/unload_lora_adapter", { lora_name: "v1" });
  expect(await unloaded.text()).toBe("Success: LoRA adapter 'v1' removed successfully.");
  expect((await post("/unload_lora_adapter", { lora_name: "v1" })).status).toBe(404);
  expect((await post("/completions", { ...rollout, model: "v1" })).status).toBe(404);
  expect(await liveTensors()).toBe(before);
});

test("an adapter that is missing or for another model is refused", async () => {
  expect((await post("/load_lora_adapter", { lora_name: "a", lora_path: `${folder}/none` })).status).toBe(
    404,
  );
  const foreign = packagePath("test/fixtures/models/qwen3/adapter");
  expect((await post("/load_lora_adapter", { lora_name: "a", lora_path: foreign })).status).toBe(400);
});

test("a request outlives the unloading of its adapter", async () => {
  await post("/load_lora_adapter", { lora_name: "v2", lora_path: adapter });
  const stream = await client.completions.create({
    ...rollout,
    model: "v2",
    n: 1,
    max_tokens: 300,
    ignore_eos: true,
    stream: true,
  });
  await post("/unload_lora_adapter", { lora_name: "v2" });
  const ids = [];
  for await (const { choices } of stream) ids.push(...choices[0].token_ids);
  expect(ids).toHaveLength(300);
});

test("a stop token is the last of the ids", async () => {
  const { choices } = await client.completions.create({
    ...rollout,
    model: folder,
    stop_token_ids: range(256),
  });
  for (const { token_ids, stop_reason, finish_reason } of choices)
    expect([stop_reason, finish_reason]).toEqual([token_ids.at(-1), "stop"]);
});

test("a client that leaves in mid-stream stops its sampling", async () => {
  const before = await liveTensors();
  const server = await startServer({ model: "random:medium", vllm: true });
  const idle = await liveTensors();
  const request = {
    model: "random:medium",
    prompt: "a",
    n: 64,
    max_tokens: 4000,
    ignore_eos: true,
    stream: true,
  };
  for await (const _ of await server.client.completions.create(request)) break;
  await vi.waitUntil(async () => (await liveTensors()) === idle, 60_000);
  await server.close();
  expect(await liveTensors()).toBe(before);
});

test("a request joins one that is being sampled, and does not wait for it", async () => {
  expect.assertions(2);
  const server = await startServer({ model: "random:small", vllm: true });
  const idle = await liveTensors();
  const request = { model: "random:small", prompt: "a", ignore_eos: true };
  const long = await server.client.completions.create({ ...request, max_tokens: 4000, stream: true });
  for await (const _ of long) {
    const { usage } = await server.client.completions.create({ ...request, max_tokens: 2 });
    expect(usage.completion_tokens).toBe(2);
    // The long one's keys are still cached.
    expect(await liveTensors()).toBeGreaterThan(idle);
    break;
  }
});
