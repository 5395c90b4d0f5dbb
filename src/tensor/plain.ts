// The backend made of LibTorch's own operators, for every device. On a GPU a decode step is bound by how many
// operators it calls, so nothing here is cast or reshaped without need.
import { at, range } from "../base/arrays.js";
import type { Backend, Rotate } from "./backend.js";
import * as ops from "./ops.js";
import { type FlashPaths, planPlainAttention } from "./plain-attention.js";
import { planPlainDeltaRule } from "./plain-delta-rule.js";
import { fromNf4, toNf4 } from "./plain-nf4.js";
import { draw, tokenStats, tokenStatsBackward } from "./plain-tokens.js";
import { type Dtype, scope, type Tensor } from "./tensor.js";
import { integers } from "./transfer.js";

/** x · cos + (x with each head's halves swapped) · sin, from tables that are as wide as x. */
function planRotation(cos: Tensor, sin: Tensor, heads: number, width: number, dtype: Dtype): Rotate {
  const { device } = cos;
  const half = at(cos.shape, 1);
  const turned = 2 * half * heads;
  const [cosines, sines, partners] = scope(() => {
    const widen = (first: Tensor, second: Tensor, rest: number): Tensor => {
      const head = ops.to(ops.cat([first, second], 1), dtype);
      return ops.pad(ops.repeat(head, [1, heads]), [0, width - turned], rest);
    };
    const partnerOf = (place: number): number =>
      place >= turned ? place : place + (place % (2 * half) < half ? half : -half);
    const places = integers(range(width).map(partnerOf), [width], device);
    return [
      widen(cos, cos, 1),
      widen(ops.scale(sin, -1), sin, 0),
      ops.expand(places, [at(cos.shape, 0), width]),
    ];
  }) as [Tensor, Tensor, Tensor];
  return (x) => scope(() => ops.addProduct(ops.mul(x, cosines), ops.gather(x, 1, partners), sines));
}

export function plainBackend(
  device: string,
  dtype: Dtype,
  flash: FlashPaths = { ragged: false, paged: false },
): Backend {
  const cast = (x: Tensor): Tensor => (x.dtype === dtype ? x : ops.to(x, dtype));
  return {
    name: `plain ${device} ${dtype}`,
    device,
    dtype,
    budget:
      device === "cpu"
        ? { rows: 64, tokens: 640, logitBytes: 24 << 20, cacheBytes: 2 ** 31 }
        : { rows: 256, tokens: 8192, logitBytes: 256 << 20, cacheBytes: 2 ** 32 },
    pagesKeys: device !== "cpu",

    freeze: (weight, format) =>
      scope(() =>
        format
          ? toNf4(ops.to(weight, undefined, device))
          : { weight: ops.contiguous(ops.to(weight, dtype, device)) },
      ),

    freezeLowRank: ({ down, up }) => ({
      down: ops.to(down, dtype),
      up: scope(() => ops.transpose(ops.to(up, dtype), 0, 1)),
      isFrozen: true,
    }),

    lookUp: (table, ids) => scope(() => cast(ops.embedding(table, ids))),

    project: (x, { weight, scales, bias }, lowRank) =>
      scope(() => {
        const matrix = scales ? fromNf4({ weight, scales }, at(x.shape, 1)) : weight;
        const base = ops.linear(x, cast(matrix), bias && cast(bias));
        if (!lowRank) return base;
        const up = lowRank.isFrozen ? lowRank.up : ops.transpose(cast(lowRank.up), 0, 1);
        return ops.addMatmul(base, ops.linear(x, cast(lowRank.down)), up);
      }),

    rmsNorm: (x, weight, epsilon) => scope(() => ops.rmsNorm(x, weight.shape, cast(weight), epsilon)),

    swiglu: (gateUp) =>
      scope(() => {
        const half = at(gateUp.shape, 1) / 2;
        const [gate, up] = ops.split(gateUp, [half, half], 1) as [Tensor, Tensor];
        return ops.mul(ops.silu(gate), up);
      }),

    planRotation: (cos, sin, heads, width) => planRotation(cos, sin, heads, width, dtype),

    planAttention: (segments, headSize, window) =>
      planPlainAttention(segments, { headSize, window, device }, flash),

    planDeltaRule: (links, sizes) => planPlainDeltaRule(links, sizes, device),

    convolve: (rows, weight, sources) =>
      scope(() => ops.sum(ops.mul(ops.embedding(rows, sources), cast(weight)), [1], false)),

    tokenStats,
    tokenStatsBackward,
    draw,
  };
}
