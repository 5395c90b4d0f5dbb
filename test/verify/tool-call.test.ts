import { expect, test } from "vitest";
import { score, toolCall } from "../../src/verify/index.js";
import { toolCallReward } from "../../src/verify/tool-call/index.js";
import { rewardInput } from "../support/math.js";

const book = { name: "book", arguments: { seats: 2, trip: { from: "Oslo", to: "Bodø" } } };
const pay = { name: "pay", arguments: {} };
const tagged = (...calls: object[]) =>
  calls.map((call) => `<tool_call>\n${JSON.stringify(call)}\n</tool_call>`).join("\n");
const inTurn = (...calls: (typeof pay)[]) => ({
  role: "assistant",
  content: "",
  tool_calls: calls.map(({ name, arguments: values }) => ({
    id: name,
    type: "function" as const,
    function: { name, arguments: JSON.stringify(values) },
  })),
});
const scoreOf = async (completion: string, columns: object, options = {}) =>
  (await score(toolCall(options), { completion, ...columns })).score;

test.each<[string, number]>([
  [`On it.\n${tagged(book)}`, 1],
  ['{"name": "book", "parameters": {"trip": {"to": "Bodø", "from": "Oslo"}, "seats": 2.0}}', 1],
  [`[TOOL_CALLS]${JSON.stringify([book])}`, 1],
  [`Here:\n\`\`\`json\n${JSON.stringify(book)}\n\`\`\``, 1],
  [tagged({ ...book, arguments: { ...book.arguments, seats: "2" } }), 0],
  [tagged({ ...book, arguments: { ...book.arguments, class: 1 } }), 0],
  [tagged({ ...book, name: "Book" }), 0],
  [tagged(book, book), 0],
  [`${tagged(book)}<tool_call>{"name":`, 0],
  [`<think>${tagged(book)}</think>Done.`, 0],
])("%j scores %d", async (completion, expected) => {
  expect(await scoreOf(completion, { answer: [book] })).toBe(expected);
});

test.each([
  "<tool_call>\n<function=book>\n<parameter=seats>\nN\n</parameter>\n</function>\n</tool_call>",
  "<|tool_call>call:book{seats:N}<tool_call|>",
  "<|tool_call_start|>[book(seats=N)]<|tool_call_end|>",
  '[TOOL_CALLS]book[ARGS]{"seats": N}',
])("reads a model's own syntax: %j", async (written) => {
  const parameters = { type: "object", properties: { seats: { type: "integer" } } };
  const row = {
    answer: [{ name: "book", arguments: { seats: 2 } }],
    tools: [{ type: "function", function: { name: "book", parameters } }],
  };
  expect(await scoreOf(written.replace("N", "2"), row)).toBe(1);
  expect(await scoreOf(written.replace("N", "3"), row)).toBe(0);
});

test("order, partial credit, and rows that expect no call", async () => {
  const row = { answers: JSON.stringify([book, pay]) };
  expect(await scoreOf(tagged(pay, book), row)).toBe(1);
  expect(await scoreOf(tagged(pay, book), row, { ordered: true })).toBe(0);
  expect(await scoreOf(tagged(book, pay, pay, pay), row, { partial: true })).toBe(0.5);
  for (const [completion, expected] of [
    ["Hello.", 1],
    ["", 0],
    [tagged(pay), 0],
  ] as const)
    expect(await scoreOf(completion, { expected_calls: "[]" })).toBe(expected);
});

test("the expected calls may be a logged reply, and a row without any is not judged", async () => {
  expect(await scoreOf(tagged(book), { messages: [{ role: "user", content: "Go" }, inTurn(book)] })).toBe(1);
  for (const row of [{}, { answer: "Oslo" }]) expect(await scoreOf(tagged(book), row)).toBeNull();
});

test("in an episode, the calls of every reply count, and those of the prompt do not", async () => {
  const check = await toolCallReward.create(toolCallReward.options.parse({}));
  const prompt = [inTurn(pay), { role: "user", content: "Go" }];
  const messages = [...prompt, inTurn(book), inTurn(pay), { role: "assistant", content: "Done." }];
  const input = { ...rewardInput("Done.", { answer: [book, pay] }), prompt, messages };
  expect("score" in check && check.score(input)).toMatchObject({ score: 1 });
});
