// The one decoder, over packed tokens. It serves sampling and training alike: the caller says which tokens come
// before each, and whether what the layers compute is kept in a cache.
import { at } from "../base/arrays.js";
import type { LowRank } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { scope, type Tensor } from "../tensor/tensor.js";
import { indices } from "../tensor/transfer.js";
import { type LayerLayout, residualsOf } from "./architecture.js";
import type { Batch, LayerCache, LinearLayout, Modules, NormLayout } from "./blocks/block.js";
import type { PackedTokens } from "./packing.js";
import { projectionKey, type WeightSet } from "./weights.js";

/** Tensors that one stage leaves for later ones, by name. */
export type Shared = Record<string, Tensor>;

export type LowRankOf = (linear: LinearLayout) => LowRank | undefined;

type Stage = (x: Tensor, modules: Modules) => Tensor;

function found<T>(value: T | undefined, name: string): T {
  if (value === undefined) throw new Error(`a layer asked for ${name}, which the model does not have`);
  return value;
}

/** One batch's way through the model. Its tensors belong to the arena in which it was made. */
export class Decoder {
  readonly #weights: WeightSet;
  readonly #packed: PackedTokens;
  /** The opening block, if there is one, and then the layers. */
  readonly #stages: Stage[];

  constructor(weights: WeightSet, packed: PackedTokens, cacheOf?: (layer: number) => LayerCache) {
    const { architecture, backend } = weights;
    this.#weights = weights;
    this.#packed = packed;
    const plans = new Map<string, unknown>();
    const once = <T>(key: string, make: () => T): T => {
      if (!plans.has(key)) plans.set(key, make());
      return plans.get(key) as T;
    };
    this.#stages = architecture.layers.map((layer, index) =>
      this.#prepareLayer(layer, { backend, packed, once, cache: cacheOf?.(index) }),
    );
    if (architecture.opening) this.#stages.unshift(architecture.opening.prepare({ backend, packed, once }));
  }

  get stageCount(): number {
    return this.#stages.length;
  }

  /** [tokens, hidden] */
  embed(): Tensor {
    const { architecture, backend, embedding } = this.#weights;
    const { embeddingScale, positionTable } = architecture;
    const lookUp = (table: Tensor, ids: number[]): Tensor =>
      backend.lookUp(table, indices(ids, backend.device));
    return scope(() => {
      const x = lookUp(embedding, this.#packed.tokens);
      if (positionTable) return ops.add(x, lookUp(this.#tensor(positionTable.name), this.#packed.positions));
      return embeddingScale ? ops.scale(x, embeddingScale) : x;
    });
  }

  /** Runs one stage. Returns its output, and what it adds to `shared`. */
  stage(index: number, x: Tensor, shared: Shared, lowRankOf?: LowRankOf): [output: Tensor, added: Shared] {
    const { backend, projections } = this.#weights;
    const added: Shared = {};
    const modules: Modules = {
      project(input, linear) {
        const key = projectionKey(linear);
        return backend.project(input, found(projections.get(key), key), lowRankOf?.(linear));
      },
      norm: (input, norm) => this.#norm(input, norm),
      tensor: ({ name }) => this.#tensor(name),
      share: (name, tensor) => Object.assign(added, { [name]: tensor }),
      shared: (name) => found(shared[name], name),
    };
    return scope(() => [at(this.#stages, index)(x, modules), added]);
  }

  /** What the heads read, for these rows of the last layer's output. */
  finish(x: Tensor, rows: number[]): Tensor {
    const { architecture, backend } = this.#weights;
    return scope(() => this.#norm(ops.rowsOf(x, indices(rows, backend.device)), architecture.finalNorm));
  }

  #prepareLayer(layer: LayerLayout, batch: Batch): Stage {
    const { residualScale } = this.#weights.architecture;
    const residuals = residualsOf(layer).map(({ before, block, after }): Stage => {
      const run = block.prepare(batch);
      return (x, modules) => {
        const output = run(before ? this.#norm(x, before) : x, modules);
        const change = after ? this.#norm(output, after) : output;
        return ops.add(x, residualScale ? ops.scale(change, residualScale) : change);
      };
    });
    return (x, modules) => {
      const output = residuals.reduce((input, run) => run(input, modules), x);
      return layer.scale ? ops.mul(output, modules.tensor(layer.scale)) : output;
    };
  }

  #tensor(name: string): Tensor {
    return found(this.#weights.tensors.get(name), name);
  }

  #norm(x: Tensor, norm: NormLayout): Tensor {
    const { architecture, backend } = this.#weights;
    const { kind, epsilon } = architecture.norm;
    const { name, size, addsOne } = norm;
    const { shape } = x;
    if (shape[1] !== size) return ops.reshape(this.#norm(ops.reshape(x, [-1, size]), norm), shape);
    const weight = name ? this.#tensor(`${name}.weight`) : ops.filled([size], 1, backend.device);
    if (kind === "rms") return backend.rmsNorm(x, addsOne ? ops.addScalar(weight, 1) : weight, epsilon);
    const bias = this.#tensor(`${name}.bias`);
    return ops.layerNorm(x, [size], ops.to(weight, backend.dtype), ops.to(bias, backend.dtype), epsilon);
  }
}
