// One completion as it grows: tokens in, and out the text that is safe to send.
import { at } from "../base/arrays.js";
import type { DrawnToken } from "../sampler/types.js";
import { cutAtStop, undecided } from "../text/stop.js";
import type { TextStream, Tokenizer } from "../text/tokenizer.js";

export interface ServedToken extends Pick<DrawnToken, "id" | "logp" | "alternatives"> {
  /** The characters that it completes, which for EOS are none. */
  text: string;
  /** Where they start in the completion. */
  offset: number;
}

/** Part of a completion, or all of it. */
export interface Piece {
  text: string;
  tokens: ServedToken[];
  finish: "stop" | "length" | null;
  /** The stop string that ended it. */
  stoppedBy?: string;
}

export interface Ending {
  eosIds: readonly number[];
  stop: readonly string[];
  maxTokens: number;
}

export class Choice {
  readonly whole: Piece = { text: "", tokens: [], finish: null };
  readonly #stream: TextStream;
  readonly #ending: Ending;
  #opened: string;
  #held = "";
  #length: number;

  constructor(tokenizer: Tokenizer, ending: Ending, opened: string) {
    this.#stream = tokenizer.textStream();
    this.#ending = ending;
    this.#opened = opened;
    this.#length = opened.length;
  }

  push({ id, logp, alternatives }: DrawnToken): Piece {
    const { eosIds, stop, maxTokens } = this.#ending;
    const isEos = eosIds.includes(id);
    const isLast = isEos || this.whole.tokens.length + 1 >= maxTokens;
    const added = this.#stream.push(id) + (isLast ? this.#stream.end() : "");
    const token = { id, logp, alternatives, text: added, offset: this.#length };
    const unsent = this.#held + added;
    const kept = cutAtStop(unsent, stop);
    const stoppedBy = stop.find((string) => unsent.startsWith(string, kept.length));
    const finish = isEos || stoppedBy ? "stop" : isLast ? "length" : null;
    const sent = kept.length - (finish ? 0 : undecided(kept, stop));
    const text = this.#opened + kept.slice(0, sent);
    this.#held = kept.slice(sent);
    this.#opened = "";
    this.#length += added.length;
    this.whole.tokens.push(token);
    Object.assign(this.whole, { text: this.whole.text + text, finish, stoppedBy });
    return { text, tokens: [token], finish, stoppedBy };
  }
}

/** The likeliest tokens at `token`'s place, each as it would read in the middle of a text. */
export function alternativesOf(token: ServedToken, tokenizer: Tokenizer): { text: string; logp: number }[] {
  if (!token.alternatives?.length) return [];
  const before = at(tokenizer.encode("a"), 0);
  const skipped = tokenizer.decode([before]).length;
  return token.alternatives.map(({ id, logp }) => ({
    text: id === token.id ? token.text : tokenizer.decode([before, id]).slice(skipped),
    logp,
  }));
}
