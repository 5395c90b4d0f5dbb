import type { Grammar } from "../text/grammar.js";

export interface SamplePrompt {
  ids: readonly number[];
  /** One completion for each. Its draws depend on its seed alone, or from vLLM on its group's first. */
  seeds: readonly number[];
  /** A lower cap than the request's. */
  maxTokens?: number;
  /**
   * A name for each completion, under which the prompt and that completion stay cached until released. A later
   * prompt that names the session, and begins with both, runs only its new tokens. Any other starts afresh.
   */
  sessions?: readonly string[];
}

export interface Penalties {
  /** Subtracted from the logit of each token that the completion already holds. */
  presence?: number;
  /** The same, for each time that it holds it. */
  frequency?: number;
  /** Divides the positive logits, and multiplies the negative ones, of tokens in the prompt or the completion. */
  repetition?: number;
  /** Added to logits, by token id. */
  logitBias?: Readonly<Record<number, number>>;
}

export interface SampleRequest {
  prompts: SamplePrompt[];
  maxTokens: number;
  /** 0 takes the likeliest token, and reports log-probs at temperature 1. */
  temperature: number;
  /** Any of these ends a completion, and is its last token. */
  eosIds: readonly number[];
  stop?: readonly string[];
  /** For a server: what this request's one prompt shares with the request before stays cached for later ones. */
  keepsOpening?: boolean;
  /** Draw from 8-bit weights. The log-probs are then that model's, not the trainer's. */
  int8?: boolean;
  /** Draw only among the likeliest: at most `topK` tokens, and of those the fewest that hold `topP` of the mass. */
  topK?: number;
  topP?: number;
  /** How many of the likeliest tokens to report at each position. */
  alternatives?: number;
  /** Like `grammar`, they change what is drawn. The log-probs and alternatives stay the model's own. */
  penalties?: Penalties;
  /** Every completion that ends fits it. */
  grammar?: Grammar;
}

export interface Alternative {
  id: number;
  logp: number;
}

export interface Sample {
  ids: number[];
  /** At the sampling temperature. */
  logp: number[];
  /** A server does not report it, so there it is −logp, which has the same mean. */
  entropy: number[];
  alternatives?: Alternative[][];
  /** Under a grammar: for each token, whether the grammar narrowed the model's choice. */
  forced?: boolean[];
  /** It reached `maxTokens`, or the model's last position, without ending. */
  truncated: boolean;
}

export interface SampleEvents {
  /** All of one prompt's completions have ended. */
  onGroup?: (prompt: number, samples: Sample[]) => void;
  /** After each decode step, with the token that each running completion got. */
  onTokens?: (tokens: DrawnToken[]) => void;
  signal?: AbortSignal;
}

export interface DrawnToken {
  prompt: number;
  sample: number;
  id: number;
  logp: number;
  alternatives?: Alternative[];
}

/** Token ids in; token ids and log-probs out, by prompt and then by seed. */
export interface SampleSource {
  sample(request: SampleRequest, events?: SampleEvents): Promise<Sample[][]>;
  /** Absent where the source keeps no sessions. */
  releaseSessions?(names: readonly string[]): Promise<void>;
}
