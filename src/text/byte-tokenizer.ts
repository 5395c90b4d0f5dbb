// The tokenizer of small random models: one token per byte, in files that transformers reads too.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { range } from "../base/arrays.js";
import { writeJson } from "../base/files.js";

const unprintable = range(256).filter((byte) => byte <= 32 || (byte >= 127 && byte <= 160) || byte === 173);

/** How byte-level vocabularies spell each byte: as itself if it prints, or else from U+0100 on. */
export const byteOfCharacter = new Map(
  range(256).map((byte) => {
    const moved = unprintable.indexOf(byte);
    return [String.fromCharCode(moved < 0 ? byte : 256 + moved), byte];
  }),
);

const eosToken = "<|end|>";
const addedTokens = [eosToken, "<|system|>", "<|user|>", "<|assistant|>", "<think>", "</think>"];

/** One token opens each turn, and only the assistant's has one to close it. */
const chatTemplate =
  "{% for message in messages %}<|{{ message.role }}|>{{ message.content }}" +
  "{% if message.role == 'assistant' %}{{ eos_token }}{% endif %}{% endfor %}" +
  "{% if add_generation_prompt %}<|assistant|>{% endif %}";

/** For the model's config. A byte's id is its value, and the added tokens follow, then any `words`. */
export const byteTokenizer = { vocabSize: 256 + addedTokens.length, eosId: 256 };

/** The recurring pieces of the arithmetic task's traces. As single tokens they cut its cost to a quarter. */
export const traceWords = [
  "GIVEN a = ",
  ...["b", "c", "d"].map((name) => `\nGIVEN ${name} = `),
  "\nGOAL result",
  ...[1, 2].map((step) => `\nEQ[e${step}] s${step} = `),
  ...[1, 2, 3].map((step) => `\nEQ[e${step}] result = `),
  "\nANSWER ",
  ...["s1", "s2", " = ", " =", " + ", " - ", " * ", " / "],
];

export function writeByteTokenizer(folder: string, words: readonly string[] = []): void {
  const byteLevel = { type: "ByteLevel", add_prefix_space: false, trim_offsets: false, use_regex: false };
  mkdirSync(folder, { recursive: true });
  writeJson(join(folder, "tokenizer.json"), {
    version: "1.0",
    added_tokens: [...addedTokens, ...words].map((content, index) => ({
      id: 256 + index,
      content,
      special: content.startsWith("<|"),
      single_word: false,
      lstrip: false,
      rstrip: false,
      normalized: false,
    })),
    normalizer: null,
    pre_tokenizer: byteLevel,
    model: {
      type: "BPE",
      vocab: Object.fromEntries(byteOfCharacter),
      merges: [],
    },
    post_processor: null,
    decoder: byteLevel,
  });
  writeJson(join(folder, "tokenizer_config.json"), {
    tokenizer_class: "PreTrainedTokenizerFast",
    eos_token: eosToken,
    pad_token: eosToken,
    clean_up_tokenization_spaces: false,
    chat_template: chatTemplate,
  });
}
