// Rows and transcripts to the token ids that a model is prompted with or trained on, and sampled ids back to text.
import { undeclaredTools } from "../data/context.js";
import type { ToolDefinition, TranscriptMessage } from "../data/transcript.js";
import type { Message, Row } from "../data/types.js";
import { withoutSeams } from "./control-tokens.js";
import { answerIds, conversationIds, type TrainedIds } from "./conversation.js";
import { type Dialect, dialectOf } from "./dialect.js";
import { type NextPrompt, nextPrompt, type PromptTurn } from "./next-prompt.js";
import { messagesOf, type PromptSettings, withSystem } from "./prompt-settings.js";
import { type Reply, type ReplyOptions, ReplyReader } from "./reply.js";
import { cutAtStop, stopStrings } from "./stop.js";
import { type Layout, layoutOf, templateTurns } from "./template-turns.js";
import type { Tokenizer } from "./tokenizer.js";
import { openedIn, promptText } from "./turn-format.js";

type Tools = readonly ToolDefinition[];

export interface EncodedPrompt {
  text: string;
  ids: number[];
  /** `<think>` and its whitespace if the prompt ends with it, or else "". It counts as the completion's start. */
  opened: string;
}

export interface Prompter {
  /** How tools and reasoning are written for this model. Its `name` is the tool format that a run stores. */
  readonly dialect: Dialect;
  messages(row: Row): Message[];
  /** `tools` default to the row's own. */
  prompt(row: Row, tools?: Tools): EncodedPrompt;
  /** What follows `prompt(row).ids` when the model answers with `text`, up to the token that ends its turn. */
  completionIds(row: Row, text: string, tools?: Tools): number[];
  /**
   * The turns up to the assistant's last, with `trained` true on every assistant token, calls included, except in
   * turns of `weight` 0. The last answer stands as the model would generate it, even where the template drops
   * reasoning. Adds `system`, but no examples.
   */
  conversation(messages: readonly TranscriptMessage[], tools?: Tools): TrainedIds;
  /** The prompt for the assistant's next turn, with each `sampled` reply as its exact ids. Adds only `system`. */
  nextPrompt(messages: readonly PromptTurn[], tools?: Tools): NextPrompt;
  /** The message that the sampled ids make. Any ids make one. `stop` defaults to the settings' own. */
  parseReply(tokenIds: Iterable<number>, options: ReplyOptions): Reply;
  /** The same, for a reply that is streamed while it is sampled. */
  readReply(options: ReplyOptions): ReplyReader;
  /** The completion's text: `opened`, then the ids' text up to any stop string after its first `given` characters. */
  finish(ids: Iterable<number>, prompt?: { opened: string }, given?: number): string;
}

export function createPrompter(tokenizer: Tokenizer, settings: PromptSettings): Prompter {
  const dialect = dialectOf(tokenizer, settings);
  const layoutWith = (tools?: Tools): Layout => layoutOf(tokenizer, dialect, settings, tools);
  const layoutFor = (row: Row, tools?: Tools): Layout =>
    layoutWith(tools ?? undeclaredTools(row, messagesOf(row, settings)));
  const readReply = (options: ReplyOptions): ReplyReader =>
    new ReplyReader(tokenizer, dialect, { ...options, stop: options.stop ?? stopStrings(settings.stop) });

  return {
    dialect,
    messages: (row) => messagesOf(row, settings),
    prompt(row, tools) {
      const layout = layoutFor(row, tools);
      const text = promptText(layout.format, templateTurns(layout, messagesOf(row, settings)));
      return { text: withoutSeams(text), ids: layout.format.encode(text), opened: openedIn(text) };
    },
    completionIds(row, text, tools) {
      const layout = layoutFor(row, tools);
      return answerIds(layout, templateTurns(layout, messagesOf(row, settings)), text);
    },
    conversation: (messages, tools) => conversationIds(layoutWith(tools), withSystem(messages, settings)),
    nextPrompt: (messages, tools) => nextPrompt(layoutWith(tools), withSystem(messages, settings)),
    parseReply(tokenIds, options) {
      const { message, malformed } = readReply(options).push(tokenIds).end();
      return { message, malformed };
    },
    readReply,
    finish(ids, prompt, given = 0) {
      const text = tokenizer.decode(ids);
      return (prompt?.opened ?? "") + text.slice(0, given) + cutAtStop(text.slice(given), settings.stop);
    },
  };
}

/** How a model's text and token ids correspond, under the user's prompt settings. */
export interface TextFormat {
  tokenizer: Tokenizer;
  prompter: Prompter;
  stop: string[];
  maxPositions: number;
}
