// Constrained decoding: which tokens may come next, if a reply is to fit a grammar.
import { InputError } from "../base/errors.js";
import type { Tokenizer } from "./tokenizer.js";

/** Plain data, since it is sent to the engine's thread: a JSON Schema, or a grammar such as one that forces tool calls. */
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

/** `vocabulary` is the number of logits, which may exceed the tokenizer's size. */
export async function compileGrammar(
  _grammar: Grammar,
  _model: { tokenizer: Tokenizer; vocabulary: number; eosIds: readonly number[] },
): Promise<CompiledGrammar> {
  throw new InputError("a reply can't be held to a JSON Schema or forced to call a tool");
}
