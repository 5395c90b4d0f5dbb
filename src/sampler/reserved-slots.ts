// Slots for the CPU, whose kernels read a shared prompt once for all its completions. A run reserves all the slots
// that it may need at once, side by side, and gives back those that it did not use.
import { range, sum } from "../base/arrays.js";
import type { Segment, Span } from "../tensor/backend.js";
import type { Copies, Run, Slots } from "./slots.js";

export class ReservedSlots implements Slots {
  readonly growth = 0;
  readonly #spans = new Map<Run, Span>();
  /** In order of their starts. */
  #ordered: Span[] = [];

  get used(): number {
    return sum(this.#ordered.map(({ count }) => count));
  }

  get extent(): number {
    const last = this.#ordered.at(-1);
    return last ? last.start + last.count : 0;
  }

  costOf(prefixLengths: readonly number[], rows: number, limit: number): number {
    return sum(prefixLengths) + rows * limit;
  }

  /** Takes the first gap that is long enough. */
  open(run: Run, limit: number): void {
    let start = 0;
    let index = 0;
    for (const span of this.#ordered) {
      if (span.start - start >= limit) break;
      start = span.start + span.count;
      index++;
    }
    const span = { start, count: limit };
    this.#ordered.splice(index, 0, span);
    this.#spans.set(run, span);
  }

  place(run: Run, count: number): { slots: number[]; segment: Segment } {
    const context: Span[] = [];
    for (let earlier: Run | undefined = run; earlier; earlier = earlier.parent)
      if (earlier.length > 0) context.unshift({ start: this.#spanOf(earlier).start, count: earlier.length });
    const keyStart = this.#spanOf(run).start + run.length;
    return { slots: range(count).map((offset) => keyStart + offset), segment: { count, keyStart, context } };
  }

  close(run: Run): void {
    this.#spanOf(run).count = run.length;
  }

  release(run: Run): void {
    const span = this.#spans.get(run);
    this.#ordered = this.#ordered.filter((other) => other !== span);
    this.#spans.delete(run);
  }

  compact(): Copies | undefined {
    if (this.extent <= 1.25 * this.used) return undefined;
    const from = this.#ordered.flatMap(({ start, count }) => range(count).map((offset) => start + offset));
    let start = 0;
    for (const span of this.#ordered) {
      span.start = start;
      start += span.count;
    }
    return { from, to: range(from.length) };
  }

  takeCopies(): undefined {}

  #spanOf(run: Run): Span {
    return this.#spans.get(run) as Span;
  }
}
