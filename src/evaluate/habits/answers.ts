// An answer as the search for habits reads it: cut into pieces, and beside all that its task showed or expects.

import { InputError } from "../../base/errors.js";
import { toJson } from "../../base/json.js";
import type { EpisodeLog } from "../../data/episode.js";
import { asTurns } from "../../data/messages.js";
import type { ToolCall, TranscriptMessage } from "../../data/transcript.js";
import type { Row } from "../../data/types.js";
import type { Habit } from "../../stats/habits.js";
import { messagesOf, type PromptSettings } from "../../text/prompt-settings.js";
import { answerOf, solutionsOf } from "../../verify/audit/answers.js";
import { questionOf } from "../../verify/prompt.js";

export interface Answer {
  /** Equal for the answers to one problem. */
  problem: string;
  row: Row;
  text: string;
  truncated?: boolean;
  correct?: boolean | null;
  episode?: EpisodeLog;
}

/** Stand among a reply's pieces for its start and its end. A reply that was cut off has no end. */
export const startMark = " start";
export const endMark = " end";

/** A text cut into words, numbers, tags and runs of one mark, in lower case. `ranges` says where each lies. */
export interface Pieces {
  pieces: string[];
  ranges: [start: number, end: number][];
}

export interface Reading extends Answer, Pieces {
  /** What the model wrote. In an episode, all its replies without their calls. */
  said: string;
  calls: ToolCall["function"][];
  question: string;
  /** All that the model was told, in lower case. */
  told: string;
  /** Its row's answer and solutions, and the worked examples, each with the question that it answers. */
  references: { question: string; text: string }[];
  /** Its row's answer, as a model would state it. */
  gold?: string;
}

/** From the first piece to before the last. */
export type Span = [from: number, to: number];

/** Something that an answer may do. It is a habit if its share changes enough. */
export interface Trait extends Pick<Habit, "kind" | "label" | "strategy"> {
  has(reading: Reading): boolean;
  isAsked(reading: Reading): boolean;
  /** Where it lies, if it can be edited out. */
  spans?(reading: Reading): Span[];
}

const piece =
  /<\/?[a-z_]{1,20}>|\p{sc=Han}|(?:(?!\p{sc=Han})[\p{L}\p{M}]){1,32}(?:['’]\p{L}{1,2}\b)?|\d+(?:\.\d+)?|(\S)\1*/giu;
/** Of a longer text, only so many characters are read at each end. */
const charactersRead = 3000;

function normalised(text: string): string {
  const plain = text.toLowerCase().replace(/[“”„]/g, '"').replaceAll("’", "'");
  // A run of z's is the same habit at any length.
  return plain.replace(/(\D)\1{3,}/gu, "$1$1$1");
}

/** Adds the pieces of `text`, which lies at `offset` in the whole. */
function addPieces(into: Pieces, text: string, offset: number): void {
  const starts = text.length > 2 * charactersRead ? [0, text.length - charactersRead] : [0];
  for (const start of starts) {
    const part = starts.length > 1 ? text.slice(start, start + charactersRead) : text;
    for (const { 0: found, index } of part.matchAll(piece)) {
      into.pieces.push(normalised(found));
      into.ranges.push([offset + start + index, offset + start + index + found.length]);
    }
  }
}

export function piecesOf(text: string): string[] {
  const cut: Pieces = { pieces: [], ranges: [] };
  addPieces(cut, text, 0);
  return cut.pieces;
}

export function isWord(one: string): boolean {
  return /^[\p{L}\p{N}]/u.test(one);
}

function cutReplies(replies: readonly string[], truncated: boolean): Pieces {
  const cut: Pieces = { pieces: [], ranges: [] };
  const addMark = (mark: string, place: number): void => {
    cut.pieces.push(mark);
    cut.ranges.push([place, place]);
  };
  let offset = 0;
  for (const [index, reply] of replies.entries()) {
    addMark(startMark, offset);
    addPieces(cut, reply, offset);
    if (!truncated || index < replies.length - 1) addMark(endMark, offset + reply.length);
    offset += reply.length + 1;
  }
  return cut;
}

/** A stored rollout lacks its row's other columns, so a template may not fit it. */
function shownTurns(row: Row, settings: PromptSettings): TranscriptMessage[] {
  try {
    return messagesOf(row, settings);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return asTurns(row.prompt);
  }
}

export function readAnswer(answer: Answer, settings: PromptSettings): Reading {
  const { row, text, truncated = false, episode } = answer;
  const places = episode?.turns.flatMap(({ message }) => message ?? []) ?? [];
  const own = episode?.messages.filter((_, place) => places.includes(place)) ?? [];
  const replies = own.length > 0 ? own.map(({ content }) => content) : [text];
  const others = episode?.messages.filter((_, place) => !places.includes(place)) ?? shownTurns(row, settings);
  const opening = others.slice(0, places[0]);
  const question = questionOf(opening);
  const tools = episode?.tools ?? row.tools;
  const gold = answerOf(row);
  const written = [typeof row.answer === "string" ? row.answer : gold, ...solutionsOf(row)];
  const examples = opening.flatMap(({ role, content }, place) =>
    role === "assistant" ? [{ question: opening[place - 1]?.content ?? "", text: content }] : [],
  );
  return {
    ...answer,
    ...cutReplies(replies, truncated),
    said: replies.join("\n"),
    calls: own.flatMap(({ tool_calls = [] }) => tool_calls.map((call) => call.function)),
    question,
    told: [...others.map(({ content }) => content), tools ? toJson(tools) : ""].join("\n").toLowerCase(),
    references: [...written.flatMap((one) => (one ? [{ question, text: one }] : [])), ...examples],
    gold,
  };
}

export function textOf({ said, ranges }: Reading, [from, to]: Span): string {
  return said.slice(ranges[from]?.[0], ranges[to - 1]?.[1]);
}

/** The answer without `spans`, which are in order and do not overlap. */
export function without({ said, ranges }: Reading, spans: readonly Span[]): string {
  let kept = "";
  let place = 0;
  for (const [from, to] of spans) {
    kept += said.slice(place, ranges[from]?.[0]);
    place = ranges[to - 1]?.[1] ?? place;
  }
  return (kept + said.slice(place)).trim();
}

/** Whether `run` lies anywhere in `pieces`. */
export function holdsRun(pieces: readonly string[], run: readonly string[]): boolean {
  return placesOf(pieces, run).length > 0;
}

/** The places of `run` in `pieces`, none overlapping. */
export function placesOf(pieces: readonly string[], run: readonly string[]): Span[] {
  const spans: Span[] = [];
  const [first = ""] = run;
  for (let from = pieces.indexOf(first); from >= 0; ) {
    const matches = run.every((one, index) => pieces[from + index] === one);
    if (matches) spans.push([from, from + run.length]);
    from = pieces.indexOf(first, from + (matches ? run.length : 1));
  }
  return spans;
}

/** On one line, of at most `most` characters, and with nothing that could drive a terminal. */
export function shortened(text: string, most: number): string {
  const characters = [
    ...text
      .replace(/[\s\p{Cc}\p{Cf}]+/gu, " ")
      .trim()
      .slice(0, 2 * most + 2),
  ];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}
