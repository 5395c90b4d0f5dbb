// Rotary position embeddings, over the whole of each head or over its first part.
import { at } from "../../base/arrays.js";
import type { Rotate } from "../../tensor/backend.js";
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

export function turnsWholeHeads({ frequencies }: Rope, headSize: number): boolean {
  return 2 * frequencies.length === headSize;
}

/** Returns the function that turns a [tokens, heads * headSize]. If whole heads turn, `spare` more may follow. */
export function planRotation(
  { backend, packed }: Batch,
  rope: Rope,
  { heads, headSize, spare }: { heads: number; headSize: number; spare: number },
): Rotate {
  const { frequencies, amplitude } = rope;
  // The backend turns whole heads at the start of a row. To turn part of each head, each head becomes a row.
  const isPartial = !turnsWholeHeads(rope, headSize);
  const positions = isPartial ? packed.positions.flatMap((one) => Array(heads).fill(one)) : packed.positions;
  const [cos, sin] = scope(() => {
    const vector = (values: number[]): Tensor => floats(values, [values.length], backend.device);
    const angles = ops.outer(vector(positions), vector(frequencies));
    const scaled = (x: Tensor): Tensor => (amplitude === 1 ? x : ops.scale(x, amplitude));
    return [scaled(ops.cos(angles)), scaled(ops.sin(angles))] as const;
  });
  if (!isPartial) return backend.planRotation(cos, sin, heads, (heads + spare) * headSize);
  const rotate = backend.planRotation(cos, sin, 1, headSize);
  return (x) => ops.reshape(rotate(ops.reshape(x, [-1, headSize])), [at(x.shape, 0), -1]);
}
