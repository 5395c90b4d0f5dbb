import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  choice,
  countdown,
  exact,
  jsonSchema,
  language,
  length,
  type RewardSpec,
  repetition,
  score,
  thinkFormat,
} from "../../src/verify/index.js";
import { splitReasoning } from "../../src/verify/reasoning.js";
import { createScorer } from "../../src/verify/scorer.js";
import { scratch } from "../support/cli.js";

async function scoreOf(spec: RewardSpec, completion: string, columns = {}) {
  return (await score(spec, { completion, ...columns })).score;
}

test.each([
  ["  plain\n", "", "  plain\n"],
  ["<think>a</think>\n\nb", "a", "b"],
  ["a</think> b", "a", "b"],
  ["5 <think>or is it", "5\nor is it", ""],
  ["<think>a</think>b<think>c</think>d", "a\nc", "b\nd"],
  ["<think>a</think>b</think>c", "a\nb", "c"],
  ["<think>a</think>\n    return 1", "a", "    return 1"],
])("splits %j", (completion, reasoning, response) => {
  expect(splitReasoning(completion)).toEqual({ reasoning, response });
});

test.each<[string, unknown, number | null, object?]>([
  [" New  York\n", "New York", 1],
  ["7", "007", 0],
  ["7", 7, 1],
  ["7", "3 + 4 = 7\n#### 7", 1],
  ["paris", "Paris", 0],
  ["paris", "Paris", 1, { ignoreCase: true }],
  ["NYC", ["New York", "NYC"], 1],
  ["so <answer>cat</answer>", "cat", 1],
  ["<answer>dog</answer><answer>cat</answer>", "cat", 0],
  ["The answer is cat.", "cat", 0],
  ["The answer is **cat**.", "cat", 1, { extract: true }],
  ["<think>cat", "cat", 0],
  ["", "", null],
])("exact: %j against %j", async (completion, answer, expected, options = {}) => {
  expect(await scoreOf(exact(options), completion, { answer })).toBe(expected);
});

test.each<[string, number, object?]>([
  ["\n<think>a</think>\nb", 1],
  ["<think> </think>b", 0],
  ["<think>a</think>", 0],
  ["b<think>a</think>b", 0],
  ["<think>a</think><think>a</think>b", 0],
  ["<think>a", 0],
  ["a</think>b", 0],
  ["a</think>b", 1, { templateOpens: true }],
  ["<think>a</think> <answer>b</answer>", 1, { answerTags: true }],
  ["<think>a</think> <answer>b</answer><answer>c</answer>", 0, { answerTags: true }],
])("think-format: %j", async (completion, expected, options = {}) => {
  expect(await scoreOf(thinkFormat(options), completion)).toBe(expected);
});

describe("choice", () => {
  const row = {
    prompt: "Which prevents scurvy?",
    choices: ["Iron", "Vitamin C", "Vitamin D", "Zinc"],
    answer: 1,
  };

  test.each([
    "B",
    "b",
    "(B)",
    "**B.**",
    "B) Vitamin C",
    "b) vitamin c",
    "Vitamin C.",
    "Answer: B",
    "**Answer:** B",
    "The correct answer is:\n\n**B. Vitamin C**",
    "The answer is Vitamin C.",
    "The answer is (B), because A and D are minerals.",
    "A sailor needs citrus, so I choose option B.",
    "\\boxed{\\text{B}}",
    "<think>A or C?</think><answer>B</answer>",
    "It is not A. B fits.",
    "Scurvy is prevented by vitamin C, which citrus has.",
    "Scurvy is prevented by B) Vitamin C.",
    "A) Iron is a metal.\nB) This one helps.\nC) For bones.\nTherefore, option B is correct.",
    "A is a metal and D is too.\n\nB",
    "答案是B",
    "C y D no sirven.\n\nRespuesta: B",
    "I thought the answer is D. Actually, no: zinc is a mineral. The answer is B.",
    "The answer is B. D is a metal.",
    "B. None of the other options helps.",
    "#### Option A\nA metal.\n#### Option B\nIn limes.\n\nThe answer is (B).",
    "### Answer\nB",
    "I'd go with B",
    "The vitamin is B.",
    "The answer is B. A is too heavy, and C is for bones.",
    "Between A and B, B is the best.",
  ])("accepts %j", async (completion) => {
    expect(await score(choice(), { ...row, completion })).toMatchObject({ score: 1, answer: "B" });
  });

  test.each([
    "",
    "C",
    "A B C D",
    "B, C",
    "B\nC",
    "B/C",
    "The answer is B or C",
    "The answer is B, or maybe option C.",
    "The answer is B (or A)",
    "The answer is B. The answer is C.",
    "\\boxed{A} \\boxed{B}",
    "B) Zinc",
    "The answer is not B.",
    "B is wrong.",
    "Because.",
    "Vitamin C or Zinc",
    "B) Vitamin C\nA) Iron\nC) Vitamin D",
    "A\nC\nD\nB",
    "<think>The answer is B",
    "The answer is B. D is also correct.",
    "The answer is B. No, that is wrong. It must be C.",
    "Take F = qvB, where B is the field. No option fits.",
    "Let the field be called B and the area S",
    "The nearest is (B), but it is off.\nAnswer: none of these",
    `Take each in turn. (B) is found in fruit. ${"Sailors went without it for months. ".repeat(6)}Next`,
  ])("rejects %j", async (completion) => {
    expect(await scoreOf(choice(), completion, row)).toBe(0);
  });

  test.each<[object, number | null]>([
    [{ answer: "(b)" }, 1],
    [{ answer: "Mars", prompt: "Red planet? A) Venus B) Mars C) Earth" }, 1],
    [{ answerKey: "2", choices: { text: ["x", "y"], label: ["1", "2"] } }, 1],
    [{ answer: "y", A: "x", B: "y" }, 1],
    [{ answer: "4", choices: "['2', '4', '6']" }, 1],
    [{ answer: "y", options: [{ A: "x", B: null }, { B: "y" }] }, 1],
    [{ answer: "E", choices: ["x", "y"] }, null],
    [{ answer: "Mars" }, null],
  ])("reads the gold of %j", async (columns, expected) => {
    expect(await scoreOf(choice(), "B", columns)).toBe(expected);
  });

  test.each<[string, number]>([
    ["The answer is (B) $8 \\text{ C}$.", 1],
    ["So $\\boxed{8.0\\,\\mathrm{A}}$ flows for a second. The answer is (B).", 1],
    ["I get 4.9. The nearest answer is 5 C. No, twice that less 2. The answer is (B).", 1],
    ["The answer is 8 C", 1],
    ["The answer is 5 C", 0],
    ["\\boxed{5\\text{ C}}, so the answer is (B).", 0],
  ])("a unit is no option: %j", async (completion, expected) => {
    const options = ["$5\\ \\mathrm{C}$", "$8\\ \\mathrm{C}$", "$9\\ \\mathrm{C}$"];
    expect(await scoreOf(choice(), completion, { options, answer: "B" })).toBe(expected);
  });

  test("a row's own labels name its options", async () => {
    const numbered = { choices: { text: ["oak", "fern", "moss"], label: ["1", "2", "3"] }, answerKey: "3" };
    expect(await scoreOf(choice(), "The answer is (3).", numbered)).toBe(1);
    expect(await scoreOf(choice(), "2", numbered)).toBe(0);
  });
});

describe("countdown", () => {
  test.each<[number[], number, string, number]>([
    [[6, 6, 5], 30, "6*5", 0],
    [[23, 4, 2], 7, "23/4+2", 0],
    [[3, 8, 9], 33, "30+3", 0],
    [[3, 8, 9], 33, "33", 0],
    [[3, 8, 9], 33, "3*8+9", 1],
    [[3, 3, 8, 8], 24, "<answer>8/(3-8/3)</answer>", 1],
    [[3, 3, 8, 8], 24, "$\\boxed{\\frac{8}{3 - \\frac{8}{3}}} = 24$", 1],
    [[3, 8, 9], 33, "3+8 is too small.\nThe answer is **3 × 8 + 9 = 24 + 9 = 33**.", 1],
    [[3, 8, 9], 33, "33 = (3 x 8) + 9\n\\boxed{33}", 1],
    [[3, 8, 9], 33, "1. 3*8+9", 1],
    [[3, 8, 9], 33, "3+8+9 or 3*8+9", 0],
    [[3, 8, 9], 33, "<answer>3*8+9</answer><answer>3+8+9</answer>", 0],
    [[3, 8, 9], 33, "3*8+9+3-3", 0],
    [[2, 3], 6, "2**3", 0],
    [[2, 3], 8, "2^3", 0],
    [[7, 2], 3, "7//2", 0],
    [[1, 2], 12, "1 2", 0],
    [[4, 2, 2], 4, "4/(2-2)", 0],
  ])("%j to %d: %j", async (numbers, target, completion, expected) => {
    expect(await scoreOf(countdown(), completion, { numbers, target })).toBe(expected);
  });

  test("layouts, optional numbers and bad rows", async () => {
    expect(await scoreOf(countdown(), "2*3", { nums: "[2, 3]", target: "6" })).toBe(1);
    expect(await scoreOf(countdown(), "2*3", { answer: { numbers: [2, 3], target: 6 } })).toBe(1);
    expect(await scoreOf(countdown({ useAll: false }), "6*5", { numbers: [6, 6, 5], target: 30 })).toBe(1);
    expect(await scoreOf(countdown(), "2*3", { numbers: [2, 3] })).toBeNull();
  });

  test("agrees with JavaScript's arithmetic on random expressions", async () => {
    const { expression } = fc.letrec<{ expression: string }>((tie) => ({
      expression: fc.oneof(
        { maxDepth: 3 },
        fc.integer({ min: 1, max: 50 }).map(String),
        fc
          .tuple(tie("expression"), fc.constantFrom("+", " - ", "*"), tie("expression"), fc.boolean())
          .map(([left, operator, right, wrap]) =>
            wrap ? `(${left}${operator}${right})` : left + operator + right,
          ),
      ),
    }));
    const property = fc.asyncProperty(expression, async (text) => {
      const [numbers, target] = [text.match(/\d+/g), new Function(`return ${text}`)()];
      expect(await scoreOf(countdown(), text, { numbers, target })).toBe(1);
      expect(await scoreOf(countdown(), text, { numbers, target: target + 1 })).toBe(0);
    });
    await fc.assert(property, { seed: 1 });
  });
});

describe("json-schema", () => {
  const schema = { type: "object", properties: { age: { type: "integer" } }, required: ["age"] };

  test.each([{ schema }, { schema: z.object({ age: z.int() }) }])(
    "either kind of schema %#",
    async (options) => {
      const good = ['{"age": 3}', 'Here:\n```json\n{"age": 3}\n```', '<think>{}</think>{"age": 3}'];
      for (const text of good) expect(await scoreOf(jsonSchema(options), text)).toBe(1);
      const bad = ["", "{}", "{age: 3}", '{"age": 3} {"age": 4}', '```\n{}\n```\n```\n{"age": 3}\n```'];
      for (const text of bad) expect(await scoreOf(jsonSchema(options), text)).toBe(0);
      expect((await score(jsonSchema(options), { completion: '{"age": "3"}' })).reason).toMatch(/^\/age/);
    },
  );

  test("schemas from a file or from each row, and the gold value", async () => {
    const path = join(scratch(), "schema.json");
    writeFileSync(path, JSON.stringify({ $schema: "http://json-schema.org/draft-07/schema#", ...schema }));
    expect(await scoreOf(jsonSchema({ schema: path, bare: true }), '{"age": 3}')).toBe(1);
    expect(await scoreOf(jsonSchema({ schema: path, bare: true }), '```\n{"age": 3}\n```')).toBe(0);
    expect(await scoreOf(jsonSchema(), "{}", { schema: JSON.stringify({ ...schema, $async: true }) })).toBe(
      0,
    );
    expect(await scoreOf(jsonSchema(), '["a"]', { schema: { items: [{ type: "number" }] } })).toBe(0);
    expect(await scoreOf(jsonSchema(), "{}", { schema: { type: "thing" } })).toBeNull();
    expect(await scoreOf(jsonSchema(), "{}")).toBeNull();
    const matching = jsonSchema({ schema, matchAnswer: true });
    expect(await scoreOf(matching, '{"b": 1, "age": 3}', { answer: '{"age":3,"b":1}' })).toBe(1);
    expect(await scoreOf(matching, '{"age": 4}', { answer: { age: 3 } })).toBe(0);
    await expect(scoreOf(jsonSchema({ schema: { type: "thing" } }), "{}")).rejects.toThrow(/no valid schema/);
  });

  test("a pattern that backtracks for ever times out", async () => {
    const spec = jsonSchema({ schema: { pattern: "^(a+)+$" }, timeout: 0.2 });
    const { score: value, reason } = await score(spec, { completion: `"${"a".repeat(60)}b"` });
    expect([value, reason]).toEqual([0, "the reward timed out after 0.2 s"]);
  });
});

describe("language", () => {
  const texts = {
    en: "First we count how many apples the farmer picked in the morning, and then we add the ones from the evening.",
    es: "Primero contamos cuántas manzanas recogió el granjero por la mañana, y luego sumamos las de la tarde.",
    de: "Zuerst zählen wir, wie viele Äpfel der Bauer am Morgen gepflückt hat, und dann addieren wir die vom Abend.",
    fr: "Nous comptons d'abord les pommes que le fermier a cueillies le matin, puis nous ajoutons celles du soir.",
    ru: "Сначала посчитаем, сколько яблок фермер собрал утром, а затем прибавим те, что он собрал вечером.",
    zh: "首先我们数一数农民早上摘了多少个苹果，然后再加上晚上摘的。",
  };
  const prompts = {
    en: "A shop sells three kinds of fruit. How much does the whole basket cost?",
    es: "Una tienda vende tres tipos de fruta. ¿Cuánto cuesta toda la cesta?",
    de: "Ein Laden verkauft drei Sorten Obst. Wie viel kostet der ganze Korb?",
    fr: "Un magasin vend trois sortes de fruits. Combien coûte le panier entier ?",
    ru: "Магазин продаёт три вида фруктов. Сколько стоит вся корзина?",
    zh: "商店卖三种水果。整篮水果多少钱？",
  };

  test.each(Object.entries(prompts))("a prompt in %s wants reasoning in it", async (code, prompt) => {
    for (const [other, text] of Object.entries(texts)) {
      const value = await scoreOf(language(), `<think>${text} $x = \\frac{a}{b}$</think>OK then`, { prompt });
      if (other === code) expect(value).toBe(1);
      else expect(value, other).toBeLessThan(0.35);
    }
  });

  test("mixed text scores its share, and a short prompt is not misread", async () => {
    expect(await scoreOf(language(), `${texts.en} ${texts.zh}`, { prompt: prompts.en })).toBeCloseTo(0.54, 1);
    expect(await scoreOf(language(), texts.en, { prompt: "What is 2 + 2?" })).toBe(1);
    expect(await scoreOf(language(), texts.es, { prompt: "What is 2 + 2?" })).toBeLessThan(0.35);
    expect(await scoreOf(language({ language: "de" }), texts.de)).toBe(1);
    await expect(scoreOf(language({ language: "german" }), "")).rejects.toThrow(/one of ar, /);
  });
});

test("length: a range, or brevity within the group", async () => {
  const lengthsUnder = async (spec: RewardSpec, counts: number[], truncated = false) => {
    const completions = counts.map((count) => ({ text: "x", tokenIds: Array(count).fill(1), truncated }));
    const scored = await (await createScorer([spec])).scoreGroup({ row: { prompt: "p" }, completions });
    return scored.map((one) => one.reward);
  };
  expect(await lengthsUnder(length({ min: 4, max: 10, slack: 4 }), [1, 4, 10, 11, 30])).toEqual([
    0.25, 1, 1, 0.75, 0,
  ]);
  expect(await lengthsUnder(length({ max: 10, slack: 0 }), [10, 11])).toEqual([1, 0]);
  expect(await lengthsUnder(length(), [2, 4, 10])).toEqual([1, 0.75, 0]);
  expect(await lengthsUnder(length({ max: 10 }), [5], true)).toEqual([0]);
  expect(await scoreOf(length({ max: 2 }), "one two three")).toBe(0.5);
  expect(await scoreOf(length({ max: 2, unit: "tokens" }), "one")).toBeNull();
  await expect(scoreOf(length({ min: 3, max: 2 }), "")).rejects.toThrow(/min is above max/);
});

test("repetition is the share of distinct n-grams", async () => {
  expect(await scoreOf(repetition({ n: 2 }), "a b a b c")).toBe(3 / 4);
  expect(await scoreOf(repetition(), "Each of these words is a new one to the reader.")).toBe(1);
  for (const loop of ["I must check again. ", "9", "!", "好的"]) {
    expect(await scoreOf(repetition(), loop.repeat(1000))).toBeLessThan(0.05);
  }
});

test("no text makes a small built-in throw or abstain", async () => {
  const specs = [
    exact({ extract: true }),
    choice(),
    countdown(),
    thinkFormat(),
    language(),
    length(),
    repetition(),
  ];
  const scorer = await createScorer([...specs, jsonSchema({ schema: {} })]);
  const marks =
    "<think> </think> <answer> </answer> \\boxed{ \\frac{ } { ( ) [ $ ``` A B 3 0 . * / - = #### 好 é \ud800 \n";
  const text = fc.array(fc.oneof(fc.constantFrom(...marks.split(" "), " ", "answer is "), fc.string()), {
    maxLength: 30,
  });
  const row = { prompt: "Pick one", answer: "A", numbers: [3, 3], target: 9 };
  const property = fc.asyncProperty(text, async (parts) => {
    const [scored] = await scorer.scoreGroup({ row, completions: [{ text: parts.join("") }] });
    expect(scored?.verdicts.every(({ score }) => score !== null && score >= 0 && score <= 1)).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect(scorer.faults.flatMap((term) => term.examples)).toEqual([]);
});
