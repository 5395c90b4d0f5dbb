// Keys and values of every sequence being sampled, in one pool of slots per layer, and their recurrent states.
import { at } from "../base/arrays.js";
import { cacheSizes } from "../model/architecture.js";
import type { LayerCache } from "../model/blocks/block.js";
import type { Weights } from "../model/weights.js";
import { type Link, pageSize, type Segment } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { byteLength, indices } from "../tensor/transfer.js";
import { PagedSlots } from "./paged-slots.js";
import { ReservedSlots } from "./reserved-slots.js";
import type { Copies, Run, Slots } from "./slots.js";
import { StateCache } from "./state-cache.js";

/** The share of a device's free memory that the cache may take. A decode step needs the rest. */
const shareOfFree = 0.7;

export class KvCache {
  readonly states: StateCache;
  readonly #weights: Weights;
  readonly #sizes: { perToken: number; perSequence: number };
  readonly #arena = new Arena();
  #slots: Slots;
  /** Each layer's keys and values, both [capacity, width]. A layer that caches none has no pools. */
  #pools: Tensor[][] = [];
  #capacity = 0;
  /** Measured when the empty cache is first asked for room. */
  #limitBytes?: number;

  constructor(weights: Weights) {
    this.#weights = weights;
    this.#sizes = cacheSizes(weights.architecture);
    this.#slots = this.#newSlots();
    this.states = new StateCache(weights.architecture, weights.backend);
  }

  get isRecurrent(): boolean {
    return this.#sizes.perSequence > 0;
  }

  /** Whether `rows` completions of up to `limit` tokens can start, after these new prefixes. */
  hasRoomFor(prefixLengths: readonly number[], rows: number, limit: number): boolean {
    return this.#fits(this.#slots.costOf(prefixLengths, rows, limit), prefixLengths.length + rows);
  }

  /** Whether every running completion can take one more token. */
  hasRoomToGrow(): boolean {
    const { growth } = this.#slots;
    return growth === 0 || this.#fits(growth, 0);
  }

  open(parent: Run | undefined, limit: number): Run {
    const run = { parent, length: 0 };
    this.#slots.open(run, limit);
    this.states.reserve(run);
    return run;
  }

  /** Makes room for a run's next tokens, and says how attention and recurrent layers see them. */
  extend(run: Run, count: number): { slots: number[]; segment: Segment; link: Link } {
    const from = this.states.slotOf(run.length > 0 ? run : run.parent);
    const placed = this.#slots.place(run, count);
    run.length += count;
    return { ...placed, link: { count, from, to: this.states.slotOf(run) } };
  }

  /** The run takes no more tokens. */
  close(run: Run): void {
    this.#slots.close(run);
  }

  release(run: Run): void {
    this.#slots.release(run);
    this.states.release(run);
  }

  /** Closes the gaps that ended runs have left, if they have grown large. Never during a pass. */
  compact(): void {
    scope(() => {
      const copy = this.#planCopies(this.#slots.compact());
      for (const pool of this.#pools.flat()) copy?.(pool);
    });
  }

  /** For a pass whose tokens' keys go to `slots`. */
  forPass(slots: number[]): (layer: number) => LayerCache {
    if (this.#slots.extent > this.#capacity) this.#grow();
    const index = indices(slots, this.#weights.backend.device);
    const copy = this.#planCopies(this.#slots.takeCopies());
    const write = (pool: Tensor, rows: Tensor): Tensor => {
      const written = ops.indexCopyInto(pool, 0, index, rows);
      copy?.(pool);
      return written;
    };
    const states = this.states.pools();
    return (layer) => {
      const pools = at(this.#pools, layer);
      return {
        writeKeys: (key, value) => [write(at(pools, 0), key), write(at(pools, 1), value)],
        states: at(states, layer),
      };
    };
  }

  /** Forgets every run, and gives the memory back for the training pass to use. */
  free(): void {
    this.#arena.free();
    this.states.free();
    this.#slots = this.#newSlots();
    this.#pools = [];
    this.#capacity = 0;
    this.#limitBytes = undefined;
  }

  #newSlots(): Slots {
    return this.#weights.backend.pagesKeys ? new PagedSlots() : new ReservedSlots();
  }

  #fits(moreSlots: number, moreStates: number): boolean {
    const { dtype, budget, freeBytes } = this.#weights.backend;
    this.#limitBytes ??= freeBytes ? shareOfFree * freeBytes() : budget.cacheBytes;
    const keyBytes = byteLength([this.#slots.used + moreSlots, this.#sizes.perToken], dtype);
    const stateBytes = byteLength([this.states.count + moreStates, this.#sizes.perSequence], "f32");
    return keyBytes + stateBytes <= this.#limitBytes;
  }

  #planCopies(copies: Copies | undefined): ((pool: Tensor) => void) | undefined {
    if (!copies) return undefined;
    const index = (slots: number[]): Tensor => indices(slots, this.#weights.backend.device);
    const [from, to] = [index(copies.from), index(copies.to)];
    return (pool) => scope(() => void ops.indexCopyInto(pool, 0, to, ops.rowsOf(pool, from)));
  }

  #grow(): void {
    const { backend, architecture } = this.#weights;
    const capacity = pageSize * Math.ceil((1.125 * this.#slots.extent) / pageSize);
    // Flash attention may load a page's unwritten slots before it masks them, so they must not hold a NaN.
    const allocate = backend.pagesKeys ? ops.zeros : ops.empty;
    this.#pools = architecture.layers.map(({ mixer: { block } }, layer) => {
      const widths = block.keyWidth ? [block.keyWidth, block.keyWidth] : [];
      return widths.map((width, index) => {
        const pool = this.#arena.run(() => allocate([capacity, width], backend.dtype, backend.device));
        const old = this.#pools[layer]?.[index];
        if (old) scope(() => void ops.copyInto(ops.narrow(pool, 0, 0, this.#capacity), old));
        old?.free();
        return pool;
      });
    });
    this.#capacity = capacity;
  }
}
