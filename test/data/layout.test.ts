import { expect, test } from "vitest";
import { readJson } from "../../src/base/files.js";
import { packagePath } from "../../src/base/paths.js";
import { type ReadOptions, readRows } from "../../src/data/source.js";
import { assistant, user } from "../support/tool-conversations.js";

const read = async (record: object, options: ReadOptions = {}) => (await readRows([record], options))[0];

test.each<[string, object, object]>([
  ["GSM8K", { question: "Q", answer: "So.\n#### 4" }, { prompt: "Q" }],
  ["MATH", { problem: "Q", solution: "\\boxed{4}" }, { prompt: "Q", answer: "\\boxed{4}" }],
  ["MATH-500", { problem: "Q", solution: "S", answer: "4" }, { prompt: "Q" }],
  ["AIME", { Problem: "Q", Answer: 33 }, { prompt: "Q", answer: 33 }],
  ["verl", { prompt: [user("Q")], reward_model: { ground_truth: "4" } }, { answer: "4" }],
  ["OpenRLHF", { prompt: "Q", label: "4" }, { answer: "4" }],
  [
    "open-instruct",
    { messages: [user("Q"), assistant("A")], ground_truth: "4" },
    { prompt: [user("Q")], completion: "A", answer: "4" },
  ],
  [
    "ShareGPT",
    {
      conversations: [
        { from: "human", value: "Q" },
        { from: "gpt", value: "A" },
      ],
    },
    { messages: [user("Q"), assistant("A")], prompt: [user("Q")], completion: "A" },
  ],
  ["Alpaca", { instruction: "Add.", input: "1 2", output: "3" }, { prompt: "Add.\n\n1 2", completion: "3" }],
  ["graded steps", { problem: "Q", steps: ["a"], label: 0, gold: null }, { prompt: "Q" }],
  ["TRL's unpaired preferences", { prompt: "Q", completion: "A", label: false }, {}],
  [
    "TRL's stepwise labels",
    { prompt: "Q", completions: ["a", "b"], labels: [true, false] },
    { steps: ["a", "b"] },
  ],
  [
    "TRL's conversational completion",
    { prompt: [user("Q")], completion: [assistant("A")] },
    { completion: "A", original_completion: [assistant("A")] },
  ],
  [
    "BIG-Bench Mistake",
    { input: "Q", steps: ["a"], answer: "5", target: "4", mistake_index: 0 },
    { prompt: "Q", answer: "4", original_answer: "5" },
  ],
  [
    "a first question beside a longer chat",
    { prompt: "Q", messages: [user("Q"), assistant("A"), user("R"), assistant("B")] },
    {},
  ],
])("recognises %s and keeps its columns", async (_, record, added) => {
  const before = structuredClone(record);
  expect(await read(record)).toEqual({ ...record, ...added });
  expect(record).toEqual(before);
});

test("divides a pair that holds its prompt as TRL does", async () => {
  type Side = string | { content: string }[];
  const cases = readJson(packagePath("test/fixtures/data/pairs.json")) as {
    row: object;
    divided: Record<string, Side>;
  }[];
  const text = (side?: Side) => (typeof side === "string" ? side : side?.[0]?.content);
  expect(cases).toHaveLength(3);
  for (const { row, divided } of cases) {
    const expected = {
      prompt: divided.prompt,
      chosen: text(divided.chosen),
      rejected: text(divided.rejected),
    };
    expect(await read(row)).toMatchObject(expected);
  }
});

test("a pair beside a prompt loses only the turns that repeat it", async () => {
  const texts = { prompt: "Q", chosen: "It is 4", rejected: "It is 5" };
  expect(await read(texts)).toEqual(texts);
  const chats = { prompt: "Q", chosen: [user("Q"), assistant("4")], rejected: [user("Q"), assistant("5")] };
  expect(await read(chats)).toMatchObject({ prompt: [user("Q")], chosen: "4", rejected: "5" });
});

test("columns override the usual names, and reach into objects and lists", async () => {
  const record = { question: "no", text: "Q", answer: "old", runs: [{ out: "A" }], nums: [1] };
  const columns = { prompt: "Text", answer: "question", completion: "runs.0.out", numbers: "nums" };
  const added = { prompt: "Q", answer: "no", original_answer: "old", completion: "A", numbers: [1] };
  expect(await read(record, { columns })).toEqual({ ...record, ...added });
  await expect(read(record, { columns: { answer: "gld" } })).rejects.toThrow(
    /columns.answer names "gld".*"question", "text"/,
  );
});

test("require says which fields a row needs", async () => {
  await expect(read({ text: "Q", meta: { id: 1 } })).rejects.toThrow(
    /data:1: the row has no prompt.*"text", "meta.id".*columns.prompt=/,
  );
  await expect(read({ prompt: [{ role: "user" }] })).rejects.toThrow(
    /prompt must be text, or a list of messages/,
  );
  expect(await read({ a: 1 }, { require: [] })).toEqual({ a: 1 });
  expect(await read({ response: "" }, { require: ["completion"] })).toMatchObject({ completion: "" });
  expect(await read({ steps: ["a", "b"] }, { require: ["completion"] })).toMatchObject({
    completion: "a\nb",
  });
  expect(await read({ steps: ["a"] }, { require: ["completion|steps"] })).toEqual({ steps: ["a"] });
  await expect(read({ a: 1 }, { require: ["completion|steps"] })).rejects.toThrow(/no completion or steps/);
});

test("under a template of other columns, a pair's replies keep the opening that they share", async () => {
  const row = { topic: "rain", chosen: "Sure, here is one", rejected: "Sure, here is another" };
  const rows = await readRows([row], { promptTemplate: "Write about {topic}", require: ["chosen"] });
  expect(rows).toMatchObject([row]);
});

test.each(["[]", ""])("tool_calls written as the text %j is no call", async (tool_calls) => {
  const messages = [
    { role: "user", content: "Hi" },
    { role: "assistant", content: "Hello", tool_calls },
  ];
  expect(await readRows([{ messages }])).toMatchObject([{ completion: "Hello" }]);
});
