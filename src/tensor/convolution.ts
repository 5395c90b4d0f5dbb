// A depthwise causal convolution over a tree of tokens. Each token reads its real predecessors through a table of
// rows, which reaches into its ancestors and into the inputs that a cache has kept.
import { at, range, sum } from "../base/arrays.js";
import type { Backend, Link } from "./backend.js";
import * as ops from "./ops.js";
import { scope, type Tensor } from "./tensor.js";
import { indices, integers } from "./transfer.js";

/** `weight` is [width, 1, taps], as PyTorch has it. Each row of `states` holds a slot's last `taps - 1` inputs. */
export type Convolve = (x: Tensor, weight: Tensor, states?: Tensor) => Tensor;

export function planConvolution(backend: Backend, links: readonly Link[], taps: number): Convolve {
  const tokens = sum(links.map((link) => link.count));
  /** Slots whose inputs come from before this batch. They are put after the batch's own rows. */
  const read: number[] = [];
  /** The rows that hold each slot's last inputs. */
  const tails = new Map<number, number[]>();
  const sources: number[] = [];
  let token = 0;
  for (const { count, from, to } of links) {
    if (!tails.has(from)) {
      const first = tokens + (read.push(from) - 1) * (taps - 1);
      tails.set(
        from,
        range(taps - 1).map((offset) => first + offset),
      );
    }
    const rows = [...(tails.get(from) as number[]), ...range(count).map(() => token++)];
    for (let offset = 0; offset < count; offset++) sources.push(...rows.slice(offset, offset + taps));
    tails.set(to, rows.slice(count));
  }
  const written = links.map((link) => link.to);
  const sourceRows = integers(sources, [tokens, taps], backend.device);
  const readSlots = indices(read, backend.device);
  const writtenSlots = indices(written, backend.device);
  const writtenRows = indices(
    written.flatMap((slot) => tails.get(slot) as number[]),
    backend.device,
  );

  return (x, weight, states) =>
    scope(() => {
      const width = at(x.shape, 1);
      const earlier = states
        ? ops.to(ops.reshape(ops.rowsOf(states, readSlots), [-1, width]), x.dtype)
        : ops.zeros([read.length * (taps - 1), width], x.dtype, x.device);
      const rows = ops.cat([x, earlier], 0);
      if (states) {
        const last = ops.reshape(ops.rowsOf(rows, writtenRows), [written.length, -1]);
        ops.indexCopyInto(states, 0, writtenSlots, ops.to(last, states.dtype));
      }
      const byTap = ops.contiguous(ops.transpose(ops.reshape(weight, [width, taps]), 0, 1));
      return backend.convolve(rows, byTap, sourceRows);
    });
}
