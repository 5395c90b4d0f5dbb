import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { InputError } from "../../src/base/errors.js";
import { packagePath } from "../../src/base/paths.js";
import { byteTokenizer, writeByteTokenizer } from "../../src/text/byte-tokenizer.js";
import { createPrompter } from "../../src/text/prompt.js";
import { stopDetector } from "../../src/text/stop.js";
import { loadTokenizer } from "../../src/text/tokenizer.js";
import { scratch } from "../support/cli.js";
import { expectTransformersTokens } from "../support/tokenizer-reference.js";

const fixture = (name: string) => packagePath("test/fixtures", name);
const seeded = { seed: 1, numRuns: 100 };

/** A copy of a fixture with one file rewritten. */
function edited(name: string, file: string, edit: (text: string) => string) {
  const folder = scratch();
  cpSync(fixture(name), folder, { recursive: true });
  writeFileSync(join(folder, file), edit(readFileSync(join(folder, file), "utf8")));
  return folder;
}

describe.each([
  ["models/llama", ["<|im_end|>"]],
  ["models/llama3", ["<|eot_id|>", "<|end_of_text|>", "<|eom_id|>"]],
  ["models/qwen2", ["<|endoftext|>", "<|im_end|>"]],
  ["models/qwen3", ["<|im_end|>", "<|endoftext|>"]],
  ["models/gpt2", ["<|endoftext|>"]],
  ["tokenizers/sentencepiece", ["</s>"]],
])("%s", (name, eosTokens) => {
  const tokenizer = loadTokenizer(fixture(name));
  const anyIds = fc.array(fc.nat(tokenizer.size + 10), { maxLength: 40 });

  test("gives transformers' ids, text and chat prompts", () => {
    expectTransformersTokens(tokenizer, fixture(name));
  });

  test("knows every EOS id, and decodes them and ids past the vocabulary to nothing", () => {
    expect(tokenizer.eosIds).toEqual(tokenizer.encode(eosTokens.join("")));
    expect(tokenizer.decode([])).toBe("");
    expect(tokenizer.decode([1e6, ...tokenizer.encode("the end"), 1e6, ...tokenizer.eosIds])).toBe("the end");
  });

  test("any text survives the round trip", () => {
    const texts = fc.string({ unit: "grapheme" }).map((text) => `a${text}`.normalize());
    fc.assert(
      fc.property(texts, (text) => tokenizer.decode(tokenizer.encode(text)) === text),
      seeded,
    );
  });

  test("offsets tile the text of any ids, valid UTF-8 or not", () => {
    const property = fc.property(anyIds, (ids) => {
      const spans = tokenizer.offsets(ids);
      expect(spans).toHaveLength(ids.length);
      expect([0, ...spans.map(([, end]) => end)]).toEqual([
        ...spans.map(([start]) => start),
        tokenizer.decode(ids).length,
      ]);
    });
    fc.assert(property, seeded);
  });

  test("a stop string is noticed at the very token that completes it", () => {
    const texts = fc.string({ unit: fc.constantFrom("the", " ", "\n", "語", "12", "Q:"), maxLength: 20 });
    const stop = ["\nQ:", "語語", "e 1"];
    const property = fc.property(texts, (text) => {
      const ids = tokenizer.encode(text);
      const expected = ids.findIndex((_, index) => {
        return stop.some((string) => tokenizer.decode(ids.slice(0, index + 1)).includes(string));
      });
      expect(ids.findIndex(stopDetector(tokenizer, stop))).toBe(expected);
    });
    fc.assert(property, seeded);
  });
});

test("think tags are kept even when they are special tokens", () => {
  const folder = edited("models/qwen3", "tokenizer.json", (text) =>
    text.replaceAll('"special":false', '"special":true'),
  );
  const tokenizer = loadTokenizer(folder);
  expect(tokenizer.encode("<think>")).toHaveLength(1);
  expect(tokenizer.decode(tokenizer.encode("<think>a</think>b<|im_end|>"))).toBe("<think>a</think>b");
});

test("reads older configs: named templates, token objects, and tokens added in the config alone", () => {
  const config = {
    eos_token: { content: "<|stop|>" },
    added_tokens_decoder: { 400: { content: "<|stop|>", special: true } },
    chat_template: [
      { name: "tool_use", template: "tools" },
      { name: "default", template: "{{ messages[0].content + eos_token }}" },
    ],
  };
  const tokenizer = loadTokenizer(
    edited("models/gpt2", "tokenizer_config.json", () => JSON.stringify(config)),
  );
  expect(tokenizer.eosIds).toEqual([400, 296]);
  expect(createPrompter(tokenizer, {}).prompt({ prompt: "a" }).ids).toEqual([...tokenizer.encode("a"), 400]);
});

test.each([
  ["is missing", () => scratch()],
  ["is cut short", () => edited("models/gpt2", "tokenizer.json", (text) => text.slice(0, 500))],
  ["has no model", () => edited("models/gpt2", "tokenizer.json", () => "{}")],
  ["is of an unknown kind", () => edited("models/gpt2", "tokenizer.json", () => '{"model":{"type":"New"}}')],
])("a tokenizer.json that %s is refused by name", (_, folder) => {
  expect(() => loadTokenizer(folder())).toThrow(InputError);
  expect(() => loadTokenizer(folder())).toThrow("tokenizer.json");
});

test("the byte tokenizer's ids are UTF-8, and its chat costs two tokens", () => {
  const folder = scratch();
  writeByteTokenizer(folder);
  const tokenizer = loadTokenizer(folder);
  expect(tokenizer).toMatchObject({ size: byteTokenizer.vocabSize, eosIds: [byteTokenizer.eosId] });
  const property = fc.property(fc.string({ unit: "binary" }), (text) => {
    expect(tokenizer.encode(text)).toEqual([...Buffer.from(text)]);
  });
  fc.assert(property, seeded);
  expect(createPrompter(tokenizer, {}).prompt({ prompt: "1+1" }).ids).toHaveLength(5);
  expect(tokenizer.offsets([...Buffer.from("aé"), byteTokenizer.eosId]).join(" ")).toBe("0,1 1,1 1,2 2,2");
});
