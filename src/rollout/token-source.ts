// Completions from a sampler of token ids: the engine, its 8-bit copy, or a vLLM server. Rows become ids here, and
// sampled ids become text.

import { at } from "../base/arrays.js";
import type { Sample, SampleSource } from "../sampler/types.js";
import type { TextFormat } from "../text/prompt.js";
import type { Episodes } from "./episodes/episodes.js";
import { TokenResponder } from "./episodes/token-responder.js";
import type { GroupRequest, Source } from "./types.js";

function startIds({ prompter, tokenizer }: TextFormat, { row, start }: GroupRequest): number[] {
  if (!start) return [];
  if (!start.ids) return prompter.completionIds(row, start.text).slice(0, -1);
  return [...start.ids, ...(start.text ? tokenizer.encode(start.text) : [])];
}

/** With `episodes`, each attempt is one of those, and otherwise a single call. */
export function tokenSource(
  sampler: SampleSource,
  textFormat: TextFormat,
  { int8 = false, episodes }: { int8?: boolean; episodes?: Episodes | undefined } = {},
): Source {
  if (episodes)
    return episodes.against(new TokenResponder(sampler, textFormat, { ...episodes.limits, int8 }));
  const { prompter, tokenizer, stop, maxPositions } = textFormat;
  return {
    async generate(requests, { maxTokens, temperature, signal, onCompletion }) {
      const jobs = requests.flatMap((request, place) => {
        const prompt = prompter.prompt(request.row);
        const start = startIds(textFormat, request);
        const promptIds = [...prompt.ids, ...start];
        // A stop string in text that we put there, such as a new line, must not end the completion.
        const given = request.start?.text ? tokenizer.decode(start).length : 0;
        const finish = (sample: Sample, seed: number): void => {
          const ids = [...start, ...sample.ids];
          onCompletion(place, seed, {
            text: prompter.finish(ids, prompt, given),
            ids,
            tokens: sample.ids.length,
            truncated: sample.truncated,
            calls: [{ promptIds, sample, openedLength: prompt.opened.length }],
          });
        };
        if (promptIds.length < maxPositions) return [{ ids: promptIds, seeds: request.seeds, finish }];
        for (const seed of request.seeds.keys())
          finish({ ids: [], logp: [], entropy: [], truncated: true }, seed);
        return [];
      });
      const prompts = jobs.map(({ ids, seeds }) => ({ ids, seeds }));
      await sampler.sample(
        { prompts, maxTokens, temperature, eosIds: tokenizer.eosIds, stop, int8 },
        { signal, onGroup: (job, samples) => samples.forEach(at(jobs, job).finish) },
      );
    },
  };
}
