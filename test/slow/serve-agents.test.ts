// A model that has learnt two tool calls by heart makes them for real clients, from our server and from llama.cpp's.
import { join } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Agent, tool as agentTool, OpenAIChatCompletionsModel, Runner } from "@openai/agents";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { afterAll, describe, expect, test } from "vitest";
import { startLlamaServer } from "../../peers/llama-cpp.js";
import { exportModel, serve, train } from "../../src/index.js";
import { scratch } from "../support/cli.js";
import { assistant, call, result, user } from "../support/tool-conversations.js";

const parameters = {
  type: "object",
  properties: { n: { type: "integer" } },
  required: ["n"],
  additionalProperties: false,
};
const definition = { name: "square", description: "Squares n.", parameters };
const tools = [{ type: "function", function: definition }];
const prompt = "Square 3 and 4.";
const messages = [
  user(prompt),
  assistant("", { tool_calls: [call("a", "square", { n: 3 }), call("b", "square", { n: 4 })] }),
  result("a", "9"),
  result("b", "16"),
  assistant("9 and 16."),
];

const folder = scratch();
const { out: run } = await train({
  model: "random:tiny",
  data: [{ messages, tools }],
  algorithm: "sft",
  lora: false,
  learningRate: 0.003,
  steps: 200,
  evalEvery: 0,
  out: join(folder, "run"),
});
const notes = [];
const ours = await serve({ model: run, name: "m", port: 0, onProgress: (note) => notes.push(note) });
const { out: gguf } = await exportModel({ run, format: "gguf", dtype: "f32", out: join(folder, "m.gguf") });
const theirs = await startLlamaServer(gguf, ["--jinja", "--parallel", "1", "--ctx-size", "1024"]);
afterAll(() => Promise.all([ours.close(), theirs.close()]));

test("serving a run says how to get the answers that were measured", () => {
  expect(notes.join("\n")).toMatch(/measured at temperature 0.*--temperature 0/);
});

describe.each([
  ["rlvr serve", ours.url],
  ["llama-server", `${theirs.url}/v1`],
])("%s", (_, baseURL) => {
  const client = new OpenAI({ baseURL, apiKey: "none", maxRetries: 0 });
  const clients = {
    async aiSdk(execute, stream) {
      const llm = createOpenAICompatible({ name: "local", baseURL })("m");
      const square = tool({
        description: definition.description,
        inputSchema: jsonSchema(parameters),
        execute,
      });
      const options = { model: llm, prompt, tools: { square }, temperature: 0, stopWhen: stepCountIs(3) };
      const providerOptions = { local: { parallel_tool_calls: true } };
      return (await (stream ? streamText : generateText)({ ...options, providerOptions })).text;
    },
    runTools(execute, stream) {
      const runnable = {
        type: "function",
        function: { ...definition, function: execute, parse: JSON.parse },
      };
      const request = { model: "m", messages: [user(prompt)], tools: [runnable], temperature: 0, stream };
      return client.chat.completions.runTools({ ...request, parallel_tool_calls: true }).finalContent();
    },
    async agentsSdk(execute, stream) {
      const agent = new Agent({
        name: "squarer",
        model: new OpenAIChatCompletionsModel(client, "m"),
        modelSettings: { temperature: 0, parallelToolCalls: true },
        tools: [agentTool({ ...definition, execute })],
      });
      const outcome = await new Runner({ tracingDisabled: true }).run(agent, prompt, { stream });
      await outcome.completed;
      return outcome.finalOutput;
    },
  };

  test.each(Object.keys(clients))("%s gets both calls and the answer, whole and streamed", async (name) => {
    for (const stream of [false, true]) {
      const asked = [];
      const answer = await clients[name](({ n }) => {
        asked.push(n);
        return n * n;
      }, stream);
      expect([asked, answer]).toEqual([[3, 4], "9 and 16."]);
    }
  });

  test("the prompt is as long as in training", async () => {
    const request = { model: "m", messages: messages.slice(0, -1), tools, max_tokens: 1 };
    const own = await new OpenAI({ baseURL: ours.url, apiKey: "none" }).chat.completions.create(request);
    expect((await client.chat.completions.create(request)).usage.prompt_tokens).toBe(own.usage.prompt_tokens);
  });
});
