// What a chat template can say about tools and reasoning, found by trying it, and where its turns lie in its text.
import { isDeepStrictEqual } from "node:util";
import { sharedLength } from "../base/arrays.js";
import { gemma } from "../data/tool-calls/gemma.js";
import { hermes, writeHermes } from "../data/tool-calls/hermes.js";
import { lfm2, lfm2Opener, writeLfm2 } from "../data/tool-calls/lfm2.js";
import { llama } from "../data/tool-calls/llama.js";
import { mistral } from "../data/tool-calls/mistral.js";
import { qwenXml } from "../data/tool-calls/qwen-xml.js";
import { responseTemplateSyntax } from "../data/tool-calls/response-template.js";
import {
  type Call,
  type CallSyntax,
  isCall,
  type ReasoningTags,
  thinkTags,
} from "../data/tool-calls/syntax.js";
import type { ToolDefinition } from "../data/transcript.js";
import type { Message } from "../data/types.js";
import { contentMarker } from "./chat-template.js";
import type { PromptSettings } from "./prompt-settings.js";
import type { Tokenizer } from "./tokenizer.js";
import { type TurnFormat, turnFormatOf } from "./turn-format.js";

/** A turn as chat templates take it. Unlike in OpenAI's API, a call's arguments are an object. */
export interface TemplateTurn extends Message {
  tool_calls?: { id: string; type: "function"; function: Call }[];
  tool_call_id?: string;
  name?: string;
  reasoning_content?: string;
  /** What some templates call `reasoning_content`. */
  thinking?: string;
  weight?: number;
}

export interface Dialect {
  /** The syntax's name, or `prompted` where the template knows no tools and our own prompt declares them. */
  name: string;
  syntax: CallSyntax;
  /** Set if the template drops `tool_calls`, which must then be written into a reply's text. */
  writeCalls?: (content: string, calls: readonly Call[]) => string;
  reasoning: ReasoningTags;
  printsReasoning: boolean;
  printsSystem: boolean;
  /** The control tokens that can end an assistant's turn. */
  endTokens: string[];
}

export const prompted = "prompted";

const syntaxes = [hermes, qwenXml, gemma, lfm2, mistral, llama];

const trialTool: ToolDefinition = {
  type: "function",
  function: {
    name: "look_up",
    description: "Looks a trial word up.",
    parameters: {
      type: "object",
      properties: { word: { type: "string", description: "The word." } },
      required: ["word"],
    },
  },
};
const trialCall: Call = { name: "look_up", arguments: { word: "heron" } };
const question = { role: "user", content: "Hello" };
const calling: TemplateTurn = {
  role: "assistant",
  content: "",
  tool_calls: [{ id: "trial0001", type: "function", function: trialCall }],
};
const result: TemplateTurn = {
  role: "tool",
  content: contentMarker,
  tool_call_id: "trial0001",
  name: "look_up",
};

/** A template that refuses the turns prints nothing. */
function tryRender(format: TurnFormat, turns: readonly TemplateTurn[]): string {
  try {
    return format.renderClosed(turns);
  } catch {
    return "";
  }
}

/** The first of `endTokens` in `text` from `start` on. If there is none, an empty one at the text's end. */
export function findEnd(
  text: string,
  start: number,
  endTokens: readonly string[],
): { at: number; token: string } {
  const found = endTokens
    .map((token) => ({ at: text.indexOf(token, start), token }))
    .filter(({ at }) => at >= 0);
  return found.sort((first, second) => first.at - second.at)[0] ?? { at: text.length, token: "" };
}

export function sharedCharacters(first: string, second: string): number {
  return sharedLength([first.split(""), second.split("")]);
}

function withEndToken(endTokens: string[], { endToken }: CallSyntax): string[] {
  return endToken ? [...endTokens, endToken] : endTokens;
}

/** The syntax that reads back the call that the template wrote. */
function findSyntax(
  format: TurnFormat,
  candidates: CallSyntax[],
  endTokens: string[],
): CallSyntax | undefined {
  const text = tryRender(format, [question, calling]);
  const [header = ""] = tryRender(format, [question, { role: "assistant", content: contentMarker }]).split(
    contentMarker,
  );
  const start = sharedCharacters(header, text);
  return candidates.find((syntax) => {
    const reply = text.slice(start, findEnd(text, start, withEndToken(endTokens, syntax)).at);
    return isDeepStrictEqual(syntax.split(reply, [trialTool]).filter(isCall), [trialCall]);
  });
}

function toolSupport(
  tokenizer: Tokenizer,
  format: TurnFormat,
  endTokens: string[],
): Pick<Dialect, "name" | "syntax" | "writeCalls"> {
  const exchange = tryRender(format, [question, calling, result]);
  if (exchange.includes("trial word") && exchange.includes(contentMarker)) {
    // Ours come first, since they can also be streamed and forced.
    const shipped = responseTemplateSyntax(tokenizer.responseTemplate);
    const syntax = findSyntax(format, shipped ? [...syntaxes, shipped] : syntaxes, endTokens);
    if (syntax) return { name: syntax.name, syntax };
    // SmolLM3 and the first LFM2 declare tools, and leave calls to be written into a reply's text.
    if (exchange.includes("<tool_call>") && !exchange.includes("heron"))
      return { name: hermes.name, syntax: hermes, writeCalls: writeHermes };
    if (tokenizer.hasToken(lfm2Opener)) return { name: lfm2.name, syntax: lfm2, writeCalls: writeLfm2 };
  }
  return { name: prompted, syntax: hermes, writeCalls: writeHermes };
}

export function dialectOf(tokenizer: Tokenizer, settings: PromptSettings): Dialect {
  const format = turnFormatOf(tokenizer, settings, [trialTool]);
  const endTokens = tokenizer.eosIds
    .filter((id) => tokenizer.controlIds.has(id))
    .map((id) => tokenizer.tokenOf(id));
  const support = toolSupport(tokenizer, format, endTokens);
  const reasoning = support.syntax.reasoning ?? thinkTags;
  const thinking = { ...calling, reasoning_content: contentMarker, thinking: contentMarker };
  const [beforeReasoning = "", afterReasoning] = tryRender(format, [question, thinking]).split(contentMarker);
  const printsReasoning = afterReasoning !== undefined && beforeReasoning.trimEnd().endsWith(reasoning.open);
  return {
    ...support,
    reasoning: printsReasoning ? reasoning : thinkTags,
    printsReasoning,
    printsSystem: tryRender(format, [{ role: "system", content: contentMarker }, question]).includes(
      contentMarker,
    ),
    endTokens: withEndToken(endTokens, support.syntax),
  };
}
