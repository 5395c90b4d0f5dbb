// Keys and values of every sequence being sampled, in one pool of slots per layer. A sequence reserves all
// the slots it may need at once, and gives back those that it did not use.
import { at, range, sum } from "../base/arrays.js";
import type { WriteKvCache } from "../model/decoder.js";
import type { Weights } from "../model/weights.js";
import type { Span } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { byteLength, integers } from "../tensor/transfer.js";

export class KvCache {
  readonly #weights: Weights;
  readonly #width: number;
  readonly #arena = new Arena();
  /** Each layer's keys, then its values: [capacity, width]. */
  #pools: Tensor[] = [];
  #capacity = 0;
  /** In order of their starts. */
  #reserved: Span[] = [];

  constructor(weights: Weights) {
    this.#weights = weights;
    this.#width = weights.architecture.keyHeads * weights.architecture.headSize;
  }

  /** Whether `count` more slots stay within the device's budget. */
  hasRoom(count: number): boolean {
    const { backend, layers } = this.#weights;
    const slots = count + sum(this.#reserved.map((span) => span.count));
    return byteLength([2 * layers.length, slots, this.#width], backend.dtype) <= backend.budget.cacheBytes;
  }

  /** Takes the first gap that is long enough. */
  reserve(count: number): Span {
    let start = 0;
    let index = 0;
    for (const span of this.#reserved) {
      if (span.start - start >= count) break;
      start = span.start + span.count;
      index++;
    }
    const span = { start, count };
    this.#reserved.splice(index, 0, span);
    return span;
  }

  release(span: Span): void {
    this.#reserved = this.#reserved.filter((other) => other !== span);
  }

  /** Gives back all but the first `count` slots of a span. */
  shorten(span: Span, count: number): void {
    span.count = count;
  }

  /** Moves the spans together, if the gaps that shortened ones left have grown large. Never during a pass. */
  closeGaps(): void {
    const last = this.#reserved.at(-1);
    const used = sum(this.#reserved.map((span) => span.count));
    if (!last || last.start + last.count <= 1.25 * used) return;
    const slots = this.#reserved.flatMap(({ start, count }) => range(count).map((offset) => start + offset));
    scope(() => {
      const index = integers(slots, [used], this.#weights.backend.device);
      for (const pool of this.#pools)
        scope(() => void ops.copyInto(ops.narrow(pool, 0, 0, used), ops.indexSelect(pool, 0, index)));
    });
    let start = 0;
    for (const span of this.#reserved) {
      span.start = start;
      start += span.count;
    }
  }

  /** For a pass whose tokens' keys go to `slots`. */
  writer(slots: number[]): WriteKvCache {
    const last = at(this.#reserved, -1);
    if (last.start + last.count > this.#capacity) this.#grow(Math.ceil((last.start + last.count) * 1.125));
    const index = integers(slots, [slots.length], this.#weights.backend.device);
    return (layer, key, value) => [
      ops.indexCopyInto(at(this.#pools, 2 * layer), 0, index, key),
      ops.indexCopyInto(at(this.#pools, 2 * layer + 1), 0, index, value),
    ];
  }

  /** Gives the memory back, for the training pass to use. */
  free(): void {
    this.#arena.free();
    this.#pools = [];
    this.#capacity = 0;
    this.#reserved = [];
  }

  #grow(capacity: number): void {
    const { backend, layers } = this.#weights;
    this.#pools = range(2 * layers.length).map((index) => {
      const pool = this.#arena.run(() => ops.empty([capacity, this.#width], backend.dtype, backend.device));
      const old = this.#pools[index];
      if (old) scope(() => void ops.copyInto(ops.narrow(pool, 0, 0, this.#capacity), old));
      old?.free();
      return pool;
    });
    this.#capacity = capacity;
  }
}
