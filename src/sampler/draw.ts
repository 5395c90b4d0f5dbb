// From a step's logits to each running completion's next token. Reading the result is the step's one wait on the
// device, unless a row has penalties or a grammar, which need its logits on the host.
import { at } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import { uniformAt } from "../base/random.js";
import type { Backend, Draw } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { logProbs } from "../tensor/plain-tokens.js";
import type { Tensor } from "../tensor/tensor.js";
import { floats, indices, toFloats } from "../tensor/transfer.js";
import type { TokenFilter } from "../text/grammar.js";
import { drawSteered } from "./steering.js";
import type { Sample, SampleRequest } from "./types.js";

export interface Drawing {
  request: SampleRequest;
  /** Which of the request's prompts it continues. */
  prompt: number;
  seed: number;
  sample: Sample;
  filter?: TokenFilter;
}

function drawFor({ request: { temperature, topK, topP }, seed, sample }: Drawing): Draw {
  if (temperature === 0) return { scale: 1, uniform: -1 };
  return { scale: 1 / temperature, uniform: uniformAt(seed, sample.ids.length), topK, topP };
}

/** [rows, 2 × count]: the ids of each row's likeliest tokens, then their log-probs. */
function likeliest(logits: Tensor, draws: readonly Draw[], count: number): Tensor {
  const scales = draws.map(({ scale }) => scale);
  const [logp, ids] = ops.topK(logProbs(logits, floats(scales, [draws.length, 1], logits.device)), count);
  return ops.cat([ops.to(ids, "f32"), logp], 1);
}

/** Adds a token to each row's sample. If it throws for want of memory, no sample has changed. */
export function drawNextTokens(backend: Backend, logits: Tensor, rows: readonly Drawing[]): void {
  const vocabulary = at(logits.shape, 1);
  const draws = rows.map(drawFor);
  const listed = Math.min(vocabulary, Math.max(...rows.map(({ request }) => request.alternatives ?? 0)));
  const drawn = backend.draw(logits, draws);
  const results = toFloats(listed > 0 ? ops.cat([drawn, likeliest(logits, draws, listed)], 1) : drawn);
  if (!results.every(Number.isFinite))
    throw new RunError("the model's outputs are not finite. If it was being trained, lower learningRate.");
  const steered = rows.flatMap(({ request, filter }, index) => (request.penalties || filter ? index : []));
  const steeredLogits = steered.length > 0 && toFloats(ops.rowsOf(logits, indices(steered, backend.device)));

  rows.forEach(({ request, prompt, sample, filter }, index) => {
    const result = (column: number): number => at(results, index * (3 + 2 * listed) + column);
    let token = { id: result(0), logp: result(1), forced: false };
    const place = steered.indexOf(index);
    if (steeredLogits && place >= 0) {
      const own = steeredLogits.subarray(place * vocabulary, (place + 1) * vocabulary);
      const soFar = { promptIds: at(request.prompts, prompt).ids, ids: sample.ids, filter };
      token = drawSteered(own, at(draws, index), request, soFar);
    }
    sample.ids.push(token.id);
    sample.logp.push(token.logp);
    sample.entropy.push(result(2));
    if (filter) {
      sample.forced ??= [];
      sample.forced.push(token.forced);
    }
    if (request.alternatives) {
      sample.alternatives ??= [];
      sample.alternatives.push(
        Array.from({ length: Math.min(listed, request.alternatives) }, (_, rank) => ({
          id: result(3 + rank),
          logp: result(3 + listed + rank),
        })),
      );
    }
  });
}
