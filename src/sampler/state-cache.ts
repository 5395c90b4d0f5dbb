// The states of recurrent layers, in one pool per layer and kind. A slot holds the state after the last token that
// was run of a span. One can be as large as thousands of tokens' keys, so it is given back as soon as possible.
import { at } from "../base/arrays.js";
import type { Architecture } from "../model/architecture.js";
import type { Backend, Span } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";

export class StateCache {
  readonly #sizes: number[][];
  readonly #device: string;
  readonly #arena = new Arena();
  /** By layer, then kind: [capacity, size]. Slot 0 stays zero, as the state before any token. */
  #pools: Tensor[][] = [];
  #capacity = 0;
  readonly #slots = new Map<Span, number>();
  #freeSlots: number[] = [];

  constructor({ layers }: Architecture, { device }: Backend) {
    this.#sizes = layers.map(({ mixer }) => mixer.block.stateSizes ?? []);
    this.#device = device;
  }

  get count(): number {
    return this.#slots.size;
  }

  reserve(span: Span): void {
    this.#slots.set(span, this.#freeSlots.pop() ?? this.#slots.size + 1);
  }

  release(span: Span): void {
    const slot = this.#slots.get(span);
    if (slot) this.#freeSlots.push(slot);
    this.#slots.delete(span);
  }

  keepOnly(needed: ReadonlySet<Span | undefined>): void {
    for (const span of this.#slots.keys()) if (!needed.has(span)) this.release(span);
  }

  /** The slot of the state after `span`, or with none, of the state before any token. */
  slotOf(span: Span | undefined): number {
    const slot = span ? this.#slots.get(span) : 0;
    if (slot === undefined) throw new Error("a sequence went on from a state that was not kept");
    return slot;
  }

  /** Each layer's pools, with room for every slot. */
  pools(): Tensor[][] {
    const needed = 1 + this.#slots.size + this.#freeSlots.length;
    if (needed <= this.#capacity) return this.#pools;
    this.#pools = this.#sizes.map((sizes, layer) =>
      sizes.map((size, kind) => {
        const pool = this.#arena.run(() => ops.zeros([needed, size], "f32", this.#device));
        const old = this.#pools[layer]?.[kind];
        if (old) scope(() => void ops.copyInto(ops.narrow(pool, 0, 0, at(old.shape, 0)), old));
        old?.free();
        return pool;
      }),
    );
    this.#capacity = needed;
    return this.#pools;
  }

  free(): void {
    this.#arena.free();
    this.#pools = [];
    this.#capacity = 0;
    this.#slots.clear();
    this.#freeSlots = [];
  }
}
