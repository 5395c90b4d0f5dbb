// Causal attention with grouped keys, and the variations that families make on it.
import type { Rotate } from "../../tensor/backend.js";
import * as ops from "../../tensor/ops.js";
import type { Tensor } from "../../tensor/tensor.js";
import { floats } from "../../tensor/transfer.js";
import {
  type Batch,
  type Block,
  type LinearLayout,
  type Modules,
  type NormLayout,
  outputsOf,
} from "./block.js";
import { planRotation, type Rope, turnsWholeHeads } from "./rotation.js";

export interface AttentionLayout {
  heads: number;
  keyHeads: number;
  headSize: number;
  /** Queries, keys and values side by side. With no values here, the keys serve as values too. */
  qkv: LinearLayout;
  out: LinearLayout;
  rope?: Rope;
  /** How many tokens each one sees, counting itself. */
  window?: number;
  /** Multiplies the scores, in place of 1 / √headSize. */
  scale?: number;
  /** Multiplies the scores further, by 1 + beta · ln(1 + the whole periods before the query). */
  sharpening?: { beta: number; period: number };
  /** These come before the rotation. */
  queryNorm?: NormLayout;
  keyNorm?: NormLayout;
  valueNorm?: NormLayout;
  /** Each head's query is followed by a gate on that head's output. */
  gated?: boolean;
  /** The name under which it leaves its keys and values for later layers. */
  lends?: string;
  /** It has only queries, and reads the keys and values that were left under this name. */
  borrows?: string;
}

export interface Attention extends AttentionLayout, Block {
  kind: "attention";
}

/** Backends scale scores by 1 / √headSize, so any other factor goes into the queries. */
function planQueryScale(
  batch: Batch,
  { scale, sharpening, headSize }: AttentionLayout,
): (query: Tensor) => Tensor {
  const { backend, packed } = batch;
  const factor = scale === undefined ? 1 : scale * Math.sqrt(headSize);
  if (!sharpening) return (query) => (factor === 1 ? query : ops.scale(query, factor));
  const { beta, period } = sharpening;
  const values = packed.positions.map(
    (position) => factor * (1 + beta * Math.log1p(Math.floor(position / period))),
  );
  const factors = floats(values, [values.length, 1], backend.device);
  return (query) => ops.to(ops.mul(query, factors), backend.dtype);
}

function separateGates(both: Tensor, { heads, headSize }: AttentionLayout): [query: Tensor, gate: Tensor] {
  const halves = ops.split(ops.reshape(both, [-1, heads, 2 * headSize]), [headSize, headSize], 2);
  return halves.map((half) => ops.reshape(half, [-1, heads * headSize])) as [Tensor, Tensor];
}

export function attention(layout: AttentionLayout): Attention {
  const { heads, keyHeads, headSize, qkv, out, rope, window, gated, lends, borrows } = layout;
  const { queryNorm, keyNorm, valueNorm } = layout;
  const queryWidth = heads * headSize * (gated ? 2 : 1);
  const keyWidth = keyHeads * headSize;
  const widths = [queryWidth, ...Array<number>((outputsOf(qkv) - queryWidth) / keyWidth).fill(keyWidth)];
  const ropeKey = JSON.stringify([rope, headSize]);
  // Where nothing comes between the projection and the rotation, queries and keys turn in one call.
  const turnsTogether =
    rope && turnsWholeHeads(rope, headSize) && widths.length === 3 && !(gated || queryNorm || keyNorm);

  function prepare(batch: Batch): (x: Tensor, modules: Modules) => Tensor {
    const { backend, packed, cache } = batch;
    const attend = batch.once(`attention ${headSize} ${window}`, () =>
      backend.planAttention(packed.segments, headSize, window),
    );
    const rotation = (isUsed: boolean, count: number, spare = 0): Rotate =>
      rope && isUsed
        ? batch.once(`${ropeKey} ${count} ${spare}`, () =>
            planRotation(batch, rope, { heads: count, headSize, spare }),
          )
        : (x) => x;
    const rotateBoth = rotation(Boolean(turnsTogether), heads + keyHeads, keyHeads);
    const rotateQuery = rotation(!turnsTogether, heads);
    const rotateKey = rotation(!turnsTogether, keyHeads);
    const scaleQuery = planQueryScale(batch, layout);

    return (x, modules) => {
      const normed = (part: Tensor, norm?: NormLayout): Tensor => (norm ? modules.norm(part, norm) : part);
      const ownKeys = (keys: Tensor, values = keys): [Tensor, Tensor] => {
        const key = rotateKey(normed(keys, keyNorm));
        const value = normed(values, valueNorm);
        if (cache) return cache.writeKeys(key, value);
        // A view of the projection itself would keep the whole of it alive until the backward pass.
        return [key, turnsTogether ? value : ops.contiguous(value)];
      };
      const [queries, keys, values] = ops.split(rotateBoth(modules.project(x, qkv)), widths, 1) as [
        Tensor,
        Tensor,
        Tensor?,
      ];
      const [query, gate] = gated ? separateGates(queries, layout) : [queries];
      const [key, value] = borrows
        ? [modules.shared(`${borrows} keys`), modules.shared(`${borrows} values`)]
        : ownKeys(keys, values);
      if (lends) {
        modules.share(`${lends} keys`, key);
        modules.share(`${lends} values`, value);
      }
      const attended = attend(scaleQuery(rotateQuery(normed(query, queryNorm))), key, value);
      return modules.project(gate ? ops.mul(attended, ops.sigmoid(gate)) : attended, out);
    };
  }

  return {
    ...layout,
    kind: "attention",
    norms: [queryNorm ?? [], keyNorm ?? []].flat(),
    tensors: [],
    linears: [qkv, out],
    keyWidth: borrows ? undefined : keyWidth,
    activations: outputsOf(qkv) * (queryNorm ? 2 : 1) + out.inputs * (gated ? 2 : 1),
    prepare,
  };
}
