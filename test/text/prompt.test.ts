import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { InputError, parseInput } from "../../src/base/errors.js";
import { packagePath } from "../../src/base/paths.js";
import { createPrompter } from "../../src/text/prompt.js";
import { checkPromptTemplate, promptSettingsShape } from "../../src/text/prompt-settings.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";
import { scratch } from "../support/cli.js";
import { assistant, user } from "../support/tool-conversations.js";

const load = (name: string) => loadTokenizer(packagePath("test/fixtures", name));
const gpt2 = load("models/gpt2");
const llama3 = load("models/llama3");
const system = (content: string) => ({ role: "system", content });

function withTemplate(template: string) {
  const folder = scratch();
  cpSync(packagePath("test/fixtures/models/qwen3"), folder, { recursive: true });
  writeFileSync(join(folder, "chat_template.jinja"), template);
  return loadTokenizer(folder);
}

describe("promptTemplate", () => {
  const row = { prompt: "P", answer: 7, n: 0, nums: [1, 2], meta: { level: "{n}$&" }, "Long name": "L" };

  test.each([
    ["{prompt} {{prompt}} {{ prompt }} {n}", "P P P 0"],
    ["{nums} {meta.level} {{Long name}}", "[1, 2] {n}$& L"],
    ["{prompt} in \\boxed{}, \\boxed{answer} or \\boxed{{answer}}", undefined],
    ["{prompt} \\frac{a}{b} \\sqrt[3]{n} x^{n} a_{i} \\{n\\} \\text{a {n}}", undefined],
    ['{prompt} {"answer": 1} { n } {} {1, 2}', undefined],
    ["\\n{prompt} {prompt}_{n}", "\\nP P_0"],
  ])("%s", (promptTemplate, expected = promptTemplate.replace("{prompt}", "P")) => {
    expect(createPrompter(gpt2, { promptTemplate }).prompt(row).text).toBe(expected);
  });

  test("an unknown or empty column is refused with its row", () => {
    const rows = [
      { prompt: "a", hint: "h" },
      { prompt: "b", hint: null },
    ];
    expect(() => checkPromptTemplate({ promptTemplate: "{hint}" }, rows, "x.jsonl")).toThrow(
      '"hint", which row 2 of x.jsonl lacks (it has prompt)',
    );
    expect(() => createPrompter(gpt2, { promptTemplate: "{toString}" }).prompt(row)).toThrow(InputError);
  });

  test("settings that can't be meant are refused", () => {
    const parse = (settings: object) => () => parseInput(z.object(promptSettingsShape), settings, "config");
    expect(parse({ promptTemplate: "Use \\boxed{answer}" })).toThrow("promptTemplate: has no placeholder");
    expect(parse({ stop: [""] })).toThrow("can't be empty");
  });
});

describe("turns", () => {
  const settings = {
    system: "S",
    examples: [{ prompt: "1+1", answer: 2 }],
    promptTemplate: "Q: {question}\nA:",
  };
  const example = [user("Q: 1+1\nA:"), assistant("2")];

  test("are the system message, the examples in the template, then the row", () => {
    expect(createPrompter(llama3, settings).messages({ prompt: "", question: "q" })).toEqual([
      system("S"),
      ...example,
      user("Q: q\nA:"),
    ]);
  });

  test("keep a row's own system message and earlier turns", () => {
    const prompt = [system("own"), user("a"), assistant("b"), user("c")];
    expect(
      createPrompter(llama3, { ...settings, promptTemplate: "Q: {prompt}\nA:" }).messages({ prompt }),
    ).toEqual([system("own"), ...example, user("a"), assistant("b"), user("Q: c\nA:")]);
  });

  test("become plain text without a chat template, with answers spaced like the examples", () => {
    const prompter = createPrompter(gpt2, settings);
    const row = { prompt: "", question: "2+2" };
    expect(prompter.prompt(row).text).toBe("S\n\nQ: 1+1\nA: 2\n\nQ: 2+2\nA:");
    expect(prompter.completionIds(row, "4")).toEqual(gpt2.encode(" 4<|endoftext|>"));
    expect(createPrompter(gpt2, {}).completionIds({ prompt: "th" }, "e")).toEqual(
      gpt2.encode("e<|endoftext|>"),
    );
    expect(createPrompter(gpt2, {}).prompt({ prompt: "" }).ids).toEqual([gpt2.eosId]);
  });

  test("are continued when the last is the assistant's", () => {
    const { text } = createPrompter(load("models/qwen3"), {}).prompt({
      prompt: [user("a"), assistant("So")],
    });
    expect(text).toBe("<|im_start|>user\na<|im_end|>\n<|im_start|>assistant\nSo");
  });
});

test("BOS comes exactly once, with or without the template, and when the text brings its own", () => {
  const [bos] = llama3.encode("<|begin_of_text|>");
  for (const [chatTemplate, prompt] of [
    [true, "a"],
    [false, "a"],
    [false, "<|begin_of_text|>a"],
  ] as const) {
    expect(createPrompter(llama3, { chatTemplate }).prompt({ prompt }).ids.lastIndexOf(bos)).toBe(0);
  }
});

test("a template that prints the date gives the same prompt on any day", () => {
  const prompt = () => createPrompter(llama3, {}).prompt({ prompt: "a" }).text;
  const today = prompt();
  vi.setSystemTime(new Date(2001, 1, 3));
  const anotherDay = prompt();
  vi.useRealTimers();
  expect(anotherDay).toBe(today);
});

test("a <think> that the template opens starts the completion, and is not trained twice", () => {
  const tokenizer = withTemplate(
    "{% for m in messages %}{{ m.content.split('</think>')[-1] }}<|im_end|>{% endfor %}" +
      "{% if add_generation_prompt %}<think>\n{% endif %}",
  );
  const prompter = createPrompter(tokenizer, {});
  const prompt = prompter.prompt({ prompt: "Use <think>" });
  const rest = tokenizer.encode("so</think>4<|im_end|>");
  expect(prompt.opened).toBe("<think>\n");
  expect(prompter.finish(rest, prompt)).toBe("<think>\nso</think>4");
  for (const answer of ["<think>\nso</think>4", "<think>so</think>4", "so</think>4"]) {
    expect(prompter.completionIds({ prompt: "q" }, answer)).toEqual(rest);
    expect(prompter.conversation([user("Use <think>"), assistant(answer)]).ids).toEqual([
      ...prompt.ids,
      ...rest,
    ]);
  }
  const closed = createPrompter(load("models/qwen3"), { chatTemplate: { enable_thinking: false } });
  expect(closed.prompt({ prompt: "q" }).opened).toBe("");
});

test("a completion is cut at the earliest stop string", () => {
  const finish = (stop: string | string[]) =>
    createPrompter(gpt2, { stop }).finish(gpt2.encode("4.\n\nQ: 5"));
  expect([finish(["Q:", "\n\n"]), finish("Q:"), finish(["x"])]).toEqual(["4.", "4.\n\n", "4.\n\nQ: 5"]);
});

test.each([
  ["models/llama", "the 2<|im_end|>", "4<|im_end|>"],
  ["models/llama3", "the 2<|eot_id|>", "4<|eot_id|>"],
  ["models/qwen2", "the 2<|im_end|>", "4<|im_end|>"],
  ["models/gpt2", "the 2", "\n4<|endoftext|>"],
  ["tokenizers/sentencepiece", "the 2</s>", "4</s>"],
])("%s trains the assistant's tokens and its closing token, and no others", (name, first, last) => {
  const tokenizer = load(name);
  const prompter = createPrompter(tokenizer, { system: "S" });
  const turns = [user("the 2"), assistant("the 2"), user("4")];
  const { ids, trained } = prompter.conversation([...turns, assistant("4"), user("thanks")]);
  expect(ids.filter((_, index) => trained[index])).toEqual([
    ...tokenizer.encode(first),
    ...tokenizer.encode(last),
  ]);
  expect(ids).toEqual([
    ...prompter.prompt({ prompt: turns }).ids,
    ...prompter.completionIds({ prompt: turns }, "4"),
  ]);
  expect(() => prompter.conversation([user("a")])).toThrow(InputError);
});

test("a template that fails says why, and can be switched off", () => {
  for (const [template, reason] of [
    ["{{ raise_exception('No system role') }}", "system, user: No system role"],
    ["{% if %}", "set chatTemplate to false"],
  ]) {
    const tokenizer = withTemplate(template);
    expect(() => createPrompter(tokenizer, { system: "S" }).prompt({ prompt: "a" })).toThrow(reason);
    expect(createPrompter(tokenizer, { chatTemplate: false }).prompt({ prompt: "a" }).text).toBe("a");
  }
});
