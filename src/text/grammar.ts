// Constrained decoding: which tokens may come next, if a reply is to fit a grammar.
import { at, range } from "../base/arrays.js";
import { byteOfCharacter } from "./byte-tokenizer.js";
import { markDefused } from "./control-tokens.js";
import { schemaRules } from "./schema-grammar.js";
import { limitTokens, StringLimit } from "./string-limit.js";
import type { Tokenizer } from "./tokenizer.js";
import { type Handle, loadXGrammar, type Matcher } from "./xgrammar.js";

/** Plain data, since it is sent to the engine's thread: a JSON Schema, or what `replyGrammar` makes of a request. */
export type Grammar = { jsonSchema: object } | { ebnf: string };

/** Follows one completion through a grammar. */
export interface TokenFilter {
  /** Sets the logit of every token that can't come next to −Infinity. An EOS token can come only at the end. */
  mask(logits: Float32Array): void;
  /** Hears of the token that was drawn. */
  accept(id: number): void;
  free(): void;
}

export interface CompiledGrammar {
  startFilter(): TokenFilter;
  /** Called once all of its filters have been freed. */
  free(): void;
}

interface GrammarModel {
  tokenizer: Tokenizer;
  /** The number of logits, which may exceed the tokenizer's size. */
  vocabulary: number;
  eosIds: readonly number[];
}

/**
 * To a grammar, each control token starts with this character, which no other token holds. So a tag that the grammar asks for
 * can't be spelled out of ordinary tokens, and no control token can land inside a string.
 */
const controlMark = "\x01";

/** A grammar's rule for any text with no control token in it. */
export const ordinaryText = String.raw`[^\x01]*`;

function marked(tokenizer: Tokenizer, text: string): string {
  return markDefused(tokenizer.defuse(text), controlMark);
}

/** `text` as a grammar writes it. */
export function grammarLiteral(tokenizer: Tokenizer, text: string): string {
  return JSON.stringify(marked(tokenizer, text));
}

const characterOfByte = new Map([...byteOfCharacter].map(([character, byte]) => [byte, character]));

// XGrammar lets through sequences that are not UTF-8, which would decode to more characters than it counted.
const isNeverInUtf8 = (byte: number): boolean => byte === 0xc0 || byte === 0xc1 || byte > 0xf4;
const nextByteRanges = new Map([
  [0xe0, { least: 0xa0, most: 0xbf }],
  [0xed, { least: 0x80, most: 0x9f }],
  [0xf0, { least: 0x90, most: 0xbf }],
  [0xf4, { least: 0x80, most: 0x8f }],
]);

/** A token as a grammar sees it. An empty one is never allowed. */
function bytesOf(tokenizer: Tokenizer, id: number): Uint8Array {
  const isControl = tokenizer.controlIds.has(id);
  const bytes = isControl ? Buffer.from(marked(tokenizer, tokenizer.tokenOf(id))) : tokenizer.bytesOf(id);
  const isUsable = bytes.includes(controlMark.charCodeAt(0)) === isControl && !bytes.some(isNeverInUtf8);
  return isUsable ? bytes : new Uint8Array();
}

function filterOf(matcher: Matcher, tokens: readonly Uint8Array[]): TokenFilter {
  const stringLimit = new StringLimit();
  let lastByte = 0;
  return {
    mask(logits) {
      const bitmask = matcher.GetNextTokenBitmask(tokens.length);
      const words = range(Math.ceil(tokens.length / 32)).map((index) => bitmask.get(index));
      bitmask.delete();
      const isAllowed = (id: number): boolean => ((at(words, id >> 5) >>> (id % 32)) & 1) === 1;
      const overruns = stringLimit.overruns((bit) => isAllowed(logits.length + bit));
      const { least = 0, most = 0xff } = nextByteRanges.get(lastByte) ?? {};
      const fits = (token: Uint8Array): boolean =>
        at(token, 0) >= least && at(token, 0) <= most && !overruns(token);
      for (let id = 0; id < logits.length; id++) {
        const token = at(tokens, id);
        if (!isAllowed(id) || (token.length > 0 && !fits(token))) logits[id] = Number.NEGATIVE_INFINITY;
      }
    },
    accept(id) {
      matcher.AcceptToken(id, false);
      stringLimit.accept(at(tokens, id));
      lastByte = at(tokens, id).at(-1) ?? 0;
    },
    free: () => matcher.delete(),
  };
}

const maxCached = 16;

type Compile = (ebnf: string) => Promise<CompiledGrammar>;

/** Compiling walks the whole vocabulary, and clients send the same few schemas, so the latest are kept. */
async function openCompiler({ tokenizer, vocabulary, eosIds }: GrammarModel): Promise<Compile> {
  const { TokenizerInfo, GrammarCompiler, GrammarMatcher } = loadXGrammar(() => {});
  const tokens = [
    ...range(vocabulary).map((id) => bytesOf(tokenizer, id)),
    ...limitTokens.map((token) => Buffer.from(token)),
  ];
  const spellings = tokens.map((bytes) => Array.from(bytes, (byte) => characterOfByte.get(byte)).join(""));
  const info = await TokenizerInfo.createTokenizerInfo(spellings, "byte_level", false, tokens.length, [
    ...eosIds,
  ]);
  const compiler = await GrammarCompiler.createGrammarCompiler(info, false);
  // The library gives no other way to its matcher's class.
  const sample = await GrammarMatcher.createGrammarMatcher(await compiler.compileGrammar('root ::= "a"'));
  const cache = new Map<string, Handle>();
  return async (ebnf) => {
    const handle = cache.get(ebnf)?.clone() ?? (await compiler.compileGrammar(ebnf)).handle;
    if (!cache.has(ebnf)) cache.set(ebnf, handle.clone());
    for (const [key, oldest] of [...cache].slice(0, -maxCached)) {
      oldest.delete();
      cache.delete(key);
    }
    return {
      startFilter: () => filterOf(new sample.handle.constructor(handle, undefined, false, -1), tokens),
      free: () => handle.delete(),
    };
  };
}

const compilers = new WeakMap<Tokenizer, { eosKey: string; opened: Promise<Compile> }>();

export async function compileGrammar(grammar: Grammar, model: GrammarModel): Promise<CompiledGrammar> {
  const ebnf = "ebnf" in grammar ? grammar.ebnf : await schemaRules(grammar.jsonSchema, "root");
  const eosKey = model.eosIds.join();
  const known = compilers.get(model.tokenizer);
  const opened = known?.eosKey === eosKey ? known.opened : openCompiler(model);
  compilers.set(model.tokenizer, { eosKey, opened });
  try {
    return await (await opened)(ebnf);
  } catch (error) {
    compilers.delete(model.tokenizer);
    throw error;
  }
}
