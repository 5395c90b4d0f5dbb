// Penalties and grammars, applied on the host to the rows that ask. They change which token is drawn, and never
// the log-prob that is reported for it, which stays the model's own.
import { at } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import type { Draw } from "../tensor/backend.js";
import type { TokenFilter } from "../text/grammar.js";
import { drawFromLikeliest, logSoftmax } from "./truncation.js";
import type { Penalties, SampleRequest } from "./types.js";

/** A token counts as forced if the grammar left less than this much of the model's probability. */
const freeMass = 0.99;

interface SoFar {
  promptIds: readonly number[];
  ids: readonly number[];
  filter?: TokenFilter;
}

function penalise(logits: Float32Array, penalties: Penalties, { promptIds, ids }: SoFar): void {
  const { presence = 0, frequency = 0, repetition = 1, logitBias = {} } = penalties;
  for (const [id, bias] of Object.entries(logitBias)) logits[Number(id)] = at(logits, Number(id)) + bias;
  for (const id of new Set([...promptIds, ...ids])) {
    const logit = at(logits, id);
    logits[id] = logit > 0 ? logit / repetition : logit * repetition;
  }
  for (const id of new Set(ids)) logits[id] = at(logits, id) - presence;
  for (const id of ids) logits[id] = at(logits, id) - frequency;
}

/** By inverse CDF, or the likeliest if `uniform` is negative. */
function drawFrom(logits: Float32Array, { scale, uniform }: Draw): number {
  if (uniform < 0) return logits.indexOf(logits.reduce((a, b) => Math.max(a, b)));
  let left = uniform;
  const id = logSoftmax(logits, scale).findIndex((logp) => {
    left -= Math.exp(logp);
    return left < 0;
  });
  return id >= 0 ? id : logits.findLastIndex(Number.isFinite);
}

export function drawSteered(
  logits: Float32Array,
  draw: Draw,
  request: SampleRequest,
  soFar: SoFar,
): { id: number; logp: number; forced: boolean } {
  const steered = logits.slice();
  if (request.penalties) penalise(steered, request.penalties, soFar);
  soFar.filter?.mask(steered);
  if (!steered.some(Number.isFinite)) throw new RunError("no token of this model can continue the grammar");
  const { topK, topP = 1 } = draw;
  const id = (topK || topP < 1 ? drawFromLikeliest : drawFrom)(steered, draw);
  soFar.filter?.accept(id);
  const logp = logSoftmax(logits, draw.scale);
  const allowed = logp.reduce(
    (mass, value, token) => (steered[token] === -Infinity ? mass : mass + Math.exp(value)),
    0,
  );
  return { id, logp: at(logp, id), forced: allowed < freeMass };
}
