// Packs sequences as a prefix tree, so that whatever they share runs once: the system prompt, a group's
// prompt, and the opening words of completions that begin alike. Gradients add up where branches meet.
import { at, groupBy, range, sharedLength } from "../base/arrays.js";
import type { Link, Segment, Span } from "../tensor/backend.js";

export interface PackedTokens {
  tokens: number[];
  positions: number[];
  /** Runs of tokens, one after another, as attention sees them. */
  segments: Segment[];
  /** The same runs, as recurrent layers see them. */
  links: Link[];
}

export interface Sequence {
  prompt: readonly number[];
  completion: readonly number[];
}

type Tokens = readonly number[];

/** `rows[i][p]` is the packed row of sequence i's token at position p. */
export function packTree(sequences: readonly Tokens[]): PackedTokens & { rows: number[][] } {
  const packed: PackedTokens = { tokens: [], positions: [], segments: [], links: [] };
  const rows = sequences.map((): number[] => []);
  const branch = (members: number[], from: number, context: Span[], state: number): void => {
    const alive = members.filter((member) => at(sequences, member).length > from);
    for (const alike of groupBy(alive, (member) => at(sequences, member)[from]).values()) {
      const lists = alike.map((member) => at(sequences, member));
      const end = sharedLength(lists, from);
      const span = { start: packed.tokens.length, count: end - from };
      for (let position = from; position < end; position++) {
        for (const member of alike) at(rows, member).push(packed.tokens.length);
        packed.tokens.push(at(at(lists, 0), position));
        packed.positions.push(position);
      }
      packed.segments.push({ count: span.count, keyStart: span.start, context });
      const finalState = packed.segments.length;
      packed.links.push({ count: span.count, from: state, to: finalState });
      branch(alike, end, [...context, span], finalState);
    }
  };
  branch(range(sequences.length), 0, [], 0);
  return { ...packed, rows };
}

/**
 * The most tokens in a micro-batch whose first item has `first`. A long prompt must run whatever the budget, so it
 * gets room for some more completions, or it would run again for each of them.
 */
export function passTokens(budget: number, first: number): number {
  return Math.max(budget, first + budget / 4);
}

/** Cuts items into micro-batches of at most `passTokens` packed tokens, keeping their order and each item whole. */
export function microBatches<Item>(
  items: readonly Item[],
  sequencesOf: (item: Item) => readonly Sequence[],
  budget: number,
): Item[][] {
  const batches: Item[][] = [];
  let packed: Tokens[] = [];
  let used = 0;
  let room = 0;
  const add = (item: Item): void => {
    for (const { prompt, completion } of sequencesOf(item)) {
      const tokens = [...prompt, ...completion];
      used +=
        tokens.length - packed.reduce((most, other) => Math.max(most, sharedLength([tokens, other])), 0);
      packed.push(tokens);
    }
  };
  for (const item of items) {
    add(item);
    // An item that equals an earlier one adds no token. It is still put apart once the budget has been halved to nothing.
    if (batches.length > 0 && budget >= 1 && used <= room) {
      at(batches, -1).push(item);
    } else {
      batches.push([item]);
      packed = [];
      used = 0;
      add(item);
      room = passTokens(budget, used);
    }
  }
  return batches;
}
