// What a user writes for the keys `tools`, `environment` and `agent`.
import type { TranscriptMessage } from "../data/transcript.js";
import type { Row } from "../data/types.js";

type Awaitable<Value> = Value | Promise<Value>;

export interface ToolContext {
  row: Row;
  /** Aborts when the call has timed out or its episode has ended. */
  signal: AbortSignal;
}

export interface Tool {
  description?: string | undefined;
  /** A JSON Schema, a Standard Schema such as zod's, or the AI SDK's `jsonSchema(...)`. */
  inputSchema?: unknown;
  /** What it returns or throws is shown to the model. */
  execute?(args: Record<string, unknown>, context: ToolContext): unknown;
}

/** The AI SDK types the second argument of `execute` as its own options, which a tool is given as well. */
type SdkTool = Omit<Tool, "execute"> & {
  inputSchema: object;
  toModelOutput?: unknown;
  type?: string;
  execute?: unknown;
};

export type ToolSet = Record<string, Tool | SdkTool>;

export interface EnvironmentInput {
  row: Row;
  /** The same for all of a group's episodes. */
  seed: number;
  /** Aborts when the episode has ended. */
  signal: AbortSignal;
}

export interface StepOutcome {
  /** What the model is shown next. */
  messages?: readonly TranscriptMessage[];
  reward?: number | null;
  done?: boolean;
}

/** One episode's environment. */
export interface Session {
  /** In place of the row's prompt. */
  messages?: readonly TranscriptMessage[];
  tools?: ToolSet;
  /** Gets each reply that calls no tool. Without it, the first such reply ends the episode. */
  step?(reply: TranscriptMessage): Awaitable<StepOutcome | undefined>;
  /** Plain data for the rewards, asked for however the episode ended, unless by a fault. */
  result?(): unknown;
  close?(): unknown;
}

export type Environment = (input: EnvironmentInput) => Awaitable<Session>;

export interface AgentInput extends EnvironmentInput {
  /** The row's prompt, after the system message and the examples. */
  messages: { role: "system" | "user" | "assistant"; content: string }[];
  /** An OpenAI-compatible endpoint on loopback, which records this episode's calls. */
  baseURL: string;
  /** Names the episode. */
  apiKey: string;
  model: string;
}

/** What it returns reaches the rewards as `result`. */
export type Agent = (input: AgentInput) => unknown;
