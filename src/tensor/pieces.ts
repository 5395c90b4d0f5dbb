import type { Link, Span } from "./backend.js";

/** Part of a link: where its tokens lie in the batch, and the slots that it reads and writes. */
export interface Piece extends Span, Link {
  /** The earlier piece whose final state it starts from, if that state is made in this batch. */
  parent?: number;
}

/** Cuts links into pieces of at most `size` tokens, in the order of their tokens. */
export function cutLinks(links: readonly Link[], size: number): Piece[] {
  const pieces: Piece[] = [];
  const writers = new Map<number, number>();
  let start = 0;
  for (const link of links) {
    for (let done = 0; done < link.count; done += size) {
      const from = done === 0 ? link.from : link.to;
      const count = Math.min(size, link.count - done);
      pieces.push({ start, count, from, to: link.to, parent: writers.get(from) });
      writers.set(link.to, pieces.length - 1);
      start += count;
    }
  }
  return pieces;
}
