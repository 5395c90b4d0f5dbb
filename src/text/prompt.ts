// Rows to the token ids that a model is prompted with or trained on, and sampled ids back to a completion.
import { sharedLength } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Message, Row } from "../data/types.js";
import { contentMarker } from "./chat-template.js";
import { messagesOf, type PromptSettings, withSystem } from "./prompt-settings.js";
import { cutAtStop } from "./stop.js";
import type { Tokenizer } from "./tokenizer.js";

export interface EncodedPrompt {
  text: string;
  ids: number[];
  /** `<think>` and its whitespace if the prompt ends with it, or else "". It counts as the completion's start. */
  opened: string;
}

export interface Prompter {
  messages(row: Row): Message[];
  prompt(row: Row): EncodedPrompt;
  /** What follows `prompt(row).ids` when the model answers with `text`, up to the token that ends its turn. */
  completionIds(row: Row, text: string): number[];
  /**
   * The turns up to the assistant's last, with `trained` true on every assistant token. The last answer stands
   * as the model would generate it, even where the template drops reasoning. Adds `system`, but no examples.
   */
  conversation(messages: readonly Message[]): { ids: number[]; trained: boolean[] };
  /** The completion's text: `opened`, then the ids' text up to any stop string after its first `given` characters. */
  finish(ids: Iterable<number>, prompt?: { opened: string }, given?: number): string;
}

/** How turns become one text. */
interface Format {
  /** Ends where the assistant's next answer begins. */
  render(turns: readonly Message[]): string;
  encode(text: string): number[];
  /** The whitespace that goes between `render(turns)` and an answer that starts with none. */
  gap(turns: readonly Message[]): string;
  endId: number;
}

function chatFormat(tokenizer: Tokenizer, variables: Record<string, unknown>): Format | undefined {
  const { renderChat } = tokenizer;
  if (!renderChat) return undefined;
  const render: Format["render"] = (turns) => renderChat(turns, { generationPrompt: true, variables });
  return {
    render,
    // The template writes BOS itself where the model wants one.
    encode: (text) => tokenizer.encode(text),
    gap(turns) {
      const answered = [...turns, { role: "assistant", content: contentMarker }];
      const [before = ""] = renderChat(answered, { generationPrompt: false, variables }).split(contentMarker);
      const prompt = render(turns);
      return before.startsWith(prompt) && before.trimEnd() === prompt ? before.slice(prompt.length) : "";
    },
    endId: tokenizer.endOfTurnId,
  };
}

function gapAfter(question: string): string {
  if (/\s$/.test(question)) return "";
  return /[:=]$/.test(question) ? " " : "\n";
}

/** A lone prompt is used as it is. Otherwise answers follow their questions, with blank lines between the rest. */
function plainFormat(tokenizer: Tokenizer): Format {
  const render: Format["render"] = (turns) =>
    turns.reduce((text, { role, content }) => {
      if (text === "") return content;
      if (role !== "assistant") return `${text}\n\n${content}`;
      return text + (/^\s/.test(content) ? "" : gapAfter(text)) + content;
    }, "");
  return {
    render,
    encode(text) {
      const ids = tokenizer.encode(text);
      const whole = sharedLength([tokenizer.bosIds, ids]) > 0 ? ids : [...tokenizer.bosIds, ...ids];
      // A model needs one token to start from, and documents were trained on with EOS between them.
      return whole.length > 0 ? whole : [tokenizer.eosId];
    },
    gap: (turns) => (turns.some(({ role }) => role === "assistant") ? gapAfter(render(turns)) : ""),
    endId: tokenizer.eosId,
  };
}

function openedIn(text: string): string {
  const start = text.lastIndexOf("<think>");
  return start >= 0 && text.slice(start).trimEnd() === "<think>" ? text.slice(start) : "";
}

/** The text that `answer` adds to `render(turns)`, which may already have opened its reasoning. */
function continuation(format: Format, turns: readonly Message[], answer: string): string {
  const opened = openedIn(format.render(turns));
  if (opened && answer.startsWith(opened)) return answer.slice(opened.length);
  if (opened) return answer.replace(/^\s*<think>\s*/, "");
  return /^\s/.test(answer) ? answer : format.gap(turns) + answer;
}

/** Turns that end with the assistant's are continued, not answered. */
function promptText(format: Format, turns: readonly Message[]): string {
  const last = turns.at(-1);
  if (last?.role !== "assistant") return format.render(turns);
  const earlier = turns.slice(0, -1);
  return format.render(earlier) + continuation(format, earlier, last.content);
}

/** Where the assistant's turn at `index` lies among the ids of `render(turns)`, with its closing token. */
function answerSpan(format: Format, turns: readonly Message[], index: number): [start: number, end: number] {
  const text = format.render(turns);
  const marked = turns.map((turn, each) => (each === index ? { ...turn, content: contentMarker } : turn));
  const [before = "", after] = format.render(marked).split(contentMarker);
  if (after === undefined) return [0, 0];
  const ids = format.encode(text);
  const end = format.encode(text.slice(0, text.length - after.length)).length;
  // A space may open the answer, and another may stand before its closing token.
  const start = sharedLength([format.encode(before.replace(/ $/, "")), ids]);
  const closing = ids.slice(end, end + 2).indexOf(format.endId);
  return [start, end + closing + 1];
}

export function createPrompter(tokenizer: Tokenizer, settings: PromptSettings): Prompter {
  const { chatTemplate = true } = settings;
  const chat = chatTemplate && chatFormat(tokenizer, chatTemplate === true ? {} : chatTemplate);
  const format = chat || plainFormat(tokenizer);

  function answerIds(turns: readonly Message[], answer: string): number[] {
    const prompt = promptText(format, turns);
    const text = turns.at(-1)?.role === "assistant" ? answer : continuation(format, turns, answer);
    // Alone, SentencePiece would open the answer with a space. Together, a token may straddle the join.
    const promptIds = format.encode(prompt);
    const together = format.encode(prompt + text);
    const separable = sharedLength([promptIds, together]) === promptIds.length;
    const ids = separable ? together.slice(promptIds.length) : tokenizer.encode(text);
    return tokenizer.eosIds.includes(ids.at(-1) ?? -1) ? ids : [...ids, format.endId];
  }

  return {
    messages: (row) => messagesOf(row, settings),
    prompt(row) {
      const text = promptText(format, messagesOf(row, settings));
      return { text, ids: format.encode(text), opened: openedIn(text) };
    },
    completionIds: (row, text) => answerIds(messagesOf(row, settings), text),
    conversation(messages) {
      const turns = withSystem(messages, settings);
      const last = turns.findLastIndex(({ role }) => role === "assistant");
      const answer = turns[last];
      if (!answer) throw new InputError("a conversation to train on needs a turn with the role assistant");
      const earlier = turns.slice(0, last);
      const promptIds = format.encode(promptText(format, earlier));
      const ids = [...promptIds, ...answerIds(earlier, answer.content)];
      const trained = ids.map((_, position) => position >= promptIds.length);
      for (const [index, { role }] of earlier.entries()) {
        if (role === "assistant") trained.fill(true, ...answerSpan(format, earlier, index));
      }
      // Nothing comes before the first token to predict it from.
      return { ids, trained: trained.fill(false, 0, 1) };
    },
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
