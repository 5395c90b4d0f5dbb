import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mean } from "../../src/base/arrays.js";
import { serve, train } from "../../src/index.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch } from "../support/cli.js";
import { shortJob } from "../support/methods.js";
import { listen } from "../support/mock-hub.js";

const job = await shortJob();

async function startServer(options = {}) {
  const server = await serve({ model: job.model, vllm: true, port: 0, ...options });
  onTestFinished(() => server.close());
  return server;
}

/** Passes requests on to `url`, and lets `change` spoil each completion. */
async function spoiling(url, change) {
  const proxy = await listen(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const headers = { "content-type": "application/json" };
    const reply = await fetch(new URL(request.url, url), { method: "POST", headers, body });
    if (!request.url.endsWith("/completions")) return void response.end(await reply.text());
    const json = await reply.json();
    json.choices.forEach(change);
    response.end(JSON.stringify(json));
  });
  return `${proxy.url}/v1`;
}

test("it learns from a server's rollouts, one step stale, across the server's restart", async () => {
  const first = await startServer();
  const [out, adapterFolder] = [scratch(), scratch()];
  let restarted: Promise<unknown> | undefined;
  await train({
    ...job,
    out,
    samplerServer: { url: first.url, adapterFolder },
    onStep: ({ step }) => {
      if (step === 5)
        restarted = first.close().then(() => startServer({ port: Number(new URL(first.url).port) }));
    },
  });
  await restarted;
  const metrics = new RunReader(out).metrics();
  const rewards = metrics.map(({ reward }) => reward);
  expect(mean(rewards.slice(-3))).toBeGreaterThan(mean(rewards.slice(0, 3)) + 0.15);
  expect(metrics.map((line) => line["sampling/staleness"])).toEqual([0, ...Array(15).fill(1)]);
  expect(Math.max(...metrics.map((line) => line["sampling/drift"]))).toBeLessThan(1e-4);
  // Stale rollouts came from other weights, and are corrected for it.
  expect(metrics.at(-1)["sampling/sampling_logp_difference/mean"]).toBeGreaterThan(1e-3);
  expect(readdirSync(adapterFolder)).toEqual([]);
});

test("with no staleness, the server's log-probs are the trainer's", async () => {
  const { url } = await startServer();
  const out = scratch();
  await train({ ...job, steps: 4, temperature: 0.7, out, samplerServer: { url, staleness: 0 } });
  for (const line of new RunReader(out).metrics())
    expect(line["sampling/sampling_logp_difference/mean"]).toBeLessThan(1e-4);
});

test.for([
  ["log-probs differ", ({ logprobs }) => logprobs.token_logprobs.fill(-0.5)],
  ["log-probs for", ({ logprobs }) => logprobs.token_logprobs.pop()],
  ["token_ids", (choice) => delete choice.token_ids],
  ["outside the vocabulary", ({ token_ids }) => token_ids.fill(1e6)],
  ["changed the prompt", ({ prompt_token_ids }) => prompt_token_ids.unshift(1)],
])("a bad reply stops the run before any update: %s", async ([message, change]) => {
  const samplerServer = await spoiling((await startServer()).url, change);
  const out = scratch();
  await expect(train({ ...job, out, samplerServer })).rejects.toThrow(message);
  expect(new RunReader(out).metrics()).toEqual([]);
});

test("full training from a server is refused", async () => {
  const config = { ...job, lora: false, samplerServer: "http://127.0.0.1:1", out: join(scratch(), "run") };
  await expect(train(config)).rejects.toThrow(/only as a LoRA adapter/);
});
