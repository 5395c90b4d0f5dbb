// What is read from the trunk's output, and the way back. Each head works on a detached copy of that output,
// and returns the gradient to hand to the trunk.
import { at, chunks, range } from "../base/arrays.js";
import type { Projection } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { scope, type Tensor, withGrad } from "../tensor/tensor.js";
import { floats, indices, toFloats } from "../tensor/transfer.js";
import type { WeightSet } from "./weights.js";

export interface HeadPass {
  /** [rows, width], row by row. */
  values: Float32Array;
  width: number;
  /** Takes [rows, 2] and returns the gradient of the hidden states. */
  backward(gradients: Float32Array): Tensor;
}

/** [rows, vocabulary]. No gradient needs the result itself, so the caller may overwrite it. */
export function logitsOf({ architecture, backend, head }: WeightSet, hidden: Tensor): Tensor {
  const { logitScale, logitCap } = architecture;
  return scope(() => {
    const logits = backend.project(logitScale ? ops.scale(hidden, logitScale) : hidden, head);
    return logitCap ? ops.scale(ops.tanh(ops.scale(logits, 1 / logitCap)), logitCap) : logits;
  });
}

export interface TokenReading {
  tokens: number[];
  temperature: number;
  grad: boolean;
  trainsEntropy: boolean;
}

/** Each row's log-prob of its token, then its entropy. Logits are made a chunk at a time, and never kept. */
export function readTokens(weights: WeightSet, hidden: Tensor, reading: TokenReading): HeadPass {
  const { backend, head } = weights;
  const { tokens, temperature, grad, trainsEntropy } = reading;
  const scale = 1 / temperature;
  const size = Math.max(32, Math.floor(backend.budget.logitBytes / (4 * head.outputs)));
  const pairs = (values: Float32Array): Tensor => floats(values, [values.length / 2, 2], backend.device);

  /** A chunk's statistics and, given the coefficients of log-prob and entropy, the gradient of its hidden states. */
  const run = (rows: number[], coefficients?: Float32Array): { stats: Tensor; gradient?: Tensor } =>
    scope(() => {
      const start = at(rows, 0);
      const input = ops.detach(ops.narrow(hidden, 0, start, rows.length)).requireGrad();
      const ids = indices(tokens.slice(start, start + rows.length), backend.device);
      const logits = withGrad(coefficients !== undefined, () => logitsOf(weights, input));
      const stats = backend.tokenStats(logits, ids, scale);
      if (!coefficients) return { stats };
      logits.backward(backend.tokenStatsBackward(logits, ids, scale, stats, pairs(coefficients)));
      return { stats, gradient: input.grad };
    });

  // A row's gradient is its log-prob's coefficient times the gradient for a coefficient of 1. So that can be taken
  // now, while the logits are at hand, unless the head itself is trained or the entropy has a coefficient too.
  const takesUnitGradient = grad && !trainsEntropy && weights.parameters.length === 0;
  const unit = (rows: number[]): Float32Array => Float32Array.from(rows.flatMap(() => [1, 0]));
  const pieces = chunks(range(tokens.length), size).map((rows) => ({
    rows,
    ...run(rows, takesUnitGradient ? unit(rows) : undefined),
  }));
  const allStats = pieces.map(({ stats }) => stats);
  return {
    values: scope(() => toFloats(ops.cat(allStats, 0))),
    width: 3,
    backward: (coefficients) => {
      const gradients = pieces.map(({ rows, gradient }) => {
        const own = coefficients.subarray(2 * at(rows, 0), 2 * (at(rows, -1) + 1));
        const hasEntropy = own.some((coefficient, index) => index % 2 === 1 && coefficient !== 0);
        if (!gradient || hasEntropy) return run(rows, own).gradient as Tensor;
        return scope(() => ops.to(ops.mul(gradient, ops.narrow(pairs(own), 1, 0, 1)), backend.dtype));
      });
      return ops.cat(gradients, 0);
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
