// An episode has two sides. A driver makes its calls: the user's agent, or our loop over tools or an environment.
// A responder answers them: a sampler of token ids, or a server.

import type { Transcript, TranscriptMessage } from "../../data/transcript.js";
import type { ConversationRequest } from "../../text/openai-wire.js";
import type { Call, Sampling } from "../types.js";

export interface ChatRequest extends Transcript {
  /** A lower cap than the run's. */
  maxTokens?: number | undefined;
  stop?: readonly string[] | undefined;
  /** An agent's request as it came, for its `tool_choice` and `response_format`. */
  wire?: ConversationRequest;
}

export interface Reply {
  message: TranscriptMessage;
  /** All that the model wrote, with its reasoning and its calls' markup. */
  text: string;
  /** What is wrong with each call that could not be read. */
  malformed: string[];
  truncated: boolean;
  promptTokens?: number | undefined;
  tokens?: number | undefined;
  /** Absent where a server gave only text. */
  call?: Call;
  /** The model that a server says wrote it. */
  author?: string | undefined;
}

export interface Exchange {
  request: ChatRequest;
  reply: Reply;
}

export interface Question {
  /** Unique among all the episodes of this process. */
  episode: string;
  request: ChatRequest;
  /** The episode's calls so far. */
  earlier: readonly Exchange[];
  /** Decides the reply's draws and the ids of its tool calls. */
  seed: number;
}

/** A request gets no reply if its context is full, or if it can't be made into a prompt. */
export type Answer = Reply | { refused: string; full: boolean };

export interface Responder {
  /** Whether an answer depends on which others it is computed with, so that episodes must take turns in rounds. */
  batches: boolean;
  answer(questions: readonly Question[], sampling: Sampling): Promise<Answer[]>;
  /** Frees what it keeps for episodes that have ended. */
  release?(episodes: readonly string[]): Promise<void>;
}

/** A failure of the surroundings, such as a dead server. Its episode is left out of the loss and the baseline. */
export class Fault extends Error {}
