// What a user writes for the keys `tools`, `environment` and `agent`. `R` is the type of their rows.
import type { TranscriptMessage } from "../data/transcript.js";
import type { Row } from "../data/types.js";

type Awaitable<Value> = Value | Promise<Value>;

export interface ToolContext<R = Row> {
  row: R;
  /** Aborts when the call has timed out or its episode has ended. */
  signal: AbortSignal;
}

export interface Tool<R = Row> {
  description?: string | undefined;
  /** A JSON Schema, a Standard Schema such as zod's, or the AI SDK's `jsonSchema(...)`. */
  inputSchema?: unknown;
  /** What it returns or throws is shown to the model. */
  execute?(args: Record<string, unknown>, context: ToolContext<R>): unknown;
}

/** The AI SDK types the second argument of `execute` as its own options, which a tool is given as well. */
type SdkTool = Omit<Tool, "execute"> & {
  inputSchema: object;
  toModelOutput?: unknown;
  type?: string;
  execute?: unknown;
};

export type ToolSet<R = Row> = Record<string, Tool<R> | SdkTool>;

export interface EnvironmentInput<R = Row> {
  row: R;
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
export interface Session<R = Row> {
  /** In place of the row's prompt. */
  messages?: readonly TranscriptMessage[];
  tools?: ToolSet<R>;
  /** Gets each reply that calls no tool. Without it, the first such reply ends the episode. */
  step?(reply: TranscriptMessage): Awaitable<StepOutcome | undefined>;
  /** Plain data for the rewards, asked for however the episode ended, unless by a fault. */
  result?(): unknown;
  close?(): unknown;
}

export type Environment<R = Row> = (input: EnvironmentInput<R>) => Awaitable<Session<R>>;

export interface AgentInput<R = Row> extends EnvironmentInput<R> {
  /** The row's prompt, after the system message and the examples. */
  messages: { role: "system" | "user" | "assistant"; content: string }[];
  /** An OpenAI-compatible endpoint on loopback, which records this episode's calls. */
  baseURL: string;
  /** Names the episode. */
  apiKey: string;
  model: string;
}

/** What it returns reaches the rewards as `result`. */
export type Agent<R = Row> = (input: AgentInput<R>) => unknown;
