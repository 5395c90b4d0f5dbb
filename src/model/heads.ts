// What is read from the trunk's output, and the way back. Each head works on a detached copy of that output,
// and returns the gradient to hand to the trunk.
import { at, chunks, range } from "../base/arrays.js";
import type { Projection } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { scope, type Tensor, withGrad } from "../tensor/tensor.js";
import { floats, integers, toFloats } from "../tensor/transfer.js";
import type { WeightSet } from "./weights.js";

export interface HeadPass {
  /** [rows, width], row by row. */
  values: Float32Array;
  width: number;
  /** Takes [rows, 2] and returns the gradient of the hidden states. */
  backward(gradients: Float32Array): Tensor;
}

/** Logits of this many chunks are kept for the backward pass. The rest are computed again. */
const keptChunks = 2;

/** [rows, vocabulary]. No gradient needs the result itself, so the caller may overwrite it. */
export function logitsOf({ architecture, backend, head }: WeightSet, hidden: Tensor): Tensor {
  const { logitScale, logitCap } = architecture;
  return scope(() => {
    const logits = backend.project(logitScale ? ops.scale(hidden, logitScale) : hidden, head);
    return logitCap ? ops.scale(ops.tanh(ops.scale(logits, 1 / logitCap)), logitCap) : logits;
  });
}

/** Each row's log-prob of its token, then its entropy. Logits are made a chunk at a time. */
export function readTokens(
  weights: WeightSet,
  hidden: Tensor,
  { tokens, temperature, grad }: { tokens: number[]; temperature: number; grad: boolean },
): HeadPass {
  const { backend, head } = weights;
  const scale = 1 / temperature;
  const size = Math.max(32, Math.floor(backend.budget.logitBytes / (4 * head.outputs)));
  const project = (input: Tensor): Tensor => withGrad(grad, () => logitsOf(weights, input));
  const pieces = chunks(range(tokens.length), size).map((rows, index) =>
    scope(() => {
      const start = at(rows, 0);
      const input = ops.detach(ops.narrow(hidden, 0, start, rows.length)).requireGrad();
      const ids = integers(tokens.slice(start, start + rows.length), [rows.length], backend.device);
      const logits = project(input);
      const stats = backend.tokenStats(logits, ids, scale);
      return {
        start,
        count: rows.length,
        input,
        ids,
        stats,
        logits: grad && index < keptChunks ? logits : undefined,
      };
    }),
  );
  return {
    values: scope(() =>
      toFloats(
        ops.cat(
          pieces.map((piece) => piece.stats),
          0,
        ),
      ),
    ),
    width: 3,
    backward: (gradients) => {
      const results = pieces.map(({ start, count, input, ids, stats, logits: kept }) =>
        scope(() => {
          const logits = kept ?? project(input);
          const own = floats(gradients.subarray(2 * start, 2 * (start + count)), [count, 2], backend.device);
          logits.backward(backend.tokenStatsBackward(logits, ids, scale, stats, own));
          logits.free();
          return input.grad as Tensor;
        }),
      );
      return ops.cat(results, 0);
    },
  };
}

/** One number per row. */
export function readScalars(head: Projection, hidden: Tensor, grad: boolean): HeadPass {
  const input = ops.detach(hidden).requireGrad();
  const output = withGrad(grad, () => ops.linear(ops.to(input, "f32"), head.weight, head.bias));
  return {
    values: toFloats(output),
    width: 1,
    backward: (gradients) => {
      output.backward(ops.narrow(floats(gradients, [gradients.length / 2, 2], output.device), 1, 0, 1));
      return input.grad as Tensor;
    },
  };
}
