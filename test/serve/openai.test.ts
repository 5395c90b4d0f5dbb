import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { range } from "../../src/base/arrays.js";
import { exportModel } from "../../src/index.js";
import { openPolicy } from "../../src/rollout/local-model.js";
import { messagesOf } from "../../src/text/prompt-settings.js";
import { fixtureRun, promptSettings } from "../export/support.js";
import { scratch } from "../support/cli.js";
import { asked, startServer } from "./support.js";

const run = fixtureRun("qwen3", promptSettings);
const { client, model } = await startServer({ model: run, maxTokens: 12 });
const policy = await openPolicy({ model: run });
const { prompter, tokenizer, stop } = policy.textFormat;
afterAll(() => policy.model.close());

/** What training would get for this question, without the server. */
async function alone(question: string, { temperature = 0, seed = 0 } = {}) {
  const prompt = prompter.prompt({ prompt: question });
  const prompts = [{ ids: prompt.ids, seeds: [seed] }];
  const [[sample]] = await policy.model.sample({
    prompts,
    maxTokens: 12,
    temperature,
    eosIds: tokenizer.eosIds,
    stop,
  });
  return { ...sample, prompt, text: prompter.finish(sample.ids, prompt) };
}

test("lists and retrieves its model", async () => {
  expect((await client.models.list()).data.map(({ id }) => id)).toEqual([run]);
  expect((await client.models.retrieve(run)).id).toBe(run);
  await expect(client.models.retrieve("other")).rejects.toMatchObject({
    status: 404,
    code: "model_not_found",
  });
});

test("a run answers from the prompt that it was trained on, with log-probs and usage", async () => {
  const expected = await alone("12 + 34?");
  const { choices, usage } = await client.chat.completions.create({
    model,
    messages: [{ role: "user", content: [{ type: "text", text: "12 + 34?" }] }],
    temperature: 0,
    logprobs: true,
    top_logprobs: 3,
  });
  expect(choices).toMatchObject([{ index: 0, message: { content: expected.text }, finish_reason: "length" }]);
  expect(usage).toEqual({
    prompt_tokens: expected.prompt.ids.length,
    completion_tokens: 12,
    total_tokens: expected.prompt.ids.length + 12,
  });
  const tokens = choices[0].logprobs.content;
  expect(tokens.map(({ token }) => token).join("")).toBe(expected.text);
  tokens.forEach(({ token, logprob, top_logprobs }, index) => {
    expect(logprob).toBeCloseTo(expected.logp[index], 3);
    expect(top_logprobs).toHaveLength(3);
    expect(top_logprobs[0]).toMatchObject({ token, logprob: expect.closeTo(logprob, 3) });
  });
});

test.each(["peft", "merged"] as const)("so does its %s export", async (format) => {
  const { out } = await exportModel({ run, format, out: join(scratch(), "out") });
  const exported = await startServer({ model: out });
  const expected = await alone("12 + 34?");
  const reply = await exported.client.chat.completions.create({
    model: out,
    messages: asked("12 + 34?"),
    temperature: 0,
    max_tokens: 12,
  });
  expect(reply.usage.prompt_tokens).toBe(expected.prompt.ids.length);
  expect(reply.choices[0].message.content).toBe(expected.text);
});

test("completions put a question in the run's prompt, and leave formatted text, raw text and ids alone", async () => {
  const expected = await alone("5?");
  for (const prompt of ["5?", expected.prompt.text, expected.prompt.ids]) {
    const { choices, usage } = await client.completions.create({ model, prompt, temperature: 0 });
    expect([choices[0].text, usage.prompt_tokens]).toEqual([expected.text, expected.prompt.ids.length]);
  }
  const { choices, usage } = await client.completions.create({
    model,
    prompt: ["a", "b"],
    raw: true,
    n: 2,
    logprobs: 2,
  });
  expect(choices.map(({ index }) => index)).toEqual([0, 1, 2, 3]);
  expect(usage.prompt_tokens).toBe(2);
  for (const { text, logprobs } of choices) {
    expect(
      logprobs.tokens.map((token, index) => text.startsWith(token, logprobs.text_offset[index])),
    ).not.toContain(false);
    expect(logprobs.top_logprobs.map((top, index) => top[logprobs.tokens[index]])).toEqual(
      logprobs.token_logprobs,
    );
  }
});

test("a seed repeats, choices differ, and top_k 1 or a tiny top_p is greedy", async () => {
  const texts = async (options) => {
    const { choices } = await client.chat.completions.create({
      model,
      messages: asked("hats?"),
      n: 3,
      ...options,
    });
    return choices.map(({ message }) => message.content);
  };
  const seeded = await texts({ seed: 7 });
  expect(new Set(seeded).size).toBe(3);
  expect(await texts({ seed: 7 })).toEqual(seeded);
  expect(await texts({})).not.toEqual(await texts({}));
  const { text } = await alone("hats?");
  for (const options of [{ top_k: 1 }, { top_p: 1e-6 }, { top_p: 0 }, { temperature: 1e-40 }]) {
    expect(await texts(options)).toEqual([text, text, text]);
  }
});

test("a stream adds up to the whole reply, and never shows a stop string", async () => {
  const request = { model, messages: asked("dogs?"), n: 3, seed: 1, max_tokens: 40, logprobs: true };
  const full = (await client.chat.completions.create(request)).choices[0].message.content;
  const stop = full.slice(10, 14);
  const whole = await client.chat.completions.create({ ...request, stop });
  expect(whole.choices[0]).toMatchObject({
    message: { content: full.slice(0, full.indexOf(stop)) },
    finish_reason: "stop",
  });
  const stream = client.chat.completions.stream({
    ...request,
    stop,
    stream_options: { include_usage: true },
  });
  const streamed = await stream.finalChatCompletion();
  expect(streamed.usage).toEqual(whole.usage);
  const essence = ({ message, finish_reason, logprobs }) => [
    message.content,
    finish_reason,
    logprobs.content.length,
  ];
  expect(streamed.choices.map(essence)).toEqual(whole.choices.map(essence));

  let text = "";
  for await (const { choices } of await client.completions.create({
    model,
    prompt: "dogs?",
    seed: 1,
    max_tokens: 40,
    stop,
    stream: true,
  })) {
    text += choices[0].text;
  }
  expect(text).toBe(whole.choices[0].message.content);
});

test("64 concurrent clients each get their own answer", async () => {
  const expected = [];
  for (const seed of range(64)) expected.push((await alone(`${seed}?`, { temperature: 1, seed })).text);
  expect(new Set(expected).size).toBe(64);
  const answers = range(64).map(async (seed) => {
    const request = { model, messages: asked(`${seed}?`), seed };
    const reply =
      seed % 2
        ? client.chat.completions.create(request)
        : client.chat.completions.stream(request).finalChatCompletion();
    return (await reply).choices[0].message.content ?? "";
  });
  expect(await Promise.all(answers)).toEqual(expected);
});

test("best-of returns the completion that the reward likes most, streamed or not", async () => {
  const count = (text, letter) => text.split(letter).length - 1;
  const rewards = [
    ({ completion, row }) =>
      row.letter ? count(completion, row.letter) : { score: null, reason: "no letter" },
  ];
  const server = await startServer({ model: run, rewards, bestOf: 8, maxTokens: 30 });
  const request = { model, messages: asked("1?"), seed: 3, row: { letter: "t" } };
  const all = await server.client.chat.completions.create({ ...request, n: 8 });
  const counts = all.choices.map(({ message }) => count(message.content, "t"));
  expect(Math.min(...counts)).toBeLessThan(Math.max(...counts));
  const best = await server.client.chat.completions.create(request);
  expect(best.choices.map(({ message }) => count(message.content, "t"))).toEqual([Math.max(...counts)]);
  expect(best.usage).toEqual(all.usage);
  const streamed = await server.client.chat.completions.stream(request).finalChatCompletion();
  expect(streamed.choices[0].message.content).toBe(best.choices[0].message.content);
  await expect(server.client.chat.completions.create({ ...request, row: {} })).rejects.toThrow(
    /400 .*no letter/,
  );
});

test("a vote returns the commonest of the samples", async () => {
  const request = { model, messages: asked("2?"), seed: 0, max_tokens: 1, top_k: 3, temperature: 2 };
  // With every completion cut off there is nothing to vote on, so this reward reads the whole text.
  const rewards = [({ completion }) => ({ score: 0, answer: `<${completion}>` })];
  const server = await startServer({ model: run, rewards });
  const all = await server.client.chat.completions.create({ ...request, n: 15 });
  const texts = all.choices.map(({ message }) => message.content);
  const votes = (text) => texts.filter((other) => other === text).length;
  const { choices } = await server.client.chat.completions.create({
    ...request,
    best_of: 15,
    select: "vote",
  });
  expect(new Set(texts.map(votes)).size).toBeGreaterThan(1);
  expect(choices.map(({ message }) => votes(message.content))).toEqual([Math.max(...texts.map(votes))]);
});

test("a template of several columns takes them from row", async () => {
  const server = await startServer({
    model: "random:tiny",
    promptTemplate: "{context}: {prompt}",
    maxTokens: 1,
  });
  const request = { model: "random:tiny", messages: asked("who?") };
  await expect(server.client.chat.completions.create(request)).rejects.toMatchObject({
    status: 400,
    param: "row",
  });
  const { usage } = await server.client.chat.completions.create({ ...request, row: { context: "abc" } });
  expect(usage.prompt_tokens).toBe("abc: who?".length + 2);
});

test("messages that hold the examples and the template, as those of rlvr eval do, get them once", async () => {
  const prompt = { system: "Add.", examples: [{ prompt: "a", answer: "1" }], promptTemplate: "Q: {prompt}?" };
  const { client } = await startServer({ model: "random:tiny", maxTokens: 1, ...prompt });
  const tokensOf = async (messages) =>
    (await client.chat.completions.create({ model: "random:tiny", messages })).usage.prompt_tokens;
  expect(await tokensOf(messagesOf({ prompt: "who" }, prompt))).toBe(await tokensOf(asked("who")));
});

test.each([{}, { examples: [{ prompt: "a", answer: "1" }] }])(
  "a lone question that is already in the template is not put in it again, with %j",
  async (more) => {
    const model = "random:tiny";
    const { client } = await startServer({ model, maxTokens: 1, promptTemplate: "Q: {prompt}?", ...more });
    const tokensOf = async (question) =>
      (await client.chat.completions.create({ model, messages: asked(question) })).usage.prompt_tokens;
    expect(await tokensOf("Q: who?")).toBe(await tokensOf("who"));
  },
);
