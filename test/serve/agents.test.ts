// Tools, JSON and penalties through real clients. The model is random, so each call here is forced.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { asked, startServer } from "./support.js";

const model = "random:tiny";
const { client, url, post, drain } = await startServer({ model, maxTokens: 300 });
const llm = createOpenAICompatible({ name: "local", baseURL: url, supportsStructuredOutputs: true })(model);
const order = z.object({ size: z.enum(["S", "M"]), iced: z.boolean() });
const tools = [{ type: "function", function: { name: "order", parameters: z.toJSONSchema(order) } }];
const [thinkId, letterA] = [260, 97];

test.each([generateText, streamText])("the AI SDK runs a tool loop (%#)", async (run) => {
  const ordered = [];
  const result = await run({
    model: llm,
    prompt: "Tea, please.",
    tools: { order: tool({ inputSchema: order, execute: (input) => ordered.push(input) }) },
    toolChoice: { type: "tool", toolName: "order" },
    stopWhen: stepCountIs(2),
    seed: 1,
  });
  expect((await result.steps).map(({ finishReason }) => finishReason)).toEqual(["tool-calls", "tool-calls"]);
  expect(ordered).toHaveLength(2);
});

test("parallel calls are the same whole and streamed, and can be turned off", async () => {
  const request = {
    model,
    messages: asked("Tea"),
    tools,
    tool_choice: "required",
    n: 6,
    seed: 1,
    max_tokens: 900,
  };
  const callsIn = ({ choices }) =>
    choices.map(({ message }) =>
      message.tool_calls.map((call) => order.parse(JSON.parse(call.function.arguments))),
    );
  const whole = callsIn(await client.chat.completions.create(request));
  expect(whole.some((calls) => calls.length > 1)).toBe(true);
  expect(callsIn(await client.chat.completions.stream(request).finalChatCompletion())).toEqual(whole);
  const single = await client.chat.completions.create({ ...request, parallel_tool_calls: false });
  expect(callsIn(single)).toEqual(whole.map((calls) => calls.slice(0, 1)));
});

test("the AI SDK gets an object of its schema", async () => {
  const { output } = await generateText({
    model: llm,
    prompt: "Tea",
    output: Output.object({ schema: order }),
    seed: 1,
  });
  expect(Object.keys(output)).toEqual(["size", "iced"]);
});

test("biases and penalties steer, and reasoning comes apart from content", async () => {
  const reply = async (fields) =>
    (await client.chat.completions.create({ model, messages: asked("q"), temperature: 0, ...fields }))
      .choices[0].message;
  expect((await reply({ logit_bias: { [letterA]: 100 }, max_tokens: 3 })).content).toBe("aaa");
  const thinking = await reply({ logit_bias: { [thinkId]: 100 }, max_tokens: 2 });
  expect(thinking).toMatchObject({ reasoning_content: "<think>", content: "" });
  const near = { [letterA]: 100, [letterA + 1]: 96 };
  expect(
    (await reply({ logit_bias: near, frequency_penalty: 2, presence_penalty: 2, max_tokens: 6 })).content,
  ).toMatch(/^a+b/);
});

test("draining answers the request in flight, and takes no other", async () => {
  const request = { messages: asked("q"), logit_bias: { [letterA]: 100 }, stream: true };
  const response = await post("/chat/completions", request);
  const drained = drain();
  expect((await response.text()).match(/"content":"a"/g)).toHaveLength(300);
  await drained;
  await expect(post("/chat/completions", request)).rejects.toThrow();
});
