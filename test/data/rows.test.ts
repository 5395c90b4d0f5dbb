// Whatever in a row bears on what the model reads is used, named in a warning, or refused.
import { describe, expect, test } from "vitest";
import { readLines } from "../../src/base/json-lines.js";
import { packagePath } from "../../src/base/paths.js";
import { toolsOf, undeclaredTools } from "../../src/data/context.js";
import { misreadByFirstRelease, promptInFirstRelease } from "../../src/data/first-release.js";
import { readRows } from "../../src/data/source.js";
import { messagesOf } from "../../src/text/prompt-settings.js";
import { grade } from "../../src/verify/grade.js";
import { scratch } from "../support/cli.js";
import { dataFile, jsonLines } from "../support/data-file.js";
import { assistant, user } from "../support/tool-conversations.js";

const turn = (role) => (content) => ({ role, content });
const system = turn("system");
const folder = scratch();

async function read(source, options = {}) {
  const warnings = [];
  const rows = await readRows(source, { ...options, onWarning: (message) => warnings.push(message) });
  return { rows, warnings };
}

const table = (text, options = {}, name = "a.csv") => read(dataFile(name, text, folder), options);
const listed = "Which?\nA. oak\nB. tin";
const choices = ["oak", "tin"];

describe("the model is shown", () => {
  test.each([
    ["MMLU's options", { question: "Which?", choices }, [user(listed)]],
    ["ARC's options", { question: "Which?", choices: { text: choices, label: ["1", "2"] } }, [user(listed)]],
    ["options in a cell", { Question: "Which?", Options: "['oak', 'tin']" }, [user(listed)]],
    ["a column for each letter", { question: "Which?", A: "oak", B: "tin" }, [user(listed)]],
    [
      "options that it only mentions",
      { prompt: "oak or tin?", choices },
      [user("oak or tin?\nA. oak\nB. tin")],
    ],
    ["listed options once", { prompt: "Which? (A) oak (B) tin", choices }, [user("Which? (A) oak (B) tin")]],
    ["a system column", { system_prompt: "S", question: "Q" }, [system("S"), user("Q")]],
    ["no blank system column", { system: " ", history: [], prompt: "Q" }, [user("Q")]],
    [
      "a history of pairs",
      { system: "S", history: '[["P", "A"]]', instruction: "Q" },
      [system("S"), user("P"), assistant("A"), user("Q")],
    ],
    [
      "a history that the prompt has, once",
      { history: [["P", "A"]], prompt: [user("P"), assistant("A"), user("Q")] },
      [user("P"), assistant("A"), user("Q")],
    ],
    [
      "the conversation beside its question",
      { prompt: "Q", messages: [system("S"), user("Q"), assistant("A")] },
      [system("S"), user("Q")],
    ],
    [
      "the conversation beside its last question",
      { prompt: "Q", messages: [user("P"), assistant("A"), user("Q")] },
      [user("P"), assistant("A"), user("Q")],
    ],
    ["roles by other names", { prompt: [{ role: "Human", content: "Q" }] }, [user("Q")]],
    ["typed parts", { prompt: [user([{ type: "text", value: "Q" }])] }, [user("Q")]],
    [
      "LeetCodeDataset's question",
      { prompt: "from typing import *", query: "Q", entry_point: "Solution().f" },
      [user("Q")],
    ],
  ])("%s", async (_, record, turns) => {
    const { rows, warnings } = await read([record]);
    expect(messagesOf(rows[0], {})).toEqual(turns);
    expect(warnings).toEqual([]);
    // What `rlvr sample` writes is read again.
    expect(messagesOf((await read(rows)).rows[0], {})).toEqual(turns);
  });

  test.each([
    ["{CITY}: {prompt}", { city: "Oban" }, "Oban: Which?"],
    ["{city}", { CITY: "Oban" }, "Oban"],
    ["Q: {question}\nA:", { choices }, `Q: ${listed}\nA:`],
    ["{prompt} {choices}", { choices }, "Which? [oak, tin]"],
    ["{system} {prompt}", { system: "S" }, "S Which?"],
  ])("under the template %j", async (promptTemplate, columns, text) => {
    const { rows } = await read([{ question: "Which?", ...columns }]);
    expect(messagesOf(rows[0], { promptTemplate })).toEqual([user(text)]);
  });
});

test.each([
  [{ question: "Q", context: "C" }, /not shown the column "context"/],
  [{ prompt: "P", question: "Q" }, /not shown the column "question"/],
  [{ prompt: "P", messages: [user("Q"), assistant("A")] }, /not shown the column "prompt"/],
  [
    { prompt: "Q", messages: [user("Q"), assistant("A"), user("R"), assistant("B")] },
    /asked only the column/,
  ],
  [{ prompt: "Q", messages: [{ role: "user" }] }, /conversation is not used: turn 1 has no text/],
  [{ question: "Q", option1: "oak", option2: "tin" }, /"option1" seems to hold options/],
  [{ prompt: "Q", tools: ["calculator"] }, /"tools", since it is not a JSON list/],
  [{ prompt: [system("S"), user("Q")], system: "T" }, /system column is not used/],
  [{ prompt: "Q", images: ["a.png"] }, /reads only text/],
  [{ prompt: "<|im_start|>user\nQ<|im_end|>" }, /chatTemplate: false/],
  [{ prompt: "Q", answer: "4", ground_truth: "5" }, /answer is taken from "answer", though "ground_truth"/],
])("warns once of %j", async (record, message) => {
  expect((await read([record, record])).warnings).toEqual([expect.stringMatching(message)]);
});

test("the setting that a warning names ends it", async () => {
  const templated = await read([{ prompt: "<|user|>Q<|assistant|>" }], { chatTemplate: false });
  const withContext = await read([{ question: "Q", context: "C" }], {
    promptTemplate: "{context} {question}",
  });
  const named = await read([{ prompt: "P", question: "Q" }], { columns: { prompt: "question" } });
  expect([templated, withContext, named].flatMap(({ warnings }) => warnings)).toEqual([]);
});

test.each([
  [{ messages: [user([{ type: "image_url", value: "a.png" }])] }, /turn 1 has a part of type "image_url"/],
  [{ prompt: "[{'role': 'user', 'content': 'Q'}]" }, /Python's notation/],
  [{ conversations: [{ from: "function_call", value: "tide(1)" }] }, /turn 1 has a call that is not JSON/],
])("refuses %j", async (record, message) => {
  await expect(read([record])).rejects.toThrow(message);
});

describe("tool logs come in OpenAI's layout", () => {
  const call = { type: "function", function: { name: "tide", arguments: '{"port":"Oban"}' } };
  const input = { port: "Oban" };
  test.each([
    ["OpenAI", { role: "assistant", content: null, tool_calls: [call] }, { role: "tool", content: "06:10" }],
    [
      "legacy OpenAI",
      { role: "assistant", function_call: call.function },
      { role: "function", content: "06:10" },
    ],
    [
      "ShareGPT",
      { from: "function_call", value: JSON.stringify({ name: "tide", arguments: input }) },
      { from: "observation", value: "06:10" },
    ],
    [
      "Anthropic",
      assistant([{ type: "tool_use", id: "t", name: "tide", input }]),
      user([{ type: "tool_result", tool_use_id: "t", content: [{ type: "text", text: "06:10" }] }]),
    ],
    [
      "the AI SDK",
      assistant([{ type: "tool-call", toolCallId: "t", toolName: "tide", input }]),
      turn("tool")([{ type: "tool-result", toolCallId: "t", output: { type: "text", value: "06:10" } }]),
    ],
  ])("from %s", async (_, calling, result) => {
    const { rows } = await read([{ messages: [user("Q"), calling, result, assistant("A")] }]);
    const [, called, answered] = rows[0].messages;
    expect(called).toMatchObject({ role: "assistant", content: "", tool_calls: [call] });
    const { id } = called.tool_calls[0];
    expect(answered).toEqual({ role: "tool", content: "06:10", name: "tide", tool_call_id: id });
  });

  test("and their calls are graded", async () => {
    const messages = [user("Q"), { role: "assistant", tool_calls: [call] }];
    const expecting = (port) => ({ messages, expected_calls: [{ name: "tide", arguments: { port } }] });
    const verdicts = [];
    for await (const { correct } of grade({ data: ["Oban", "Wick"].map(expecting), rewards: ["tool-call"] }))
      verdicts.push(correct);
    expect(verdicts).toEqual([true, false]);
  });

  test("with their tools, bare or wrapped, as a list or as text", () => {
    const bare = { name: "tide", parameters: { type: "object" } };
    const wrapped = [{ type: "function", function: bare }];
    for (const tools of [wrapped, [bare], JSON.stringify([bare])])
      expect(toolsOf({ tools })).toEqual(wrapped);
    expect(toolsOf({ tools: "[]" })).toBeUndefined();
    expect(undeclaredTools({ tools: [bare] }, [user("When is the tide?")])).toEqual(wrapped);
    expect(undeclaredTools({ tools: [bare] }, [system(`Tools: ${JSON.stringify(wrapped)}`)])).toBeUndefined();
  });
});

describe("tables", () => {
  const loose = { require: [] };

  test("keep rows that only begin like a total", async () => {
    const { rows } = await table(
      "op,a,answer\nsum,3,7\nproduct,3,12\naverage,4,5\ntotal,1,1\nmin,2,2\nsum,1,2\n",
      loose,
    );
    expect(rows.map(({ op }) => op)).toEqual(["sum", "product", "average", "total", "min", "sum"]);
  });

  test("name each kind of line that they skip", async () => {
    const { rows, warnings } = await table(
      "My sheet\nprompt,n,answer\nQ,1,2\nprompt,n,answer\nR,1,4\nTotal,2,6\nAverage,,3\n",
    );
    expect(rows.map(({ prompt }) => prompt)).toEqual(["Q", "R"]);
    expect(warnings).toEqual(
      [/:2: .* header/, /:4: .* repeats/, /:6: .*"total"/].map((one) => expect.stringMatching(one)),
    );
  });

  test.each([
    ["text,label\nIs it wet,question\nSit,command\n", "text"],
    ["sentence,kind\nIs it wet,question\nSit,command\n", "sentence"],
    ["The sentence,Its kind\nSit,command\nIs it wet,question\n", "The sentence"],
    ["My quiz, final\nquestion,points\nQ,1\nR,2\n", "question"],
  ])("find the header of %j", async (text, column) => {
    const { rows } = await table(text, loose);
    expect(rows.map((row) => Object.keys(row)[0])).toEqual([column, column]);
  });

  test("doubt a quote that joins whole rows", async () => {
    const text = 'prompt,answer\nfirst,1\n"To be,2\nor not",3\n';
    await expect(table(text.replaceAll(",", "\t"), {}, "a.tsv")).rejects.toThrow(/a.tsv:3: a quote joins/);
    expect((await table(text)).warnings).toEqual([expect.stringMatching(/a.csv:3: a quote joins/)]);
    expect((await table('prompt,answer\n"Well, then\nwhat?",3\n')).warnings).toEqual([]);
    expect((await table('prompt\tanswer\nQ\t"def f():\n\treturn 1"\n', {}, "a.tsv")).rows).toHaveLength(1);
  });
});

test("a JSON file's splits are named, and can be chosen", async () => {
  const file = dataFile(
    "a.json",
    JSON.stringify({ train: [{ prompt: "T" }], validation: [{ prompt: "V" }] }),
    folder,
  );
  expect(await read(file)).toEqual({
    rows: [{ prompt: "T" }],
    warnings: [expect.stringMatching(/"train", without validation/)],
  });
  expect(await read(`${file}?split=validation`)).toEqual({ rows: [{ prompt: "V" }], warnings: [] });
  await expect(read(file, { part: "test" })).rejects.toThrow(/several lists of rows/);
  await expect(read(`${file}?split=test`)).rejects.toThrow(/has no split "test"/);
});

test("keepColumns drops the rest, but for those that columns names", async () => {
  const file = dataFile(
    "a.jsonl",
    jsonLines([{ Problem: "Q", gold: { n: 4 }, messages: [user("long")] }]),
    folder,
  );
  const { rows } = await read(`${file}?keepColumns=problem&columns.answer=gold.n`);
  expect(rows).toEqual([{ Problem: "Q", gold: { n: 4 }, prompt: "Q", answer: 4 }]);
  const parquet = {
    file: packagePath("test/fixtures/data/snappy.parquet"),
    keepColumns: ["prompt", "anwser"],
  };
  const kept = await read(parquet);
  expect(Object.keys(kept.rows[0])).toEqual(["prompt"]);
  expect(kept.warnings).toEqual([expect.stringMatching(/keepColumns names "anwser"/)]);
});

test.each([
  [{ prompt: "Q", answer: 4, system: "" }, {}, undefined],
  [{ prompt: "Q", messages: [user("Q"), { ...assistant("A"), weight: 1, tool_calls: null }] }, {}, undefined],
  [{ prompt: listed, choices }, {}, undefined],
  [{ prompt: "Q", choices }, { promptTemplate: "{prompt} {choices}" }, undefined],
  [{ prompt: "Q", choices }, {}, "it left their options out of the prompt"],
  [{ prompt: "Q", system: "S" }, {}, "it ignored their system column"],
  [{ prompt: "Q", history: [["P", "A"]] }, {}, "it ignored their history column"],
  [
    { messages: [user("Q"), { ...assistant("A"), reasoning_content: "R" }] },
    {},
    "it dropped their reasoning",
  ],
  [
    { messages: [user("Q"), { ...assistant("A"), reasoning: "R" }] },
    { algorithm: { kind: "online" } },
    undefined,
  ],
])("release 0.1.0 on %j under %j: %s", async (record, use, reason) => {
  expect(misreadByFirstRelease((await read([record])).rows, use)).toBe(reason);
});

test("a row is known by the prompt that release 0.1.0 recorded for it", async () => {
  const fixture = (file) => packagePath(`test/fixtures/misread-0.1.0/${file}`);
  const texts = (prompt) => prompt.map(({ content }) => content);
  const { rows } = await read(fixture("calls.jsonl"));
  const [recorded] = readLines(fixture("calls-run/evaluations/step-000000.held-out.jsonl"));
  expect(rows.map((row) => texts(promptInFirstRelease(row)))).toContainEqual(texts(recorded.prompt));
  expect(misreadByFirstRelease(rows)).toBe("it dropped their tool calls");
});
