// An episode goes through the model as one sequence for each call, and the objective sees it as one run of tokens.
// Only what the model sampled is read, so no loss needs a mask. Calls that extend each other are packed as one.

import { at, sum } from "../base/arrays.js";
import type { Sequence } from "../model/packing.js";
import type { PerToken } from "../model/pass.js";
import type { Call } from "../rollout/types.js";

interface Calls {
  sequences: readonly Sequence[];
}

const fields = ["logp", "entropy", "value"] as const;

/** Of one value for each of a call's tokens, those of the tokens that are trained. */
export function unforced<Value>({ sample }: Call, values: readonly Value[]): Value[] {
  return values.filter((_, token) => !sample.forced?.[token]);
}

/** One sequence for each stretch of a call that no grammar forced. */
export function sequencesOf({ promptIds, sample: { ids, forced = [] } }: Call): Sequence[] {
  const sequences: { prompt: number[]; completion: number[] }[] = [];
  for (const [token, id] of ids.entries()) {
    if (forced[token]) continue;
    if (token === 0 || forced[token - 1])
      sequences.push({ prompt: [...promptIds, ...ids.slice(0, token)], completion: [] });
    at(sequences, -1).completion.push(id);
  }
  return sequences;
}

/** Runs `pass` on all the episodes' sequences, and joins each episode's outputs. */
export async function byEpisode(
  episodes: readonly Calls[],
  pass: (sequences: Sequence[]) => Promise<PerToken[]>,
): Promise<PerToken[]> {
  const outputs = await pass(episodes.flatMap(({ sequences }) => sequences));
  return episodes.map(({ sequences }) => {
    const own = outputs.splice(0, sequences.length);
    const given = fields.filter((field) => own.every((output) => output[field]));
    return Object.fromEntries(
      given.map((field) => [field, Float64Array.from(own.flatMap((output) => [...(output[field] ?? [])]))]),
    );
  });
}

/** Cuts each episode's coefficients into those of its sequences. */
export function bySequence(episodes: readonly Calls[], coefficients: readonly PerToken[]): PerToken[] {
  return episodes.flatMap(({ sequences }, episode) => {
    const lengths = sequences.map(({ completion }) => completion.length);
    return lengths.map((length, index) => {
      const start = sum(lengths.slice(0, index));
      const own = at(coefficients, episode);
      return Object.fromEntries(fields.map((field) => [field, own[field]?.slice(start, start + length)]));
    });
  });
}
