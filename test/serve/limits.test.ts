import { get } from "node:http";
import OpenAI from "openai";
import { expect, test, vi } from "vitest";
import { serve } from "../../src/serve/serve.js";
import { rlvr, startRlvr } from "../support/cli.js";
import { asked, startServer } from "./support.js";

const model = "random:tiny";
const { url, post } = await startServer({ model, maxBodyBytes: 200_000, maxQueue: 8, maxTokens: 2 });
const messages = asked("hi");
const shaped = (schema) => ({ response_format: { type: "json_schema", json_schema: { name: "s", schema } } });

test.each([
  ["{", 400, /not JSON/],
  ["[]", 400, /JSON object/],
  [{}, 400, /messages/],
  [{ messages, model: "gpt" }, 404, /`gpt` does not exist.*random:tiny/],
  [{ messages, n: 0 }, 400, /n: /],
  [{ messages, n: 9 }, 400, /queue holds 8/],
  [{ messages, n: 3, best_of: 2 }, 400, /best_of/],
  [{ messages, temperature: -1 }, 400, /temperature/],
  [{ messages, max_tokens: 4096 }, 400, /Lower max_tokens to 4092/],
  [{ messages: asked("x".repeat(4096)) }, 400, /Shorten it/],
  [{ messages: asked("x".repeat(150_000)) }, 400, /characters is past/],
  [{ messages: asked("x".repeat(200_000)) }, 413, /200000 bytes/],
  [{ messages, frequency_penalty: 2.5 }, 400, /frequency_penalty/],
  [{ messages, logit_bias: { 9999: 1 } }, 400, /9999 is outside the vocabulary/],
  [{ messages, min_p: 0.1 }, 400, /min_p: is not supported/],
  [{ messages, web_search_options: {} }, 400, /web_search_options is not supported/],
  [{ messages, ...shaped({ type: "integer", multipleOf: 2 }) }, 400, /multipleOf can't be enforced/],
  [{ messages, ...shaped({ type: "text" }), stream: true }, 400, /Unsupported type "text"/],
  [{ messages, tools: [{ type: "function" }], stream: true }, 400, /tools.0.function/],
  [{ messages, tool_choice: "required" }, 400, /no tool to call/],
  [{ messages: [{ role: "user", content: [{ type: "image_url" }] }] }, 400, /only text parts/],
  [{ messages, best_of: 2, select: "reward" }, 400, /without a reward/],
  [{ prompt: [1, 9999], stream: true }, 400, /9999 is outside the vocabulary/],
  [{ prompt: "a", echo: true }, 400, /echo/],
  [{ prompt: "a", return_token_ids: true }, 400, /--vllm/],
])("refusal %# has OpenAI's shape", async (body, status, message) => {
  const response = await post(body.prompt ? "/completions" : "/chat/completions", body);
  const { error } = await response.json();
  expect([response.status, error.type]).toEqual([status, "invalid_request_error"]);
  expect(error.message).toMatch(message);
  expect(Object.keys(error)).toEqual(["message", "type", "param", "code"]);
});

test("defaults and nulls are accepted, and refusals have used up no place in the queue", async () => {
  const body = {
    messages,
    n: 8,
    stop: null,
    presence_penalty: 0,
    logit_bias: {},
    tools: [],
    user: "u",
    store: true,
    service_tier: "auto",
    prompt_cache_key: "k",
  };
  expect((await post("/chat/completions", body)).status).toBe(200);
  expect((await post("/load_lora_adapter", {})).status).toBe(404);
});

test("a body of unknown length is bounded too", async () => {
  const body = new Blob(["x".repeat(300_000)]).stream();
  expect((await post("/completions", "", { body, duplex: "half" })).status).toBe(413);
});

test("on loopback, only local hosts and origins are answered", async () => {
  const status = (headers) =>
    new Promise((resolve) =>
      get(`${url}/models`, { headers }, (reply) => resolve(reply.resume().statusCode)),
    );
  expect(await status({ host: "localhost:1" })).toBe(200);
  expect(await status({ origin: "http://localhost:3000" })).toBe(200);
  for (const host of ["example.com", "localhost.example.com", "127.0.0.1.example.com"])
    expect(await status({ host })).toBe(403);
  expect(await status({ origin: "https://example.com" })).toBe(403);
});

test("another address needs a key, and a key is then required", async () => {
  await expect(serve({ model, host: "0.0.0.0" })).rejects.toThrow(/needs an API key/);
  const server = await startServer({ model, apiKey: "right" });
  expect((await server.client.models.list()).data).toHaveLength(1);
  const stranger = new OpenAI({ baseURL: server.url, apiKey: "wrong" });
  await expect(stranger.models.list()).rejects.toBeInstanceOf(OpenAI.AuthenticationError);
  expect((await server.post("/completions", { prompt: "a" })).status).toBe(401);
});

test.each([true, false])(
  "a full queue answers 429, and a dropped client frees its place (stream: %s)",
  async (stream) => {
    // This reward never answers, so only the client's leaving can end the first request.
    const reward = vi.fn(
      ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve(0))),
    );
    const onWarning = vi.fn();
    const server = await startServer({
      model,
      maxQueue: 2,
      maxTokens: 1,
      rewards: [{ use: reward, timeout: 3600 }],
      onWarning,
    });
    const leaving = new AbortController();
    const first = server
      .post("/completions", { prompt: "a", best_of: 2, stream }, { signal: leaving.signal })
      .catch(() => {});
    await vi.waitUntil(() => reward.mock.calls.length > 0, 60_000);
    await expect(server.client.completions.create({ model, prompt: "b" })).rejects.toBeInstanceOf(
      OpenAI.RateLimitError,
    );
    leaving.abort();
    await first;
    await vi.waitUntil(async () => (await server.post("/completions", { prompt: "b" })).ok, 60_000);
    expect(onWarning).not.toHaveBeenCalled();
  },
);

test("the command prints its address, refuses a port in use, and stops on Ctrl-C", async () => {
  const { child, output, done } = startRlvr(["serve", model, "--port", "0", "--name", "mine", "--json"]);
  try {
    await vi.waitUntil(() => output.stdout.endsWith("\n"), 60_000);
    const served = JSON.parse(output.stdout);
    expect((await (await fetch(`${served.url}/models`)).json()).data[0].id).toBe("mine");
    const second = await rlvr(["serve", "--model", model, "--port", new URL(served.url).port]);
    expect(second).toMatchObject({ code: 2, stderr: expect.stringMatching(/is in use/) });
  } finally {
    child.kill("SIGINT");
  }
  expect((await done).code).toBe(0);
});
