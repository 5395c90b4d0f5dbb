// Slots for a GPU, in pages that a run takes as it grows. A run shares its ancestors' full pages. The first run to
// follow a page that is partly filled goes on in it, and any other gets a copy.
import { at, range, sum } from "../base/arrays.js";
import { pageSize, type Segment } from "../tensor/backend.js";
import { type Copies, lengthThrough, type Run, type Slots } from "./slots.js";

interface Page {
  id: number;
  users: number;
  filled: number;
}

export class PagedSlots implements Slots {
  /** Each run's pages, from the start of its sequence. A run gets them with its first token. */
  readonly #tables = new Map<Run, Page[]>();
  readonly #open = new Set<Run>();
  readonly #freeIds: number[] = [];
  #pageCount = 0;
  /** For each slot that is yet to be copied into, where its key is written. */
  readonly #copies = new Map<number, number>();

  get used(): number {
    return (this.#pageCount - this.#freeIds.length) * pageSize;
  }

  get extent(): number {
    return this.#pageCount * pageSize;
  }

  get growth(): number {
    const needsPage = (run: Run): boolean => run.length === 0 || lengthThrough(run) % pageSize === 0;
    return [...this.#open].filter(needsPage).length * pageSize;
  }

  /** It leaves a page for each running completion too, or a new one would soon push an older one out. */
  costOf(prefixLengths: readonly number[], rows: number): number {
    const pages = sum(prefixLengths.map((length) => Math.ceil(length / pageSize) + 1));
    return (pages + rows + this.#open.size) * pageSize;
  }

  open(run: Run): void {
    this.#open.add(run);
  }

  place(run: Run, count: number): { slots: number[]; segment: Segment } {
    const before = lengthThrough(run);
    const table = this.#tables.get(run) ?? this.#fork(run, before % pageSize);
    const slots = range(count).map((offset) => {
      if ((before + offset) % pageSize === 0) table.push(this.#takePage());
      const page = at(table, -1);
      return page.id * pageSize + page.filled++;
    });
    const context = before > 0 ? [{ start: 0, count: before }] : [];
    return { slots, segment: { count, keyStart: before, context, pages: table.map(({ id }) => id) } };
  }

  close(run: Run): void {
    this.#open.delete(run);
  }

  release(run: Run): void {
    for (const page of this.#tables.get(run) ?? []) if (--page.users === 0) this.#freeIds.push(page.id);
    this.#tables.delete(run);
    this.#open.delete(run);
  }

  compact(): undefined {}

  takeCopies(): Copies | undefined {
    if (this.#copies.size === 0) return undefined;
    const copies = { from: [...this.#copies.values()], to: [...this.#copies.keys()] };
    this.#copies.clear();
    return copies;
  }

  #takePage(): Page {
    return { id: this.#freeIds.pop() ?? this.#pageCount++, users: 1, filled: 0 };
  }

  /** `tail` of the parent's tokens are in its last page, if that is not full. */
  #fork(run: Run, tail: number): Page[] {
    const table = [...((run.parent && this.#tables.get(run.parent)) ?? [])];
    const taken = tail > 0 && at(table, -1).filled > tail ? table.pop() : undefined;
    for (const page of table) page.users++;
    if (taken) {
      const copy = { ...this.#takePage(), filled: tail };
      for (const offset of range(tail)) {
        const source = taken.id * pageSize + offset;
        this.#copies.set(copy.id * pageSize + offset, this.#copies.get(source) ?? source);
      }
      table.push(copy);
    }
    this.#tables.set(run, table);
    return table;
  }
}
