import { afterEach, expect, test, vi } from "vitest";
import { withCleanUps } from "../../src/base/clean-up.js";
import { Model } from "../../src/engine/model.js";
import { train } from "../../src/index.js";
import { Chat } from "../../src/serve/chat.js";
import { RunReader } from "../../src/store/run-reader.js";
import { scratch, startRlvr } from "../support/cli.js";
import { call, scriptedSampler, textFormat } from "../support/episodes.js";

afterEach(() => vi.restoreAllMocks());

/** Asks each line, where null starts again. Returns what was reported, and the text of each prompt. */
function converse(config, lines, script = undefined) {
  const sample = vi.spyOn(Model.prototype, "sample");
  if (script) sample.mockImplementation(scriptedSampler(script).sample);
  return withCleanUps(async (onClose) => {
    const chat = await Chat.open(config, {}, onClose);
    const heard = { text: "", messages: [] };
    const events = {
      onText: ({ content }) => (heard.text += content),
      onMessage: (message) => heard.messages.push(message),
      signal: new AbortController().signal,
    };
    for (const prompt of lines) await (prompt === null ? chat.forget() : chat.ask({ prompt }, events));
    const prompts = sample.mock.calls.map(([{ prompts }]) => textFormat.tokenizer.decode(prompts[0].ids));
    return { ...heard, prompts };
  });
}

test("a run answers as it was measured, and remembers turns as its template filled them", async () => {
  const prompt = { system: "Add.", promptTemplate: "Q: {prompt}" };
  const settings = {
    data: "task:arithmetic",
    algorithm: "sft",
    steps: 8,
    learningRate: 0.01,
    lora: false,
  } as const;
  const { out } = await train({
    model: "random:tiny",
    ...prompt,
    ...settings,
    evalSize: 2,
    maxTokens: 4,
    out: scratch(),
  });
  const [measured] = new RunReader(out).evaluatedRows(8, "held-out");
  expect(measured.completion).not.toBe("");

  const { prompts, text, messages } = await converse({ model: out }, [measured.prompt, "two", null, "three"]);
  expect(text).toBe(messages.map(({ content }) => content).join(""));
  expect(prompts.map((one) => one.match(/Add\.|Q: /g).length)).toEqual([2, 3, 2]);
  expect(prompts[1]).toContain(measured.completion);

  const { child, done } = startRlvr(["chat", out]);
  child.stdin.end(`${measured.prompt}\n`);
  expect(await done).toMatchObject({ code: 0, stdout: `${measured.completion}\n` });
});

test("tools run, are reported, and stay in the conversation", async () => {
  const tools = { add: { execute: ({ a, b }) => a + b } };
  const script = [call("add", { a: 20, b: 22 }), "Done."];
  const { messages, prompts } = await converse(
    { model: "random:tiny", tools },
    ["Add them.", "Thanks."],
    script,
  );
  expect(messages.map(({ role, content }) => `${role} ${content}`)).toEqual([
    "assistant ",
    "tool 42",
    "assistant Done.",
    "assistant Done.",
  ]);
  expect(prompts[2]).toMatch(/Add them\..*"a": 20.*42.*Done\..*Thanks\./s);
});
