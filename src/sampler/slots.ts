// Where tokens' keys lie in the KV cache. An allocator deals in slot numbers, and holds no tensors.
import type { Segment } from "../tensor/backend.js";

/** Cached tokens that follow those of `parent`: a part of a prompt, or a completion. */
export interface Run {
  readonly parent: Run | undefined;
  /** How many have been placed. */
  length: number;
}

/** Keys to copy from slot to slot. */
export interface Copies {
  from: number[];
  to: number[];
}

export interface Slots {
  /** Slots that hold keys, or are set aside for them. */
  readonly used: number;
  /** How many slots the pools must have. */
  readonly extent: number;
  /** How many more slots the open runs need for one token each. */
  readonly growth: number;
  /** How many more slots it takes to start `rows` completions of up to `limit` tokens, after these new prefixes. */
  costOf(prefixLengths: readonly number[], rows: number, limit: number): number;
  open(run: Run, limit: number): void;
  /** Gives a run's next tokens their slots. The caller then adds `count` to its length. */
  place(run: Run, count: number): { slots: number[]; segment: Segment };
  /** The run takes no more tokens. */
  close(run: Run): void;
  release(run: Run): void;
  /** Moves runs together, if that is worth it. The copies must be made before any token is placed. */
  compact(): Copies | undefined;
  /** The copies that the placed tokens need, to be made once their own keys are written. */
  takeCopies(): Copies | undefined;
}

/** The number of tokens in a run and its ancestors. */
export function lengthThrough(run: Run | undefined): number {
  return run ? run.length + lengthThrough(run.parent) : 0;
}
