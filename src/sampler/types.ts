export interface SampleRequest {
  /** Each prompt gets one completion per seed. Its draws depend on its seed alone, or from vLLM on its group's first. */
  prompts: { ids: readonly number[]; seeds: readonly number[] }[];
  maxTokens: number;
  /** 0 takes the likeliest token, and reports log-probs at temperature 1. */
  temperature: number;
  /** Any of these ends a completion, and is its last token. */
  eosIds: readonly number[];
  stop?: readonly string[];
  /** Draw from 8-bit weights. The log-probs are then that model's, not the trainer's. */
  int8?: boolean;
  /** Draw only among the likeliest: at most `topK` tokens, and of those the fewest that hold `topP` of the mass. */
  topK?: number;
  topP?: number;
  /** How many of the likeliest tokens to report at each position. */
  alternatives?: number;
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
}
