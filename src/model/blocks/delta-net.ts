// The gated delta net (Yang et al. 2024). Each head keeps a matrix that maps keys to values: at each token the
// matrix decays, and is then corrected towards that token's value.

import type { DeltaSizes } from "../../tensor/backend.js";
import { planConvolution } from "../../tensor/convolution.js";
import * as ops from "../../tensor/ops.js";
import type { Tensor } from "../../tensor/tensor.js";
import { type Batch, type Block, linear, type Modules, outputsOf, type TensorLayout } from "./block.js";

export interface DeltaNetLayout extends DeltaSizes {
  /** The module that holds its weights. */
  name: string;
  hidden: number;
  taps: number;
}

export interface DeltaNet extends DeltaNetLayout, Block {
  kind: "delta-net";
}

/** Added to the squared length of a query or key before it is scaled to length 1. */
const lengthEpsilon = 1e-6;

export function deltaNet(layout: DeltaNetLayout): DeltaNet {
  const { name, hidden, taps, heads, keyHeads, keySize, valueSize } = layout;
  const keyWidth = keyHeads * keySize;
  const valueWidth = heads * valueSize;
  const qkvWidth = 2 * keyWidth + valueWidth;
  const widths = { in_proj_qkv: qkvWidth, in_proj_z: valueWidth, in_proj_b: heads, in_proj_a: heads };
  const input = linear(name, hidden, widths);
  const out = linear(name, valueWidth, { out_proj: hidden });
  const norm = { name: `${name}.norm`, size: valueSize };
  const filter: TensorLayout = { name: `${name}.conv1d.weight`, shape: [qkvWidth, 1, taps] };
  const logRate: TensorLayout = { name: `${name}.A_log`, shape: [heads], use: "precise" };
  const stepBias: TensorLayout = { name: `${name}.dt_bias`, shape: [heads], use: "precise" };

  function prepare({ backend, packed, cache, once }: Batch): (x: Tensor, modules: Modules) => Tensor {
    const convolve = once(`convolution ${taps}`, () => planConvolution(backend, packed.links, taps));
    const deltaRule = once(`delta rule ${heads} ${keyHeads} ${keySize} ${valueSize}`, () =>
      backend.planDeltaRule(packed.links, layout),
    );
    const [recentInputs, matrices] = cache?.states ?? [];
    const withLength = (x: Tensor, length: number): Tensor => {
      const gain = ops.filled([keySize], length / Math.sqrt(keySize), backend.device);
      return ops.reshape(
        backend.rmsNorm(ops.reshape(x, [-1, keySize]), gain, lengthEpsilon / keySize),
        x.shape,
      );
    };

    return (x, modules) => {
      const parts = ops.split(modules.project(x, input), Object.values(widths), 1);
      const [qkv, gate, strength, step] = parts as [Tensor, Tensor, Tensor, Tensor];
      const mixed = ops.silu(convolve(qkv, modules.tensor(filter), recentInputs));
      const [query, key, value] = ops.split(mixed, [keyWidth, keyWidth, valueWidth], 1) as [
        Tensor,
        Tensor,
        Tensor,
      ];
      const rate = ops.scale(ops.exp(modules.tensor(logRate)), -1);
      const inputs = {
        query: withLength(query, 1 / Math.sqrt(keySize)),
        key: withLength(key, 1),
        value: ops.contiguous(value),
        logDecay: ops.mul(rate, ops.softplus(ops.add(ops.to(step, "f32"), modules.tensor(stepBias)))),
        strength: ops.sigmoid(strength),
      };
      const recalled = modules.norm(deltaRule(inputs, matrices), norm);
      return modules.project(backend.swiglu(ops.cat([gate, recalled], 1)), out);
    };
  }

  return {
    ...layout,
    kind: "delta-net",
    norms: [norm],
    tensors: [filter, logRate, stepBias],
    linears: [input, out],
    stateSizes: [(taps - 1) * qkvWidth, heads * keySize * valueSize],
    activations: outputsOf(input) + 3 * qkvWidth + 3 * valueWidth,
    prepare,
  };
}
