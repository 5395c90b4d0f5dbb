// LFM2's mixer: a causal convolution of a few taps, with a gate before it and another after.
import { planConvolution } from "../../tensor/convolution.js";
import * as ops from "../../tensor/ops.js";
import type { Tensor } from "../../tensor/tensor.js";
import { type Batch, type Block, linear, type Modules, type TensorLayout } from "./block.js";

export interface ShortConvolutionLayout {
  /** The module that holds its weights. */
  name: string;
  hidden: number;
  taps: number;
  bias: boolean;
}

export interface ShortConvolution extends ShortConvolutionLayout, Block {
  kind: "short-convolution";
}

export function shortConvolution(layout: ShortConvolutionLayout): ShortConvolution {
  const { name, hidden, taps, bias } = layout;
  const input = linear(name, hidden, { in_proj: 3 * hidden }, bias);
  const out = linear(name, hidden, { out_proj: hidden }, bias);
  const filter: TensorLayout = { name: `${name}.conv.weight`, shape: [hidden, 1, taps] };
  const filterBias: TensorLayout = { name: `${name}.conv.bias`, shape: [hidden] };

  function prepare({ backend, packed, cache, once }: Batch): (x: Tensor, modules: Modules) => Tensor {
    const convolve = once(`convolution ${taps}`, () => planConvolution(backend, packed.links, taps));
    return (x, modules) => {
      const parts = ops.split(modules.project(x, input), [hidden, hidden, hidden], 1);
      const [gateBefore, gateAfter, signal] = parts as [Tensor, Tensor, Tensor];
      const mixed = convolve(ops.mul(gateBefore, signal), modules.tensor(filter), cache?.states[0]);
      const shifted = bias ? ops.add(mixed, ops.to(modules.tensor(filterBias), backend.dtype)) : mixed;
      return modules.project(ops.mul(gateAfter, shifted), out);
    };
  }

  return {
    ...layout,
    kind: "short-convolution",
    norms: [],
    tensors: bias ? [filter, filterBias] : [filter],
    linears: [input, out],
    stateSizes: [(taps - 1) * hidden],
    activations: 6 * hidden,
    prepare,
  };
}
