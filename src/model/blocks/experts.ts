// A mixture of experts. A router sends each token to a few dense MLPs, and weighs what they return.
import { at, groupBy } from "../../base/arrays.js";
import * as ops from "../../tensor/ops.js";
import type { Tensor } from "../../tensor/tensor.js";
import { indices, toFloats } from "../../tensor/transfer.js";
import type { Batch, Block, LinearLayout, Modules } from "./block.js";
import type { Dense } from "./dense.js";

export interface ExpertsLayout {
  /** The module that holds the experts. */
  name: string;
  router: LinearLayout;
  experts: Dense[];
  perToken: number;
  /** The weights of a token's experts are scaled to add up to 1. */
  normalised: boolean;
}

export interface Experts extends ExpertsLayout, Block {
  kind: "experts";
}

export function experts(layout: ExpertsLayout): Experts {
  const { router, experts: all, perToken, normalised } = layout;
  const hidden = at(all, 0).up.inputs;

  function run(batch: Batch, x: Tensor, modules: Modules): Tensor {
    const { device, dtype } = batch.backend;
    const chances = ops.softmax(ops.to(modules.project(x, router), "f32"), 1);
    const [top, chosen] = ops.topK(chances, perToken);
    const weights = normalised ? ops.div(top, ops.sum(top, [1], true)) : top;
    // A choice is one token's use of one expert. Sorted by expert, each expert's choices lie together.
    const byExpert = [...groupBy(toFloats(chosen).entries(), ([, expert]) => expert)];
    const order = byExpert.flatMap(([, choices]) => choices.map(([choice]) => choice));
    const sorted = indices(order, device);
    const copies = ops.reshape(ops.expand(ops.reshape(x, [-1, 1, hidden]), [-1, perToken, -1]), [-1, hidden]);
    const counts = byExpert.map(([, choices]) => choices.length);
    const outputs = ops
      .split(ops.rowsOf(copies, sorted), counts, 0)
      .map((rows, index) => at(all, at(byExpert, index)[0]).prepare(batch)(rows, modules));
    const byToken = ops.reshape(ops.rowsOf(ops.cat(outputs, 0), ops.argsort(sorted)), [-1, perToken, hidden]);
    return ops.sum(ops.mul(byToken, ops.to(ops.reshape(weights, [-1, perToken, 1]), dtype)), [1], false);
  }

  return {
    ...layout,
    kind: "experts",
    norms: [],
    tensors: [],
    linears: [router, ...all.flatMap((expert) => expert.linears)],
    activations: perToken * (at(all, 0).activations + 2 * hidden) + all.length,
    prepare: (batch) => (x, modules) => run(batch, x, modules),
  };
}
