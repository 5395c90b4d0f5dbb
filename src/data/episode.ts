// What happened in an episode of several calls, as plain data that can be stored and shown.
import type { ToolDefinition, TranscriptMessage } from "./transcript.js";
import type { Message } from "./types.js";

export const episodeEnds = ["done", "max-turns", "max-tokens", "timeout", "agent-error", "fault"] as const;

/** `agent-error`: the agent threw over what the model said. `fault`: the surroundings failed, so it is not judged. */
export type EpisodeEnd = (typeof episodeEnds)[number];

/** The exact ids of one call. */
export interface CallIds {
  promptIds: number[];
  tokenIds: number[];
}

export interface EpisodeLog {
  /** The conversation as the last call saw it, and all that followed. */
  messages: TranscriptMessage[];
  tools?: ToolDefinition[];
  /** What the agent returned, or the session's `result()`. */
  result?: unknown;
  end: EpisodeEnd;
  /** Why it ended, unless it is `done`. */
  reason?: string;
  /** One for each call to the model, in order. */
  turns: Turn[];
  /** Tool calls that the model made or tried to make. */
  toolCalls: number;
  /** Of those, the ones that were malformed, named no tool, or are known to have failed. */
  failedCalls: number;
}

export interface Turn {
  /** How many tokens were sampled. Absent if a server does not say. */
  tokens?: number;
  /** The reply's place in `messages`. Absent if the agent left it out, as it does with a sub-agent's. */
  message?: number;
  /** What the environment's `step` gave for the reply. */
  reward?: number;
  /** Its prompt did not extend an earlier call's prompt and reply. Never set on the first call. */
  fork?: true;
  /** A limit cut the reply short. */
  cut?: true;
  /** In a run's rollouts: how many of its tokens were in the loss, and their mean advantage. */
  trained?: number;
  advantage?: number;
}

/** What the model was shown before its first reply, to stand for the prompt of a row that has none. */
export function openingIn(log: EpisodeLog | undefined): Message[] | undefined {
  const first = log?.turns.find(({ message }) => message !== undefined)?.message;
  return log?.messages.slice(0, first).map(({ role, content }) => ({ role, content }));
}
