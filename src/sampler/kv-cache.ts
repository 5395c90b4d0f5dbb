// Keys and values of every sequence being sampled, in one pool of slots per layer. A sequence reserves all
// the slots it may need at once, and gives back those that it did not use. Each span also has a recurrent state.
import { at, range, sum } from "../base/arrays.js";
import { cacheSizes } from "../model/architecture.js";
import type { LayerCache } from "../model/blocks/block.js";
import type { Weights } from "../model/weights.js";
import type { Span } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { byteLength, integers } from "../tensor/transfer.js";
import { StateCache } from "./state-cache.js";

export class KvCache {
  readonly states: StateCache;
  readonly #weights: Weights;
  readonly #sizes: { perToken: number; perSequence: number };
  readonly #arena = new Arena();
  /** Each layer's keys and values, both [capacity, width]. A layer that caches none has no pools. */
  #pools: Tensor[][] = [];
  #capacity = 0;
  /** In order of their starts. */
  #reserved: Span[] = [];

  constructor(weights: Weights) {
    this.#weights = weights;
    this.#sizes = cacheSizes(weights.architecture);
    this.states = new StateCache(weights.architecture, weights.backend);
  }

  get isRecurrent(): boolean {
    return this.#sizes.perSequence > 0;
  }

  /** Whether `count` more slots, in so many more spans, stay within the device's budget. */
  hasRoom(count: number, spans: number): boolean {
    const { dtype, budget } = this.#weights.backend;
    const slots = count + sum(this.#reserved.map((span) => span.count));
    const keyBytes = byteLength([slots, this.#sizes.perToken], dtype);
    return (
      keyBytes + byteLength([this.states.count + spans, this.#sizes.perSequence], "f32") <= budget.cacheBytes
    );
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
    this.states.reserve(span);
    return span;
  }

  release(span: Span): void {
    this.#reserved = this.#reserved.filter((other) => other !== span);
    this.states.release(span);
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
      for (const pool of this.#pools.flat())
        scope(() => void ops.copyInto(ops.narrow(pool, 0, 0, used), ops.indexSelect(pool, 0, index)));
    });
    let start = 0;
    for (const span of this.#reserved) {
      span.start = start;
      start += span.count;
    }
  }

  /** For a pass whose tokens' keys go to `slots`. */
  forPass(slots: number[]): (layer: number) => LayerCache {
    const last = at(this.#reserved, -1);
    if (last.start + last.count > this.#capacity) this.#grow(Math.ceil((last.start + last.count) * 1.125));
    const index = integers(slots, [slots.length], this.#weights.backend.device);
    const states = this.states.pools();
    return (layer) => {
      const pools = at(this.#pools, layer);
      return {
        writeKeys: (key, value) => [
          ops.indexCopyInto(at(pools, 0), 0, index, key),
          ops.indexCopyInto(at(pools, 1), 0, index, value),
        ],
        states: at(states, layer),
      };
    };
  }

  /** Gives the memory back, for the training pass to use. */
  free(): void {
    this.#arena.free();
    this.states.free();
    this.#pools = [];
    this.#capacity = 0;
    this.#reserved = [];
  }

  #grow(capacity: number): void {
    const { backend, architecture } = this.#weights;
    this.#pools = architecture.layers.map(({ mixer: { block } }, layer) => {
      const widths = block.keyWidth ? [block.keyWidth, block.keyWidth] : [];
      return widths.map((width, index) => {
        const pool = this.#arena.run(() => ops.empty([capacity, width], backend.dtype, backend.device));
        const old = this.#pools[layer]?.[index];
        if (old) scope(() => void ops.copyInto(ops.narrow(pool, 0, 0, this.#capacity), old));
        old?.free();
        return pool;
      });
    });
    this.#capacity = capacity;
  }
}
