// The states of recurrent layers, in one pool per layer and kind. A slot holds the state after a run's latest token.
// One can be as large as thousands of tokens' keys, so it is given back as soon as possible.
import { at } from "../base/arrays.js";
import type { Architecture } from "../model/architecture.js";
import type { Backend } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import type { Run } from "./slots.js";

export class StateCache {
  readonly #sizes: number[][];
  readonly #device: string;
  readonly #arena = new Arena();
  /** By layer, then kind: [capacity, size]. Slot 0 stays zero, as the state before any token. */
  #pools: Tensor[][] = [];
  #capacity = 0;
  readonly #slots = new Map<Run, number>();
  #freeSlots: number[] = [];

  constructor({ layers }: Architecture, { device }: Backend) {
    this.#sizes = layers.map(({ mixer }) => mixer.block.stateSizes ?? []);
    this.#device = device;
  }

  get count(): number {
    return this.#slots.size;
  }

  reserve(run: Run): void {
    this.#slots.set(run, this.#freeSlots.pop() ?? this.#slots.size + 1);
  }

  release(run: Run): void {
    const slot = this.#slots.get(run);
    if (slot) this.#freeSlots.push(slot);
    this.#slots.delete(run);
  }

  keepOnly(needed: ReadonlySet<Run | undefined>): void {
    for (const run of this.#slots.keys()) if (!needed.has(run)) this.release(run);
  }

  /** The slot of the state after `run`, or with none, of the state before any token. */
  slotOf(run: Run | undefined): number {
    const slot = run ? this.#slots.get(run) : 0;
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
