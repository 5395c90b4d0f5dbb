// tokenizer.json in llama.cpp's terms. llama.cpp has each way of splitting text built in, under a name, so a
// tokenizer that splits in no known way is refused: it would load, and then read prompts differently.
import { join } from "node:path";
import { z } from "zod";
import { range } from "../../base/arrays.js";
import { InputError, parseInput } from "../../base/errors.js";
import { createPrompter } from "../../text/prompt.js";
import type { Stage } from "../../text/tokenizer-files.js";
import type { ExportSource } from "../source.js";
import type { Metadata } from "./file.js";

const tokenTypes = { normal: 1, unknown: 2, control: 3, userDefined: 4, unused: 5, byte: 6 };

const bpeSchema = z.object({
  type: z.literal("BPE", "only BPE tokenizers can be written as GGUF; use the format merged").optional(),
  // A record schema would drop a token named __proto__.
  vocab: z.custom<Record<string, number>>((value) => typeof value === "object" && value !== null),
  merges: z.array(z.union([z.string(), z.tuple([z.string(), z.string()])])),
  byte_fallback: z.boolean().nullish(),
  unk_token: z.string().nullish(),
});

const contractions = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const beforeWord = String.raw`[^\r\n\p{L}\p{N}]?`;
const spaces = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;
const [oneDigit, threeDigits] = [String.raw`\p{N}`, String.raw`\p{N}{1,3}`];

function wordsAnd(digits: string, letters = String.raw`\p{L}`, word = letters): string {
  return String.raw`${contractions}|${beforeWord}${word}+|${digits}| ?[^\s${letters}\p{N}]+[\r\n]*|${spaces}`;
}

/** A capital after a small letter starts a new word. */
function casedWordsAnd(digits: string, ending = ""): string {
  const [upper, lower] = [String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`];
  const words = `${beforeWord}${upper}*${lower}+${ending}|${beforeWord}${upper}+${lower}*${ending}`;
  return String.raw`${words}|${digits}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${spaces}`;
}

/** By the steps of `splittingOf`. */
const splittingNames = new Map([
  ["words", "gpt-2"],
  ["digits words", "smollm"],
  [wordsAnd(threeDigits), "llama-bpe"],
  [wordsAnd(oneDigit), "qwen2"],
  [wordsAnd(oneDigit, String.raw`\p{L}\p{M}`, String.raw`[\p{L}\p{M}]`), "qwen35"],
  [casedWordsAnd(oneDigit), "tekken"],
  [casedWordsAnd(threeDigits, `${contractions}?`), "gpt-4o"],
]);

function stepsOf(stage: Stage): NonNullable<Stage>[] {
  if (stage?.type !== "Sequence") return stage ? [stage] : [];
  return ((stage.pretokenizers ?? stage.normalizers) as Stage[]).flatMap(stepsOf);
}

function splittingOf(preTokenizer: Stage): string {
  const steps = stepsOf(preTokenizer).flatMap((step) => {
    if (step.type === "ByteLevel" && !step.add_prefix_space) return step.use_regex === false ? [] : ["words"];
    if (step.type === "Digits" && step.individual_digits) return ["digits"];
    return [(step.pattern as { Regex?: string } | undefined)?.Regex ?? step.type];
  });
  return steps.join(" ");
}

function byteLevel({ description, files }: ExportSource, merges: string[]): Metadata {
  // Where nothing merges, splitting changes nothing.
  const name =
    merges.length === 0 ? "gpt-2" : splittingNames.get(splittingOf(description.pipeline.pre_tokenizer));
  // These two split alike, but the first takes a word that is in the vocabulary whole, whatever the merges say.
  const pre = name === "llama-bpe" && !description.pipeline.model.ignore_merges ? "dbrx" : name;
  if (pre) return { model: "gpt2", pre, merges: { strings: merges } };
  throw new InputError(
    `${join(files.tokenizerFolder, "tokenizer.json")} splits text in a way that can't be written as GGUF here. ` +
      "Use the format merged, then llama.cpp's convert_hf_to_gguf.py.",
  );
}

/** llama.cpp joins the neighbours whose result scores highest, so an earlier merge gets a higher score. */
function sentencePiece(source: ExportSource, tokens: string[], merges: string[], opening: string): Metadata {
  const { normalizer, pre_tokenizer, added_tokens } = source.description.pipeline;
  const ranks = new Map(merges.map((merge, rank) => [merge.replace(" ", ""), rank] as const).reverse());
  // It puts a space after every special token, or after none.
  const opensWithText = !added_tokens.some(({ content }) => opening.startsWith(content));
  const spaced = [...stepsOf(normalizer), ...stepsOf(pre_tokenizer)].some(
    ({ type, prepend_scheme: scheme }) =>
      type === "Metaspace" ? scheme !== "never" && (scheme !== "first" || opensWithText) : type === "Prepend",
  );
  const scores = Float32Array.from(tokens, (token) => -(ranks.get(token) ?? merges.length));
  return { model: "llama", pre: "default", scores, add_space_prefix: spaced };
}

export function vocabularyMetadata(source: ExportSource): Metadata {
  const { description, tokenizer, architecture, files, prompt } = source;
  const bpe = parseInput(
    bpeSchema,
    description.pipeline.model,
    join(files.tokenizerFolder, "tokenizer.json"),
  );
  // The embedding may have rows that no token uses.
  const tokens = range(architecture.vocabulary).map((id) => `[PAD${id}]`);
  const types = new Int32Array(tokens.length).fill(tokenTypes.unused);
  const place = (id: number, token: string, type: number): void => {
    if (id >= tokens.length) return;
    tokens[id] = token;
    types[id] = token === bpe.unk_token && bpe.byte_fallback ? tokenTypes.unknown : type;
  };
  for (const [token, id] of Object.entries(bpe.vocab)) {
    place(
      id,
      token,
      bpe.byte_fallback && /^<0x[0-9A-F]{2}>$/.test(token) ? tokenTypes.byte : tokenTypes.normal,
    );
  }
  for (const { id, content, special } of description.pipeline.added_tokens) {
    // Gemma lists runs of spaces among its added tokens. Only in a normal token does llama.cpp read ▁ as a space.
    if (bpe.byte_fallback && !special && content.includes("▁") && tokens[id] === content) continue;
    place(
      id,
      content,
      special || tokenizer.eosIds.includes(id) ? tokenTypes.control : tokenTypes.userDefined,
    );
  }
  const idOf = (token: string | undefined): number | undefined =>
    token !== undefined && tokens.includes(token) ? tokens.indexOf(token) : undefined;

  const merges = bpe.merges.map((merge) => [merge].flat().join(" "));
  const opening = createPrompter(tokenizer, { chatTemplate: prompt.chatTemplate }).prompt({ prompt: "a" });
  const { eosId, endOfTurnId, eosIds, bosIds } = tokenizer;
  const entries: Metadata = {
    ...(bpe.byte_fallback ? sentencePiece(source, tokens, merges, opening.text) : byteLevel(source, merges)),
    tokens: { strings: tokens },
    token_type: types,
    // Left out, BOS would default to an ordinary token.
    bos_token_id: bosIds[0] ?? idOf(description.specialTokens.bos_token) ?? eosId,
    // Each of these three ends generation.
    eos_token_id: eosId,
    eot_token_id: endOfTurnId,
    eom_token_id: eosIds.findLast((id) => id !== eosId && id !== endOfTurnId),
    unknown_token_id: idOf(description.specialTokens.unk_token),
    padding_token_id: idOf(description.specialTokens.pad_token),
    add_bos_token: bosIds.length > 0 && opening.ids[0] === bosIds[0],
    add_eos_token: false,
  };
  return Object.fromEntries(Object.entries(entries).map(([key, value]) => [`tokenizer.ggml.${key}`, value]));
}
