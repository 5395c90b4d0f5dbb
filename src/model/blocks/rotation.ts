// Rotary position embeddings, over the whole of each head or over its first part.
import { at } from "../../base/arrays.js";
import * as ops from "../../tensor/ops.js";
import { scope, type Tensor } from "../../tensor/tensor.js";
import { floats } from "../../tensor/transfer.js";
import type { Batch } from "./block.js";

export interface Rope {
  /** The angle per position, for each pair of dimensions that turns. */
  frequencies: number[];
  /** Multiplies the dimensions that turn. */
  amplitude: number;
  /** The scaling, as config.json names it. */
  kind: string;
  /** The frequencies before any scaling are powers of this. */
  base: number;
  yarn?: { factor: number; original: number; hasUsualRamp: boolean };
  /** The most positions that the frequencies serve, if the scaling says. */
  maxPositions?: number;
}

/** Returns the function that turns a [tokens, heads * headSize]. */
export function planRotation(
  { backend, packed }: Batch,
  { frequencies, amplitude }: Rope,
  heads: number,
  headSize: number,
): (x: Tensor) => Tensor {
  // The backend turns whole heads at the start of a row. To turn part of each head, each head becomes a row.
  const isPartial = 2 * frequencies.length < headSize;
  const positions = isPartial ? packed.positions.flatMap((one) => Array(heads).fill(one)) : packed.positions;
  const [cos, sin] = scope(() => {
    const vector = (values: number[]): Tensor => floats(values, [values.length], backend.device);
    const angles = ops.outer(vector(positions), vector(frequencies));
    const scaled = (x: Tensor): Tensor => (amplitude === 1 ? x : ops.scale(x, amplitude));
    return [scaled(ops.cos(angles)), scaled(ops.sin(angles))] as const;
  });
  if (!isPartial) return (x) => backend.rotate(x, cos, sin, heads);
  return (x) =>
    ops.reshape(backend.rotate(ops.reshape(x, [-1, headSize]), cos, sin, 1), [at(x.shape, 0), -1]);
}
