// The usual MLP: widen, activate, narrow.
import type { Backend } from "../../tensor/backend.js";
import * as ops from "../../tensor/ops.js";
import type { Tensor } from "../../tensor/tensor.js";
import { type Block, type LinearLayout, outputsOf } from "./block.js";

export type Activation = "silu" | "gelu" | "gelu-tanh";

export interface DenseLayout {
  /** If it is twice as wide as `down` reads, its first half is activated and gates the second. */
  up: LinearLayout;
  down: LinearLayout;
  activation: Activation;
}

export interface Dense extends DenseLayout, Block {
  kind: "dense";
}

export function activate(x: Tensor, activation: Activation): Tensor {
  return activation === "silu" ? ops.silu(x) : ops.gelu(x, activation === "gelu" ? "none" : "tanh");
}

export function dense(layout: DenseLayout): Dense {
  const { up, down, activation } = layout;
  const isGated = outputsOf(up) === 2 * down.inputs;
  const activateWide = (wide: Tensor, backend: Backend): Tensor => {
    if (!isGated) return activate(wide, activation);
    if (activation === "silu") return backend.swiglu(wide);
    const [gate, signal] = ops.split(wide, [down.inputs, down.inputs], 1) as [Tensor, Tensor];
    return ops.mul(activate(gate, activation), signal);
  };
  return {
    ...layout,
    kind: "dense",
    norms: [],
    tensors: [],
    linears: [up, down],
    activations: outputsOf(up) + down.inputs * (isGated && activation !== "silu" ? 2 : 1),
    swigluOutputs: isGated && activation === "silu" ? down.inputs : 0,
    prepare:
      ({ backend }) =>
      (x, modules) =>
        modules.project(activateWide(modules.project(x, up), backend), down),
  };
}
