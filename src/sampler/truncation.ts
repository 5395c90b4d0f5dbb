// Top-k and top-p on the host, for the rows whose logits penalties or a grammar have changed. Backends do the rest.
import { at, sum } from "../base/arrays.js";
import type { Draw } from "../tensor/backend.js";
import type { Alternative } from "./types.js";

export function logSoftmax(logits: Float32Array, scale: number): Float64Array {
  const peak = scale * logits.reduce((a, b) => Math.max(a, b));
  const logSum = peak + Math.log(logits.reduce((mass, logit) => mass + Math.exp(scale * logit - peak), 0));
  return Float64Array.from(logits).map((logit) => scale * logit - logSum);
}

/** Tokens from the likeliest down, until `enough` says so. Most of a vocabulary never needs sorting. */
function leaders(logp: Float64Array, enough: (tokens: Alternative[]) => boolean): Alternative[] {
  const possible = logp.reduce((count, value) => count + Number(value > -Infinity), 0);
  for (let floor = -8; ; floor *= 2) {
    const tokens: Alternative[] = [];
    logp.forEach((value, id) => {
      if (value >= floor) tokens.push({ id, logp: value });
    });
    if (tokens.length === possible || enough(tokens)) return tokens.sort((a, b) => b.logp - a.logp);
  }
}

function massOf(tokens: Alternative[]): number {
  return sum(tokens.map(({ logp }) => Math.exp(logp)));
}

/** The leading tokens up to the one at which their mass passes `mass`. */
function upTo(tokens: Alternative[], mass: number): Alternative[] {
  let left = mass;
  const last = tokens.findIndex(({ logp }) => {
    left -= Math.exp(logp);
    return left < 0;
  });
  return last < 0 ? tokens : tokens.slice(0, last + 1);
}

export function drawFromLikeliest(logits: Float32Array, { scale, uniform, topK, topP = 1 }: Draw): number {
  const ranked = leaders(logSoftmax(logits, scale), (tokens) =>
    topK ? tokens.length >= topK : massOf(tokens) > topP,
  );
  const top = topK ? ranked.slice(0, topK) : ranked;
  const nucleus = upTo(top, topP * (topK ? massOf(top) : 1));
  return at(upTo(nucleus, uniform * massOf(nucleus)), -1).id;
}
