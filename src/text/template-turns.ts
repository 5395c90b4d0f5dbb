// A transcript as the turns that the model's template takes. What the template would drop is written into the text.
import { InputError, messageOf } from "../base/errors.js";
import { isRecord, mapValues } from "../base/objects.js";
import { pythonJson } from "../data/python-text.js";
import { type Call, callOf } from "../data/tool-calls/syntax.js";
import type { ToolCall, ToolDefinition, TranscriptMessage } from "../data/transcript.js";
import { contentMarker } from "./chat-template.js";
import { type Dialect, prompted, type TemplateTurn } from "./dialect.js";
import type { PromptSettings } from "./prompt-settings.js";
import type { Tokenizer } from "./tokenizer.js";
import { withResultsAsUser, withToolPrompt } from "./tool-prompt.js";
import { type TurnFormat, turnFormatOf } from "./turn-format.js";

/** A model's template, with one set of tools declared in it. */
export interface Layout {
  tokenizer: Tokenizer;
  dialect: Dialect;
  format: TurnFormat;
  tools: readonly ToolDefinition[];
}

/** Text from outside must not bring control tokens into a prompt. */
function defused<Value>(value: Value, tokenizer: Tokenizer): Value {
  if (typeof value === "string") return tokenizer.defuse(value) as Value;
  if (Array.isArray(value)) return value.map((item) => defused(item, tokenizer)) as Value;
  return isRecord(value) ? (mapValues(value, (inner) => defused(inner, tokenizer)) as Value) : value;
}

export function layoutOf(
  tokenizer: Tokenizer,
  dialect: Dialect,
  settings: PromptSettings,
  given: readonly ToolDefinition[] = [],
): Layout {
  const tools = defused(given, tokenizer);
  const format = turnFormatOf(tokenizer, settings, dialect.name === prompted ? [] : tools);
  return { tokenizer, dialect, format, tools };
}

export function withReasoning(
  content: string,
  reasoning: string,
  { open, close }: Dialect["reasoning"],
): string {
  return `${open}\n${reasoning}\n${close}${close === "</think>" ? "\n\n" : ""}${content}`;
}

function readCall({ function: { name, arguments: text } }: ToolCall, tokenizer: Tokenizer): Call {
  try {
    return callOf(tokenizer.defuse(name), tokenizer.defuse(text.trim()) || "{}");
  } catch (error) {
    throw new InputError(
      `the call of ${JSON.stringify(name)} can't be shown to the model: ${messageOf(error)}`,
    );
  }
}

function assistantTurn({ dialect, tokenizer }: Layout, message: TranscriptMessage): TemplateTurn {
  const { tool_calls: given, reasoning_content: reasoning, ...rest } = message;
  const turn: TemplateTurn = rest;
  if (given?.length && dialect.writeCalls) {
    turn.content = dialect.writeCalls(
      turn.content,
      given.map((call) => readCall(call, tokenizer)),
    );
  } else if (given?.length) {
    // Templates take plain numbers.
    turn.tool_calls = given.map((call) => ({
      ...call,
      function: JSON.parse(pythonJson(readCall(call, tokenizer))),
    }));
  }
  if (!reasoning) return turn;
  if (dialect.printsReasoning) return { ...turn, reasoning_content: reasoning, thinking: reasoning };
  return { ...turn, content: withReasoning(turn.content, reasoning, dialect.reasoning) };
}

/** Each of the assistant's messages stays one turn, in the same order. */
export function templateTurns(layout: Layout, messages: readonly TranscriptMessage[]): TemplateTurn[] {
  const { dialect, tokenizer, tools } = layout;
  const turns = messages.map((message): TemplateTurn => {
    if (message.role === "assistant") return assistantTurn(layout, message);
    // Tables of logs give every turn every column, and some templates only ask whether a key is there.
    const { tool_calls, reasoning_content, ...turn } = message;
    return turn.role === "tool" ? { ...turn, content: tokenizer.defuse(turn.content) } : turn;
  });
  if (dialect.name !== prompted) return turns;
  return withToolPrompt(withResultsAsUser(turns), tools, dialect.printsSystem);
}

/** Many templates skip a role that they don't know, and the model would never see that turn. */
export function checkRoles({ format }: Layout, turns: readonly TemplateTurn[]): void {
  for (const [index, turn] of turns.entries()) {
    if (["user", "assistant"].includes(turn.role) || (index === 0 && turn.role === "system")) continue;
    if (format.render(turns.with(index, { ...turn, content: contentMarker })).includes(contentMarker))
      continue;
    throw new InputError(
      `the model's chat template leaves out turn ${index + 1}, whose role is ${JSON.stringify(turn.role)}. ` +
        "Use a first turn of system, then user and assistant, with tool after a turn that has tool_calls.",
    );
  }
}
