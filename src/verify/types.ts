import type { CallIds, EpisodeEnd } from "../data/episode.js";
import type { TranscriptMessage } from "../data/transcript.js";
import type { Prompt, Row } from "../data/types.js";

/** `R` is the type of your rows. */
export interface RewardInput<R = Row> {
  prompt: Prompt;
  /** All that the model wrote, with the `<think>` tag in front if the chat template opened it. In an episode, its last reply. */
  completion: string;
  /** The completion without its reasoning. Empty if the reasoning never ended. */
  response: string;
  row: R;
  /** Empty if nothing was sampled, as in `rlvr grade`. In an episode, the ids of all its replies in order. */
  tokenIds: readonly number[];
  /** The token cap cut the completion short. */
  truncated: boolean;
  /** The training step, from 1; 0 outside training. */
  step: number;
  /** Aborts when the call has timed out or the run is stopping. */
  signal: AbortSignal;
  /** Under `tools`, `environment` or `agent`: the conversation, in OpenAI's shape. */
  messages?: TranscriptMessage[];
  /** What the agent returned, or the session's `result()`. */
  result?: unknown;
  end?: EpisodeEnd;
  /** The exact ids of each call to the model. Absent where a server gave only text. */
  calls?: CallIds[];
  /** What the environment gave for each reply, or 0. */
  turnRewards?: number[];
}

/** The score of one reasoning step, which is `completion.slice(start, end)`. */
export interface StepScore {
  start: number;
  end: number;
  score: number;
}

export interface Verdict {
  /** Null only for a fault that does not depend on the completion: bad gold, broken sandbox, dead judge. */
  score: number | null;
  reason?: string;
  /** The answer that was read from the completion. */
  answer?: string;
  steps?: StepScore[];
  /** Set by the term `environment`: the score of each of an episode's replies. */
  turns?: number[];
  metrics?: Record<string, number>;
  /** Set by the scorer when routing sends this row to no reward. The score is then 0 and adds nothing. */
  skipped?: true;
}

export type RewardResult = number | boolean | Verdict;
export type RewardFunction<R = Row> = (input: RewardInput<R>) => RewardResult | Promise<RewardResult>;
/** Scores one prompt's completions together, and returns one result for each, in order. */
export type GroupRewardFunction<R = Row> = (
  inputs: RewardInput<R>[],
) => RewardResult[] | Promise<RewardResult[]>;
