// Sampling from a vLLM server, under one version of an adapter. No reply is trusted.

import { z } from "zod";
import { at } from "../base/arrays.js";
import type { Endpoint } from "../base/endpoint.js";
import { InputError, RunError } from "../base/errors.js";
import { HttpError } from "../base/http.js";
import { allowManyListeners } from "../base/signals.js";
import type { Sample, SampleEvents, SampleRequest, SampleSource } from "../sampler/types.js";
import { plainSampling } from "./plain-sampling.js";

const maxStops = 4;

const ids = z.array(z.int().nonnegative());
const replySchema = z.object({
  choices: z.array(
    z.object({
      index: z.int(),
      token_ids: ids.min(1),
      prompt_token_ids: ids.nullish(),
      finish_reason: z.enum(["stop", "length"]),
      logprobs: z.object({ token_logprobs: z.array(z.number().max(1e-3)) }),
    }),
  ),
});

export interface ServedAdapter {
  /** Never used twice: a server may keep a prefix cache by name. */
  name: string;
  /** The adapter's folder, as the server sees it. */
  path: string;
  vocabulary: number;
  maxPositions: number;
}

function refuseReply(fault: string): never {
  throw new RunError(
    `the sampling server's reply can't be trained on: ${fault}. It must be a vLLM that has return_token_ids, serving this model.`,
  );
}

export class VllmSource implements SampleSource {
  readonly #endpoint: Endpoint;
  readonly #adapter: ServedAdapter;
  readonly #closing: AbortSignal;
  #loading?: Promise<void>;

  /** `closing` ends every request that is still in flight. */
  constructor(endpoint: Endpoint, adapter: ServedAdapter, closing: AbortSignal) {
    this.#closing = closing;
    this.#endpoint = endpoint;
    this.#adapter = adapter;
  }

  async sample(request: SampleRequest, { onGroup, signal }: SampleEvents = {}): Promise<Sample[][]> {
    const either = AbortSignal.any([this.#closing, ...(signal ? [signal] : [])]);
    allowManyListeners(either);
    return Promise.all(
      request.prompts.map(async (prompt, index) => {
        const samples = await this.#sampleGroup(prompt, request, either);
        onGroup?.(index, samples);
        return samples;
      }),
    );
  }

  /** A server that is down, or has already forgotten the adapter, is no fault here. */
  async unload(): Promise<void> {
    const body = { lora_name: this.#adapter.name };
    await this.#endpoint
      .request("unload_lora_adapter", { body, signal: AbortSignal.timeout(5000) })
      .catch(() => {});
  }

  async #load(signal: AbortSignal | undefined): Promise<void> {
    const { name, path } = this.#adapter;
    try {
      await this.#endpoint.request("load_lora_adapter", {
        body: { lora_name: name, lora_path: path },
        signal,
        // vLLM answers 500 to an adapter that it can't take, as with too high a rank. Waiting would not help.
        finalStatus: 500,
      });
    } catch (error) {
      if (!(error instanceof HttpError) || error.status === undefined) throw error;
      // A try whose reply was lost may have loaded it.
      if (/already/i.test(error.message)) return;
      throw new RunError(
        `${error.message}. Start vLLM with --enable-lora, a large enough --max-lora-rank and ` +
          `VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, on a machine that can read ${path}.`,
      );
    }
  }

  /** A restarted server has lost the adapter and answers 404, so it is loaded again. */
  async #complete(body: object, signal: AbortSignal | undefined, reloads = 3): Promise<unknown> {
    this.#loading ??= this.#load(signal);
    const loading = this.#loading;
    await loading;
    try {
      return await this.#endpoint.request("completions", { body, signal });
    } catch (error) {
      if (!(error instanceof HttpError) || error.status !== 404 || reloads === 0) throw error;
      if (this.#loading === loading) this.#loading = undefined;
      return this.#complete(body, signal, reloads - 1);
    }
  }

  async #sampleGroup(
    prompt: SampleRequest["prompts"][number],
    { maxTokens, temperature, eosIds, stop = [], grammar }: SampleRequest,
    signal: AbortSignal | undefined,
  ): Promise<Sample[]> {
    const { name, vocabulary, maxPositions } = this.#adapter;
    if (grammar) {
      throw new InputError(
        "samplerServer: vLLM does not say which tokens a grammar forced, so an agent can't use tool_choice or response_format with it. Sample locally.",
      );
    }
    if (stop.length > maxStops) {
      throw new InputError(
        `stop: vLLM takes at most ${maxStops} stop strings, and there are ${stop.length}. Keep fewer, or sample locally.`,
      );
    }
    const limit = Math.min(maxTokens, prompt.maxTokens ?? maxTokens, maxPositions - prompt.ids.length);
    const sampling = {
      n: prompt.seeds.length,
      // One request gives the whole group, and the server derives each completion's draws from this seed.
      seed: at(prompt.seeds, 0) % 2 ** 31,
      max_tokens: limit,
      temperature,
    };

    const wanted = { stop, stop_token_ids: eosIds, logprobs: 0, return_token_ids: true };
    const reply = replySchema.safeParse(
      await this.#complete(
        { model: name, prompt: prompt.ids, ...sampling, ...plainSampling("vllm"), ...wanted },
        signal,
      ),
    );
    if (!reply.success)
      refuseReply(`${at(reply.error.issues, 0).path.join(".")}: ${at(reply.error.issues, 0).message}`);
    const choices = reply.data.choices.toSorted((a, b) => a.index - b.index);
    if (choices.length !== sampling.n)
      refuseReply(`it has ${choices.length} completions instead of ${sampling.n}`);
    return choices.map(({ token_ids: tokens, prompt_token_ids: echoed, finish_reason: reason, logprobs }) => {
      const logp = logprobs.token_logprobs;
      const end = tokens.findIndex((id) => eosIds.includes(id));
      if (echoed && String(echoed) !== String(prompt.ids)) refuseReply("it changed the prompt's ids");
      if (logp.length !== tokens.length)
        refuseReply(`it has ${logp.length} log-probs for ${tokens.length} tokens`);
      if (tokens.length > limit)
        refuseReply(`a completion has ${tokens.length} tokens, over the cap of ${limit}`);
      if (tokens.some((id) => id >= vocabulary)) refuseReply("a token id is outside the vocabulary");
      if (end >= 0 && end < tokens.length - 1) refuseReply("a completion goes on after its EOS token");
      if (reason === "stop" && end < 0 && stop.length === 0)
        refuseReply("a finished completion lacks its EOS token");
      return {
        ids: tokens,
        logp,
        entropy: logp.map((value) => -value),
        truncated: reason === "length" && end < 0,
      };
    });
  }
}
