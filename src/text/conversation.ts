// A whole conversation as ids to train on, and which of them the assistant wrote.
import { at, sharedLength } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { TranscriptMessage } from "../data/transcript.js";
import { contentMarker } from "./chat-template.js";
import { findEnd, sharedCharacters, type TemplateTurn } from "./dialect.js";
import { checkRoles, type Layout, templateTurns, withReasoning } from "./template-turns.js";
import { continuation, promptText } from "./turn-format.js";

export interface TrainedIds {
  ids: number[];
  trained: boolean[];
}

type Span = [start: number, end: number];

/** The ids of `text` where it follows `prompt`, with a token that ends the turn. */
function idsAfter({ format, tokenizer, dialect }: Layout, prompt: string, text: string): number[] {
  // Alone, SentencePiece would open the answer with a space. Together, a token may straddle the join.
  const promptIds = format.encode(prompt);
  const together = format.encode(prompt + text);
  const separable = sharedLength([promptIds, together]) === promptIds.length;
  const ids = separable ? together.slice(promptIds.length) : tokenizer.encode(text);
  const last = ids.at(-1) ?? -1;
  const isClosed = tokenizer.eosIds.includes(last) || tokenizer.tokenOf(last) === dialect.syntax.endToken;
  return isClosed ? ids : [...ids, format.endId];
}

/** What follows the prompt for `turns` when the model answers with that text. */
export function answerIds(layout: Layout, turns: readonly TemplateTurn[], answer: string): number[] {
  const text = turns.at(-1)?.role === "assistant" ? answer : continuation(layout.format, turns, answer);
  return idsAfter(layout, promptText(layout.format, turns), text);
}

/** Where a turn that is only text lies among the ids of `render(turns)`, with its closing token. */
function textSpan({ format, tokenizer }: Layout, turns: readonly TemplateTurn[], index: number): Span {
  const text = format.render(turns);
  const marked = turns.with(index, { ...at(turns, index), content: contentMarker });
  const [before = "", after] = format.render(marked).split(contentMarker);
  if (after === undefined) return [0, 0];
  const ids = format.encode(text);
  const end = format.encode(text.slice(0, text.length - after.length)).length;
  // A space may open the answer, and another may stand before its closing token.
  const start = sharedLength([format.encode(before.replace(/ $/, "")), ids]);
  const closing = ids.slice(end, end + 2).findIndex((id) => tokenizer.eosIds.includes(id));
  return [start, end + closing + 1];
}

/** Which characters of `text`, the rendering of `turns`, the template wrote for one reply and its closing token. */
function printedRange(
  { format, dialect }: Layout,
  text: string,
  turns: readonly TemplateTurn[],
  index: number,
): Span {
  const earlier = turns.slice(0, index);
  const prompt = format.render(earlier);
  let start = prompt.length;
  if (!text.startsWith(prompt)) {
    // The template has rewritten history, which it does by where the user's later turns are.
    const nextUser = turns.findIndex(({ role }, each) => each > index && role === "user");
    const marked = [
      ...earlier,
      { role: "assistant", content: contentMarker },
      ...(nextUser < 0 ? [] : turns.slice(nextUser)),
    ];
    start = sharedCharacters(at(format.renderClosed(marked).split(contentMarker), 0), text);
  }
  const end = findEnd(text, start, dialect.endTokens);
  return [start, end.at + end.token.length];
}

function printedSpan(layout: Layout, turns: readonly TemplateTurn[], index: number): Span {
  const { render, encode } = layout.format;
  const text = render(turns);
  const [start, end] = printedRange(layout, text, turns, index);
  return [sharedLength([encode(text.slice(0, start)), encode(text)]), encode(text.slice(0, end)).length];
}

/** The last turn as the template prints it, but with its reasoning even where the template drops that. */
function printedAnswerIds(layout: Layout, turns: readonly TemplateTurn[]): number[] {
  const { format, dialect } = layout;
  const whole = format.renderClosed(turns);
  const printed = whole.slice(...printedRange(layout, whole, turns, turns.length - 1));
  const reasoning = at(turns, turns.length - 1).reasoning_content?.trim() ?? "";
  const text = printed.includes(reasoning) ? printed : withReasoning(printed, reasoning, dialect.reasoning);
  return idsAfter(layout, format.render(turns.slice(0, -1)), text);
}

const isTrained = ({ role, weight }: TemplateTurn): boolean => role === "assistant" && weight !== 0;

export function conversationIds(layout: Layout, messages: readonly TranscriptMessage[]): TrainedIds {
  const { format, dialect, tools } = layout;
  const all = templateTurns(layout, messages);
  const turns = all.slice(0, all.findLastIndex(isTrained) + 1);
  const earlier = turns.slice(0, -1);
  const answer = turns.at(-1);
  if (!answer)
    throw new InputError(
      "a conversation to train on needs a turn with the role assistant, and a weight other than 0",
    );
  checkRoles(layout, earlier);
  // Calls and reasoning that are fields of a turn have no text until the template gives them one.
  const isPrinted =
    turns.some((turn) => turn.tool_calls ?? turn.reasoning_content) ||
    (tools.length > 0 && !dialect.writeCalls);
  const promptIds = format.encode(isPrinted ? format.render(earlier) : promptText(format, earlier));
  const ids = [
    ...promptIds,
    ...(isPrinted ? printedAnswerIds(layout, turns) : answerIds(layout, earlier, answer.content)),
  ];
  const trained = ids.map((_, position) => position >= promptIds.length);
  for (const [index, turn] of earlier.entries()) {
    if (!isTrained(turn)) continue;
    trained.fill(
      true,
      ...(isPrinted ? printedSpan(layout, earlier, index) : textSpan(layout, earlier, index)),
    );
  }
  // Nothing comes before the first token to predict it from.
  return { ids, trained: trained.fill(false, 0, 1) };
}
