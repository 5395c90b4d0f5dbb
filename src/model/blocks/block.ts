// What every kind of mixer and MLP says about itself: its weights, its state and how it runs. Loading, LoRA, 8-bit
// copies, the sampler's cache, the memory plan and exports read only this. Names are transformers' module names.
import { sum } from "../../base/arrays.js";
import type { Backend } from "../../tensor/backend.js";
import type { Tensor } from "../../tensor/tensor.js";
import type { PackedTokens } from "../packing.js";

/** One of a checkpoint's linear modules. */
export interface Part {
  name: string;
  outputs: number;
}

/** Linear modules that read the same input, and so run as one product. */
export interface LinearLayout {
  parts: Part[];
  inputs: number;
  bias: boolean;
  /** It chooses experts. It is never quantised, which would send tokens elsewhere, and adapted only if named. */
  isRouter?: boolean;
}

/** A norm over each run of `size` numbers in a row. */
export interface NormLayout {
  /** Undefined if it has no weight. */
  name?: string;
  size: number;
  /** It multiplies by 1 + weight. */
  addsOne?: boolean;
}

/** Any other weight, by its whole name. */
export interface TensorLayout {
  name: string;
  shape: number[];
  /** A frozen `table` keeps its stored type, and a frozen `precise` one is held in fp32. */
  use?: "table" | "precise";
  /** Never trained. */
  constant?: boolean;
}

/** What the sampler keeps for one layer. */
export interface LayerCache {
  /** Stores the batch's keys and values, and returns all that the segments' spans refer to. */
  writeKeys(key: Tensor, value: Tensor): [key: Tensor, value: Tensor];
  /** One [slots, size] in fp32 for each of the block's `stateSizes`. */
  states: Tensor[];
}

/** The tokens that a block is about to run on. */
export interface Batch {
  backend: Backend;
  packed: PackedTokens;
  cache?: LayerCache;
  /** Makes a plan once for all the layers that ask for it by this key. */
  once<T>(key: string, make: () => T): T;
}

/** A model's weights, as a running block uses them. */
export interface Modules {
  project(x: Tensor, linear: LinearLayout): Tensor;
  norm(x: Tensor, norm: NormLayout): Tensor;
  tensor(layout: TensorLayout): Tensor;
  /** Leaves a tensor for later layers. */
  share(name: string, tensor: Tensor): void;
  shared(name: string): Tensor;
}

export interface Block {
  norms: NormLayout[];
  tensors: TensorLayout[];
  linears: LinearLayout[];
  /** The width of the keys, and of the values, that the sampler caches for each token. */
  keyWidth?: number;
  /** The sizes of the recurrent states that the sampler keeps for each sequence. */
  stateSizes?: number[];
  /** About how many numbers the backward pass needs for each token. */
  activations: number;
  /** How many of those are SwiGLU's results. */
  swigluOutputs?: number;
  /** Returns the function from [tokens, hidden] to [tokens, hidden]. */
  prepare(batch: Batch): (x: Tensor, modules: Modules) => Tensor;
}

export function outputsOf({ parts }: LinearLayout): number {
  return sum(parts.map((part) => part.outputs));
}

/** The modules `owner.NAME`, given the number of outputs by name. */
export function linear(
  owner: string,
  inputs: number,
  outputs: Record<string, number>,
  bias = false,
): LinearLayout {
  const parts = Object.entries(outputs).map(([name, count]) => ({
    name: `${owner}.${name}`,
    outputs: count,
  }));
  return { parts, inputs, bias };
}
