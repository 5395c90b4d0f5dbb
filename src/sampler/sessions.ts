// What stays in the KV cache between one call of a conversation and the next. A session is continued whole or
// not at all: a recurrent layer's state can't be rewound to an earlier token.
import { sharedLength, sum } from "../base/arrays.js";
import type { KvCache } from "./kv-cache.js";
import type { Run } from "./slots.js";

/** Cached tokens that several completions attend to. */
export interface Prefix {
  tokens: readonly number[];
  /** Completions and sessions that still need it. */
  users: number;
  run?: Run;
}

export function lengthOf(prefixes: readonly Prefix[]): number {
  return sum(prefixes.map(({ tokens }) => tokens.length));
}

export function releasePrefixes(cache: KvCache, prefixes: readonly Prefix[]): void {
  for (const prefix of prefixes) if (--prefix.users === 0 && prefix.run) cache.release(prefix.run);
}

/** The session that holds what recent prompts open with. No caller's session has this name. */
const openingName = "\0opening";
/** A shorter opening is not worth keeping. */
const leastOpening = 32;

export class Sessions {
  #lastPrompt: readonly number[] = [];
  readonly #cache: KvCache;
  /** Every token that each session has run, in order. The oldest session comes first. */
  readonly #kept = new Map<string, Prefix[]>();

  constructor(cache: KvCache) {
    this.#cache = cache;
  }

  get names(): string[] {
    return [...this.#kept.keys()];
  }

  get isEmpty(): boolean {
    return this.#kept.size === 0;
  }

  /** The run that each session would go on from. */
  get lastRuns(): (Run | undefined)[] {
    return [...this.#kept.values()].map((prefixes) => prefixes.at(-1)?.run);
  }

  /** The prefixes of the first of these sessions that `ids` extend. None if there is no such session. */
  extendedBy(ids: readonly number[], names: readonly string[]): Prefix[] {
    for (const name of names) {
      const prefixes = this.#kept.get(name) ?? [];
      const ran = prefixes.flatMap(({ tokens }) => tokens);
      if (ran.length > 0 && ran.length < ids.length && ran.every((token, place) => token === ids[place]))
        return prefixes;
    }
    return [];
  }

  /**
   * The kept prefix that `ids` open with, if they share one with the prompt before. Over a few requests it settles on
   * what they all share, such as a system message and tools.
   */
  openingOf(ids: readonly number[]): Prefix[] {
    const tokens = ids.slice(0, sharedLength([ids.slice(0, -1), this.#lastPrompt]));
    this.#lastPrompt = ids;
    const kept = this.extendedBy(ids, [openingName]);
    if (kept.length > 0 || tokens.length < leastOpening) return kept;
    const opening = [{ tokens, users: 1 }];
    this.keep(openingName, opening);
    return opening;
  }

  /** Takes over the caller's use of `prefixes`. */
  keep(name: string, prefixes: Prefix[]): void {
    this.release(name);
    this.#kept.set(name, prefixes);
  }

  release(name: string): void {
    releasePrefixes(this.#cache, this.#kept.get(name) ?? []);
    this.#kept.delete(name);
  }

  /** Releases the oldest sessions until the cache has room. Returns whether it has. */
  releaseUntil(hasRoom: () => boolean): boolean {
    for (const name of this.#kept.keys()) {
      if (hasRoom()) return true;
      this.release(name);
    }
    return hasRoom();
  }
}
