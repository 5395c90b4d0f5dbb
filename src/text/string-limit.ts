// A long `maxLength`. XGrammar would walk the vocabulary once for each character allowed, which takes minutes. So the
// grammar lets such a string run on, and only tells its limit: it allows a made-up token for each bit of the number.
import { range } from "../base/arrays.js";

const bits = 24;
const quote = '"'.charCodeAt(0);

/** Up to this length, the grammar counts by itself. */
export const shortString = 16;

/** They follow the model's vocabulary, so none is ever drawn. */
export const limitTokens = range(bits).map((bit) => `\x01bit ${bit};`);

/** As in XGrammar's own bounded strings, there are no escapes, so the first quote ends it. */
export function limitedString(minLength: number, maxLength: number): string {
  const character = String.raw`[^\0-\x1f\"\\]`;
  const limit = Math.min(maxLength, 2 ** bits - 1);
  const endings = ['"', ...limitTokens.filter((_, bit) => (limit >> bit) & 1)].map((text) =>
    JSON.stringify(text),
  );
  return `("\\"" ${`${character} `.repeat(minLength)}${character}* (${endings.join(" | ")}))`;
}

function countCharacters(bytes: Uint8Array): number {
  return bytes.reduce((count, byte) => count + Number(byte >> 6 !== 0b10), 0);
}

/** Follows one completion. */
export class StringLimit {
  #sinceQuote = 0;

  accept(token: Uint8Array): void {
    const last = token.lastIndexOf(quote);
    this.#sinceQuote = (last < 0 ? this.#sinceQuote : 0) + countCharacters(token.subarray(last + 1));
  }

  /** Says whether a token would overrun the string that is open, given which of `limitTokens` the grammar allows. */
  overruns(isAllowed: (bit: number) => boolean): (token: Uint8Array) => boolean {
    const limit = range(bits).reduce((total, bit) => total + (isAllowed(bit) ? 2 ** bit : 0), 0);
    const room = limit === 0 ? Number.POSITIVE_INFINITY : Math.max(0, limit - this.#sinceQuote);
    return (token) => {
      if (token.length <= room) return false;
      const end = token.indexOf(quote);
      return countCharacters(end < 0 ? token : token.subarray(0, end)) > room;
    };
  }
}
