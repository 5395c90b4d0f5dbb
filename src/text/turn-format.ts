// Turns as one text: through the model's chat template, or joined plainly where there is none.
import { sharedLength } from "../base/arrays.js";
import type { ToolDefinition } from "../data/transcript.js";
import type { Message } from "../data/types.js";
import { contentMarker } from "./chat-template.js";
import type { PromptSettings } from "./prompt-settings.js";
import type { Tokenizer } from "./tokenizer.js";

export interface TurnFormat {
  /** Ends where the assistant's next answer begins. */
  render(turns: readonly Message[]): string;
  /** Ends after the last turn. */
  renderClosed(turns: readonly Message[]): string;
  encode(text: string): number[];
  /** The whitespace that goes between `render(turns)` and an answer that starts with none. */
  gap(turns: readonly Message[]): string;
  endId: number;
}

function chatFormat(tokenizer: Tokenizer, variables: Record<string, unknown>): TurnFormat | undefined {
  const { renderChat } = tokenizer;
  if (!renderChat) return undefined;
  const render: TurnFormat["render"] = (turns) => renderChat(turns, { generationPrompt: true, variables });
  const renderClosed: TurnFormat["render"] = (turns) =>
    renderChat(turns, { generationPrompt: false, variables });
  return {
    render,
    renderClosed,
    // The template writes BOS itself where the model wants one.
    encode: (text) => tokenizer.encode(text),
    gap(turns) {
      const answered = [...turns, { role: "assistant", content: contentMarker }];
      const [before = ""] = renderClosed(answered).split(contentMarker);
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
function plainFormat(tokenizer: Tokenizer): TurnFormat {
  const render: TurnFormat["render"] = (turns) =>
    turns.reduce((text, { role, content }) => {
      if (text === "") return content;
      if (role !== "assistant") return `${text}\n\n${content}`;
      return text + (/^\s/.test(content) ? "" : gapAfter(text)) + content;
    }, "");
  return {
    render,
    renderClosed: render,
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

export function openedIn(text: string): string {
  const start = text.lastIndexOf("<think>");
  return start >= 0 && text.slice(start).trimEnd() === "<think>" ? text.slice(start) : "";
}

/** The text that `answer` adds to `render(turns)`, which may already have opened its reasoning. */
export function continuation(format: TurnFormat, turns: readonly Message[], answer: string): string {
  const opened = openedIn(format.render(turns));
  if (opened && answer.startsWith(opened)) return answer.slice(opened.length);
  if (opened) return answer.replace(/^\s*<think>\s*/, "");
  return /^\s/.test(answer) ? answer : format.gap(turns) + answer;
}

/** Turns that end with the assistant's are continued, not answered. */
export function promptText(format: TurnFormat, turns: readonly Message[]): string {
  const last = turns.at(-1);
  if (last?.role !== "assistant") return format.render(turns);
  const earlier = turns.slice(0, -1);
  return format.render(earlier) + continuation(format, earlier, last.content);
}

/** `tools` go to the template as they are. */
export function turnFormatOf(
  tokenizer: Tokenizer,
  { chatTemplate = true }: PromptSettings,
  tools: readonly ToolDefinition[] = [],
): TurnFormat {
  const variables = {
    ...(typeof chatTemplate === "object" && chatTemplate),
    ...(tools.length > 0 && { tools }),
  };
  return (chatTemplate && chatFormat(tokenizer, variables)) || plainFormat(tokenizer);
}
