// The softmax over the vocabulary from LibTorch's own operators: a token's statistics, their gradient, and draws.
// Logits are large, so the gradient is made in place, and at most three fp32 copies exist at once.
import { at, range } from "../base/arrays.js";
import type { Draw } from "./backend.js";
import * as ops from "./ops.js";
import { scope, type Tensor } from "./tensor.js";
import { floats } from "./transfer.js";

function column(x: Tensor, index: number): Tensor {
  return ops.narrow(x, 1, index, 1);
}

/** In fp32 and finite, so that an impossible token adds nothing to the entropy. `scale` is one number or a column. */
export function logProbs(logits: Tensor, scale: Tensor): Tensor {
  return scope(() => ops.clamp(ops.logSoftmax(ops.mul(logits, scale), 1), -1e30));
}

function entropyOf(logp: Tensor): Tensor {
  return scope(() => ops.scale(ops.sum(ops.mul(ops.exp(logp), logp), [1], true), -1));
}

export function tokenStats(logits: Tensor, tokens: Tensor, scale: number): Tensor {
  return scope(() => {
    const logp = logProbs(logits, ops.filled([1], scale, logits.device));
    const entropy = entropyOf(logp);
    return ops.cat([ops.gather(logp, 1, ops.reshape(tokens, [-1, 1])), entropy, entropy], 1);
  });
}

export function tokenStatsBackward(
  logits: Tensor,
  tokens: Tensor,
  scale: number,
  stats: Tensor,
  gradients: Tensor,
): Tensor {
  return scope(() => {
    const logp = logProbs(logits, ops.filled([1], scale, logits.device));
    const scaled = ops.scale(gradients, -scale);
    const [ofLogp, ofEntropy] = [column(scaled, 0), column(scaled, 1)];
    const probabilities = ops.exp(logp);
    const slope = ops.addInto(ops.mulInto(ops.addInto(logp, column(stats, 1)), ofEntropy), ofLogp);
    const spread = ops.mulInto(slope, probabilities);
    probabilities.free();
    ops.scatterAddInto(spread, 1, ops.reshape(tokens, [-1, 1]), ops.scale(ofLogp, -1));
    return ops.to(spread, logits.dtype);
  });
}

/** How many of each row's running totals are at most `target`, which is the place of the first that passes it. */
function placeOf(cumulative: Tensor, target: Tensor): Tensor {
  const last = at(cumulative.shape, 1) - 1;
  return ops.clamp(ops.searchSorted(cumulative, ops.contiguous(target), false, true), 0, last);
}

function drawFromAll(logp: Tensor, uniform: Tensor): Tensor {
  const cumulative = ops.cumsum(ops.exp(logp), 1);
  return placeOf(cumulative, ops.mul(uniform, column(cumulative, at(logp.shape, 1) - 1)));
}

function drawFromLikeliest(
  logp: Tensor,
  uniform: Tensor,
  lastRank: Tensor,
  topP: Tensor,
  width: number,
): Tensor {
  const [ranked, ids] = ops.topK(logp, width);
  const cumulative = ops.cumsum(ops.exp(ranked), 1);
  const massAt = (place: Tensor): Tensor => ops.gather(cumulative, 1, place);
  const last = ops.to(lastRank, "int64");
  const lastKept = ops.minimum(placeOf(cumulative, ops.mul(topP, massAt(last))), last);
  const drawn = ops.minimum(placeOf(cumulative, ops.mul(uniform, massAt(lastKept))), lastKept);
  return ops.gather(ids, 1, drawn);
}

export function draw(logits: Tensor, draws: readonly Draw[]): Tensor {
  const vocabulary = at(logits.shape, 1);
  const isCut = ({ topK, topP = 1 }: Draw): boolean => Boolean(topK) || topP < 1;
  const widthOf = (one: Draw): number => (isCut(one) ? Math.min(one.topK || vocabulary, vocabulary) : 1);
  const values = draws.flatMap((one) => [
    one.scale,
    // Anything nearer to 1 would round to it in fp32, and draw the last id.
    Math.min(one.uniform, 1 - 2 ** -24),
    widthOf(one) - 1,
    one.topP ?? 1,
    Number(isCut(one)),
    Number(one.uniform < 0),
  ]);
  return scope(() => {
    const settings = floats(values, [draws.length, 6], logits.device);
    const [scale, uniform, lastRank, topP, cut, greedy] = ops.split(settings, range(6).fill(1), 1) as Six;
    const logp = logProbs(logits, scale);
    const choose = (marked: Tensor, own: Tensor, others: Tensor): Tensor =>
      ops.where(ops.to(marked, "bool"), own, others);
    let tokens = scope(() => drawFromAll(logp, uniform));
    if (draws.some(isCut)) {
      const width = Math.max(...draws.map(widthOf));
      tokens = scope(() => choose(cut, drawFromLikeliest(logp, uniform, lastRank, topP, width), tokens));
    }
    if (draws.some((one) => one.uniform < 0)) tokens = choose(greedy, ops.argmax(logp, 1, true), tokens);
    return ops.cat([ops.to(tokens, "f32"), ops.gather(logp, 1, tokens), entropyOf(logp)], 1);
  });
}

type Six = [Tensor, Tensor, Tensor, Tensor, Tensor, Tensor];
