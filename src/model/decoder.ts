// The one decoder, over packed tokens. It serves sampling and training alike: the caller says which keys each
// token sees, and whether keys are kept in a cache.
import { at } from "../base/arrays.js";
import type { Attend, Segment } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { scope, type Tensor } from "../tensor/tensor.js";
import { floats, integers } from "../tensor/transfer.js";
import type { LayerAdapter } from "./adapter.js";
import type { Norm, WeightSet } from "./weights.js";

export interface PackedTokens {
  tokens: number[];
  positions: number[];
  segments: Segment[];
}

/** Stores a layer's new keys and values, and returns all that the segments' spans refer to. */
export type WriteKvCache = (layer: number, key: Tensor, value: Tensor) => [key: Tensor, value: Tensor];

/** One batch's way through the model. Its tensors belong to the arena in which it was made. */
export class Decoder {
  readonly #weights: WeightSet;
  readonly #packed: PackedTokens;
  readonly #attend: Attend;
  readonly #angles?: { cos: Tensor; sin: Tensor };
  readonly #writeKvCache: WriteKvCache;

  constructor(
    weights: WeightSet,
    packed: PackedTokens,
    writeKvCache: WriteKvCache = (_, key, value) => [key, value],
  ) {
    const { architecture, backend } = weights;
    this.#weights = weights;
    this.#packed = packed;
    this.#writeKvCache = writeKvCache;
    this.#attend = backend.planAttention(packed.segments, architecture.headSize);
    if ("frequencies" in architecture.positions) {
      const angles = ops.outer(
        floats(packed.positions, [packed.positions.length], backend.device),
        weights.positions,
      );
      this.#angles = { cos: ops.cos(angles), sin: ops.sin(angles) };
    }
  }

  /** [tokens, hidden] */
  embed(): Tensor {
    const { backend, embedding, positions } = this.#weights;
    const lookUp = (table: Tensor, ids: number[]): Tensor =>
      backend.lookUp(table, integers(ids, [ids.length], backend.device));
    return scope(() => {
      const x = lookUp(embedding, this.#packed.tokens);
      return this.#angles ? x : ops.add(x, lookUp(positions, this.#packed.positions));
    });
  }

  layer(index: number, x: Tensor, adapter: LayerAdapter = {}): Tensor {
    const { backend, layers } = this.#weights;
    const layer = at(layers, index);
    return scope(() => {
      const qkv = backend.project(this.#norm(x, layer.attentionNorm), layer.qkv, adapter.qkv);
      const [query, key, value] = this.#split(this.#position(qkv, layer.headNorms));
      const attended = this.#attend(query, ...this.#writeKvCache(index, key, value));
      const middle = ops.add(x, backend.project(attended, layer.out, adapter.out));
      const wide = backend.project(this.#norm(middle, layer.mlpNorm), layer.up, adapter.up);
      return ops.add(middle, backend.project(this.#activate(wide), layer.down, adapter.down));
    });
  }

  /** What the heads read, for these rows of the last layer's output. */
  finish(x: Tensor, rows: number[]): Tensor {
    const { backend, finalNorm } = this.#weights;
    return scope(() =>
      this.#norm(ops.indexSelect(x, 0, integers(rows, [rows.length], backend.device)), finalNorm),
    );
  }

  #norm(x: Tensor, { weight, bias }: Norm): Tensor {
    const { architecture, backend } = this.#weights;
    const { epsilon } = architecture.norm;
    if (!bias) return backend.rmsNorm(x, weight, epsilon);
    return ops.layerNorm(
      x,
      weight.shape,
      ops.to(weight, backend.dtype),
      ops.to(bias, backend.dtype),
      epsilon,
    );
  }

  #split(qkv: Tensor): [Tensor, Tensor, Tensor] {
    const { heads, keyHeads, headSize } = this.#weights.architecture;
    return ops.split(qkv, [heads * headSize, keyHeads * headSize, keyHeads * headSize], 1) as [
      Tensor,
      Tensor,
      Tensor,
    ];
  }

  #position(qkv: Tensor, headNorms?: { query: Norm; key: Norm }): Tensor {
    const { architecture, backend } = this.#weights;
    const { heads, keyHeads, headSize } = architecture;
    if (headNorms) {
      const byHead = (x: Tensor, norm: Norm): Tensor =>
        ops.reshape(this.#norm(ops.reshape(x, [-1, headSize]), norm), x.shape);
      const [query, key, value] = this.#split(qkv);
      return this.#position(ops.cat([byHead(query, headNorms.query), byHead(key, headNorms.key), value], 1));
    }
    return this.#angles ? backend.rotate(qkv, this.#angles.cos, this.#angles.sin, heads + keyHeads) : qkv;
  }

  #activate(x: Tensor): Tensor {
    const { architecture, backend } = this.#weights;
    if (architecture.activation === "swiglu") return backend.swiglu(x);
    return ops.gelu(x, architecture.activation === "gelu" ? "none" : "tanh");
  }
}
