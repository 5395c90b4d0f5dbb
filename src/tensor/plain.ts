// The backend made of LibTorch's own operators, for every device.
import { at } from "../base/arrays.js";
import type { Backend } from "./backend.js";
import * as ops from "./ops.js";
import { planPlainAttention } from "./plain-attention.js";
import { planPlainDeltaRule } from "./plain-delta-rule.js";
import { fromNf4, toNf4 } from "./plain-nf4.js";
import { type Dtype, scope, type Tensor } from "./tensor.js";
import { floats } from "./transfer.js";

function column(x: Tensor, index: number): Tensor {
  return ops.narrow(x, 1, index, 1);
}

function halves(x: Tensor, dim: number): [Tensor, Tensor] {
  const half = at(x.shape, dim) / 2;
  return ops.split(x, [half, half], dim) as [Tensor, Tensor];
}

function logProbs(logits: Tensor, scale: number): Tensor {
  return ops.logSoftmax(ops.scale(ops.to(logits, "f32"), scale), 1);
}

function entropyOf(logp: Tensor): Tensor {
  return ops.scale(ops.sum(ops.mul(ops.exp(logp), ops.clamp(logp, -1e30)), [1], true), -1);
}

export function plainBackend(device: string, dtype: Dtype): Backend {
  const cast = (x: Tensor): Tensor => ops.to(x, dtype);
  return {
    name: `plain ${device} ${dtype}`,
    device,
    dtype,
    budget:
      device === "cpu"
        ? { rows: 64, tokens: 640, logitBytes: 24 << 20, cacheBytes: 2 ** 31 }
        : { rows: 256, tokens: 8192, logitBytes: 256 << 20, cacheBytes: 2 ** 32 },

    freeze: (weight, format) =>
      scope(() =>
        format
          ? toNf4(ops.to(weight, undefined, device))
          : { weight: ops.contiguous(ops.to(weight, dtype, device)) },
      ),

    lookUp: (table, ids) => scope(() => cast(ops.embedding(table, ids))),

    project: (x, { weight, scales, bias }, lowRank) =>
      scope(() => {
        const matrix = scales ? fromNf4({ weight, scales }, at(x.shape, 1)) : weight;
        const base = ops.linear(x, cast(matrix), bias && cast(bias));
        return lowRank
          ? ops.add(base, ops.linear(ops.linear(x, cast(lowRank.down)), cast(lowRank.up)))
          : base;
      }),

    rmsNorm: (x, weight, epsilon) => scope(() => ops.rmsNorm(x, weight.shape, cast(weight), epsilon)),

    swiglu: (gateUp) =>
      scope(() => {
        const [gate, up] = halves(gateUp, 1);
        return ops.mul(ops.silu(gate), up);
      }),

    rotate: (x, cos, sin, heads) =>
      scope(() => {
        const [tokens, half] = cos.shape as [number, number];
        const turned = heads * 2 * half;
        const [front, rest] = ops.split(x, [turned, at(x.shape, 1) - turned], 1) as [Tensor, Tensor];
        const [a, b] = halves(ops.reshape(front, [tokens, heads, 2 * half]), 2);
        const [c, s] = [cos, sin].map((table) => cast(ops.reshape(table, [tokens, 1, half]))) as [
          Tensor,
          Tensor,
        ];
        const pairs = [ops.sub(ops.mul(a, c), ops.mul(b, s)), ops.add(ops.mul(b, c), ops.mul(a, s))];
        return ops.cat([ops.reshape(ops.cat(pairs, 2), [tokens, turned]), rest], 1);
      }),

    planAttention: (segments, headSize, window) => planPlainAttention(segments, headSize, window, device),

    planDeltaRule: (links, sizes) => planPlainDeltaRule(links, sizes, device),

    convolve: (rows, weight, sources) =>
      scope(() => ops.sum(ops.mul(ops.embedding(rows, sources), cast(weight)), [1], false)),

    tokenStats: (logits, tokens, scale) =>
      scope(() => {
        const logp = logProbs(logits, scale);
        const entropy = entropyOf(logp);
        return ops.cat([ops.gather(logp, 1, ops.reshape(tokens, [-1, 1])), entropy, entropy], 1);
      }),

    tokenStatsBackward: (logits, tokens, scale, stats, gradients) =>
      scope(() => {
        const logp = logProbs(logits, scale);
        const slope = ops.add(
          column(gradients, 0),
          ops.mul(column(gradients, 1), ops.add(logp, column(stats, 1))),
        );
        const spread = ops.scale(ops.mul(ops.exp(logp), slope), -1);
        const whole = ops.scatterAdd(spread, 1, ops.reshape(tokens, [-1, 1]), column(gradients, 0));
        return cast(ops.scale(whole, scale));
      }),

    draw: (logits, draws) =>
      scope(() => {
        const [rows, vocabulary] = logits.shape as [number, number];
        const settings = floats(
          draws.flatMap(({ scale, uniform }) => [scale, uniform, 0]),
          [rows, 3],
          device,
        );
        const logp = ops.logSoftmax(ops.mul(ops.to(logits, "f32"), column(settings, 0)), 1);
        const cumulative = ops.cumsum(ops.exp(logp), 1);
        const target = ops.mul(column(settings, 1), column(cumulative, vocabulary - 1));
        const drawn = ops.clamp(ops.sum(ops.lessThan(cumulative, target), [1], true), 0, vocabulary - 1);
        const greedy = ops.lessThan(column(settings, 1), column(settings, 2));
        const tokens = ops.where(greedy, ops.argmax(logp, 1, true), drawn);
        return ops.cat([ops.to(tokens, "f32"), ops.gather(logp, 1, tokens), entropyOf(logp)], 1);
      }),
  };
}
