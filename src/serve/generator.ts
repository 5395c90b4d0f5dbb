// From a checked request to completions. The engine batches whatever overlaps; this bounds how much may wait.

import { randomInt } from "node:crypto";
import { at, range, sum } from "../base/arrays.js";
import { readArchitecture } from "../model/families/index.js";
import type { Policy } from "../rollout/local-model.js";
import type { Penalties } from "../sampler/types.js";
import type { Grammar } from "../text/grammar.js";
import { type Usage, usageOf } from "../text/openai-wire.js";
import type { TextFormat } from "../text/prompt.js";
import { stopStrings } from "../text/stop.js";
import type { Scorer } from "../verify/scorer.js";
import { Choice, type Ending, type Piece } from "./choice.js";
import type { ServeSettings } from "./config.js";
import { ApiError } from "./errors.js";
import type { Lease, Models } from "./models.js";
import { contextError, type Prompts } from "./prompts.js";
import type { SamplingRequest } from "./requests.js";
import { rank } from "./select.js";

export interface Order extends Prompts {
  request: SamplingRequest;
  /** How many of the likeliest tokens to report at each position. */
  alternatives?: number;
  eosIds?: readonly number[];
  grammar?: Grammar;
}

export interface Outcome {
  /** By prompt, then by choice. */
  choices: Piece[];
  usage: Usage;
}

/** `index` is the choice's place in `Outcome.choices`. */
export type OnPiece = (index: number, piece: Piece) => void;

export interface Generation {
  model: string;
  /** Must be called: it is what gives the place in the queue back. */
  run(signal: AbortSignal, onPiece?: OnPiece): Promise<Outcome>;
}

/** Below this, dividing by the temperature overflows, and sampling is greedy anyway. */
const leastTemperature = 1e-5;

/** The model's own stop strings, and the request's. */
export function stopsOf({ stop, request }: Order): string[] {
  return [...stop, ...stopStrings(request.stop).filter(Boolean)];
}

/** Undefined if none is in force, which lets the sampler take its faster path. */
function penaltiesOf(request: SamplingRequest): Penalties | undefined {
  const { presence_penalty: presence = 0, frequency_penalty: frequency = 0 } = request;
  const { repetition_penalty: repetition = 1, logit_bias: logitBias = {} } = request;
  const isNeutral =
    presence === 0 && frequency === 0 && repetition === 1 && Object.keys(logitBias).length === 0;
  return isNeutral ? undefined : { presence, frequency, repetition, logitBias };
}

export class Generator {
  readonly #models: Models;
  readonly #textFormat: TextFormat;
  readonly #rewards: Scorer | undefined;
  readonly #settings: ServeSettings;
  readonly #vocabulary: number;
  #queued = 0;

  constructor(parts: {
    policy: Policy;
    models: Models;
    rewards: Scorer | undefined;
    settings: ServeSettings;
  }) {
    this.#models = parts.models;
    this.#textFormat = parts.policy.textFormat;
    this.#rewards = parts.rewards;
    this.#settings = parts.settings;
    this.#vocabulary = readArchitecture(parts.policy.model.files.folder).vocabulary;
  }

  /** Refuses unless there is room now for that many prompts. Returns the completions that each one takes. */
  checkRoom({ n, best_of }: SamplingRequest, prompts: number): number {
    const { maxQueue, bestOf } = this.#settings;
    const count = best_of ?? Math.max(n, bestOf);
    if (count < n) throw new ApiError(400, "best_of must be at least n", { param: "best_of" });
    if (count * prompts > maxQueue) {
      throw new ApiError(
        400,
        `this request takes ${count * prompts} completions, and the queue holds ${maxQueue}. Split it.`,
      );
    }
    if (this.#queued + count * prompts <= maxQueue) return count;
    throw new ApiError(429, `the queue of ${maxQueue} completions is full. Try again shortly.`, {
      code: "queue_full",
    });
  }

  /** Everything that can be refused is refused here, before a reply has begun. */
  admit(order: Order): Generation {
    const count = this.checkRoom(order.request, order.prompts.length);
    const ending = this.#endingOf(order);
    this.#checkIds(Object.keys(order.request.logit_bias ?? {}).map(Number), "logit_bias");
    const lease = this.#models.lease(order.request.model);
    const places = count * order.prompts.length;
    this.#queued += places;
    return {
      model: lease.name,
      run: (signal, onPiece) =>
        this.#generate({ order, lease, count, ending, signal, onPiece }).finally(() => {
          this.#queued -= places;
          return lease.release();
        }),
    };
  }

  #checkIds(ids: readonly number[], param: string): void {
    const stray = ids.find((id) => id >= this.#vocabulary);
    if (stray === undefined) return;
    throw new ApiError(400, `token id ${stray} is outside the vocabulary of ${this.#vocabulary}`, { param });
  }

  #endingOf(order: Order): Ending {
    const { prompts, request, eosIds = this.#textFormat.tokenizer.eosIds } = order;
    const { maxPositions } = this.#textFormat;
    for (const { ids } of prompts) {
      this.#checkIds(ids, "prompt");
      if (ids.length + (request.max_tokens ?? 1) <= maxPositions) continue;
      throw contextError(
        `this model's maximum context length is ${maxPositions} tokens, and the prompt takes ${ids.length}` +
          (ids.length < maxPositions
            ? `. Lower max_tokens to ${maxPositions - ids.length}.`
            : ". Shorten it."),
      );
    }
    return { eosIds, stop: stopsOf(order), maxTokens: request.max_tokens ?? this.#settings.maxTokens };
  }

  async #generate(job: {
    order: Order;
    lease: Lease;
    count: number;
    ending: Ending;
    signal: AbortSignal;
    onPiece?: OnPiece;
  }): Promise<Outcome> {
    const { order, lease, count, ending, signal, onPiece } = job;
    const { prompts, request, alternatives } = order;
    const {
      n,
      top_k = 0,
      top_p = 1,
      temperature = this.#settings.temperature,
      select = this.#settings.select,
    } = request;
    const { tokenizer, maxPositions } = this.#textFormat;
    const groups = prompts.map(({ ids, opened }) => {
      const maxTokens = Math.min(ending.maxTokens, maxPositions - ids.length);
      return range(count).map(() => new Choice(tokenizer, { ...ending, maxTokens }, opened));
    });
    // As in vLLM, choice i draws from seed + i. The remainder keeps that sum exact.
    const seedsOf = (first: number): number[] => range(count).map((index) => (first % 2 ** 53) + index);
    const selecting = count > n;
    await lease.model.sample(
      {
        ...ending,
        prompts: prompts.map(({ ids }) => ({ ids, seeds: seedsOf(request.seed ?? randomInt(2 ** 47)) })),
        temperature: temperature < leastTemperature ? 0 : temperature,
        topK: top_p === 0 ? 1 : top_k > 0 ? top_k : undefined,
        topP: top_p > 0 && top_p < 1 ? top_p : undefined,
        alternatives: alternatives || undefined,
        penalties: penaltiesOf(request),
        grammar: order.grammar,
        keepsOpening: true,
      },
      {
        signal,
        onTokens: (tokens) => {
          for (const token of tokens) {
            const piece = at(at(groups, token.prompt), token.sample).push(token);
            if (!selecting) onPiece?.(token.prompt * n + token.sample, piece);
          }
        },
      },
    );
    const sampled = groups.map((group) => group.map(({ whole }) => whole));
    const ranked = sampled.map(async (pieces, index) => {
      if (!selecting) return pieces;
      return (
        await rank(select, { rewards: this.#rewards, row: at(prompts, index).row, pieces, signal })
      ).slice(0, n);
    });
    const choices = (await Promise.all(ranked)).flat();
    if (selecting) for (const [index, piece] of choices.entries()) onPiece?.(index, piece);
    const promptTokens = sum(prompts.map(({ ids }) => ids.length));
    const completionTokens = sum(sampled.flat().map(({ tokens }) => tokens.length));
    return { choices, usage: usageOf(promptTokens, completionTokens) };
  }
}
