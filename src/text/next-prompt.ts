// The prompt for the next turn of a transcript. Replies that the model sampled go back in as their exact ids: the
// template renders a stand-in for each, and only the text between the stand-ins is tokenised.
import { at } from "../base/arrays.js";
import type { TranscriptMessage } from "../data/transcript.js";
import { findEnd, type TemplateTurn } from "./dialect.js";
import { ReplyReader } from "./reply.js";
import { checkRoles, type Layout, templateTurns } from "./template-turns.js";
import { openedIn, promptText } from "./turn-format.js";

/** The call to the model that a reply came from. */
export interface SampledReply {
  promptIds: readonly number[];
  tokenIds: readonly number[];
}

export interface PromptTurn extends TranscriptMessage {
  /** On an assistant's turn, these ids count, and of the message only its calls' ids. Clients alter the rest. */
  sampled?: SampledReply;
}

export interface NextPrompt {
  ids: number[];
  /** As in `EncodedPrompt`. */
  opened: string;
}

const marker = (kind: string, turn: number): string => `\uE000${kind}${turn}\uE001`;

/** What the model wrote, whatever the client made of it. */
function asSampled(
  { tokenizer, dialect, tools }: Layout,
  { sampled, ...given }: PromptTurn,
): TranscriptMessage {
  if (!sampled) return given;
  const calls = given.tool_calls ?? [];
  const reader = new ReplyReader(tokenizer, dialect, {
    promptIds: sampled.promptIds,
    tools: calls.length > 0 ? tools : [],
  });
  return { ...reader.push(sampled.tokenIds).end().message, tool_calls: calls };
}

/** Keeps only what decides the text around a reply: whether it reasoned, and its calls where results need them. */
function standIn({ dialect }: Layout, message: TranscriptMessage, turn: number): TranscriptMessage {
  const calls = dialect.writeCalls ? [] : (message.tool_calls ?? []);
  return {
    role: "assistant",
    content: calls.length > 0 ? "" : marker("content", turn),
    tool_calls: calls.map((call) => ({ ...call, function: { name: call.function.name, arguments: "{}" } })),
    reasoning_content: message.reasoning_content === undefined ? undefined : marker("reasoning", turn),
  };
}

/** The turns before the assistant's turn of that number. */
function turnsBefore(turns: readonly TemplateTurn[], reply: number): TemplateTurn[] {
  let seen = 0;
  const end = turns.findIndex(({ role }) => role === "assistant" && seen++ === reply);
  return turns.slice(0, end);
}

interface Splice {
  /** Where the stand-in starts in the rendered text. */
  start: number;
  /** The stand-in's, which is empty if it has calls. */
  content: string;
  tokenIds: readonly number[];
}

/** Renders the transcript with stand-ins, except for the replies that the template would not print as sampled. */
function renderAround(layout: Layout, given: readonly PromptTurn[]): { text: string; splices: Splice[] } {
  const { format } = layout;
  const firstReply = given.findIndex(({ sampled }) => sampled);
  // After the model has spoken, the user's turns are an environment's, and can forge no more than a tool's result can.
  const real = given.map((message, turn) =>
    message.role === "user" && turn > firstReply
      ? { ...message, content: layout.tokenizer.defuse(message.content) }
      : asSampled(layout, message),
  );
  const messages = real.map((message, turn) =>
    given[turn]?.sampled ? standIn(layout, message, turn) : message,
  );
  let turns = templateTurns(layout, messages);
  let text = format.render(turns);
  const splices: Splice[] = [];
  const replies = [...given.entries()].filter(([, { role }]) => role === "assistant");
  for (const [reply, [turn, { sampled }]] of replies.entries()) {
    if (!sampled) continue;
    const prompt = format.render(turnsBefore(turns, reply));
    const reasoning = at(messages, turn).reasoning_content ?? "";
    if (text.startsWith(prompt) && text.includes(reasoning)) {
      splices.push({ start: prompt.length, content: at(messages, turn).content, tokenIds: sampled.tokenIds });
    } else {
      messages[turn] = at(real, turn);
      turns = templateTurns(layout, messages);
      text = format.render(turns);
    }
  }
  return { text, splices };
}

/** Where the stand-in ends, and the template's close of the turn begins. */
function standInEnd({ dialect }: Layout, text: string, { start, content }: Splice): number {
  const found = content ? text.indexOf(content, start) : -1;
  return found < 0 ? findEnd(text, start, dialect.endTokens).at : found + content.length;
}

/** The ids of the text after a reply, less the closing token if the model wrote that itself. */
function idsAfter({ tokenizer, dialect }: Layout, tokenIds: readonly number[], text: string): number[] {
  const last = tokenizer.tokenOf(tokenIds.at(-1) ?? -1);
  const close = dialect.endTokens.find((token) => text.trimStart().startsWith(token));
  // Any end token closes a turn, but none stands in for one that opens the results.
  const isClosed =
    close !== undefined &&
    dialect.endTokens.includes(last) &&
    (close === last || close !== dialect.syntax.endToken);
  return isClosed ? tokenizer.encode(text.trimStart()).slice(1) : tokenizer.encode(text);
}

export function nextPrompt(layout: Layout, messages: readonly PromptTurn[]): NextPrompt {
  const { format } = layout;
  if (!messages.some(({ sampled }) => sampled)) {
    const turns = templateTurns(layout, messages);
    checkRoles(layout, turns);
    const text = messages.at(-1)?.tool_calls?.length ? format.render(turns) : promptText(format, turns);
    return { ids: format.encode(text), opened: openedIn(text) };
  }
  const { text, splices } = renderAround(layout, messages);
  const pieces = splices.map((splice, index) => {
    const after = text.slice(standInEnd(layout, text, splice), splices[index + 1]?.start);
    return [...splice.tokenIds, ...idsAfter(layout, splice.tokenIds, after)];
  });
  const ids = [format.encode(text.slice(0, splices[0]?.start)), ...pieces].flat();
  return { ids, opened: openedIn(text) };
}
