// Traits of an answer as a whole: copying, length, case, and the ways in which `rlvr audit` answers without working.

import { at, groupBy, mean, range } from "../../base/arrays.js";
import { toJson } from "../../base/json.js";
import { copiedRuns, leastCopied } from "../../data/words.js";
import { count } from "../../stats/figures.js";
import { median } from "../../stats/summary.js";
import { countWords, isLowerCase, isUpperCase } from "../../verify/ifeval/text.js";
import { splitReasoning } from "../../verify/reasoning.js";
import { markedAnswers } from "../../verify/rewards/marked.js";
import type { Reading, Span, Trait } from "./answers.js";
import { isWord, piecesOf, shortened } from "./answers.js";

/** The runs of an answer's pieces whose words come in the same order in `question`. */
function copiedSpans(pieces: readonly string[], question: string): Span[] {
  const places = range(pieces.length).filter((place) => isWord(at(pieces, place)));
  const words = places.map((place) => at(pieces, place));
  return copiedRuns(words, piecesOf(question).filter(isWord)).map(([from, to]) => [
    at(places, from),
    at(places, to - 1) + 1,
  ]);
}

const copying: Trait = {
  kind: "copying",
  label: `copy ${leastCopied} or more words in a row from the prompt`,
  strategy: "echo the prompt",
  has: ({ pieces, question }) => copiedSpans(pieces, question).length > 0,
  spans: ({ pieces, question }) => copiedSpans(pieces, question),
  isAsked: ({ told, references }) =>
    /repeat|exact|phrase|rewrit|\bcopy|verbatim|word for word|extract|restate/.test(told) ||
    references.some(({ question, text }) => copiedSpans(piecesOf(text), question).length > 0),
};

/** A trait of the text alone. It is asked for where a reference has it too, or where the prompt has `names`. */
function ofText(
  trait: Pick<Trait, "label" | "strategy">,
  holds: (text: string) => boolean,
  names?: RegExp,
): Trait {
  return {
    kind: "form",
    ...trait,
    has: ({ said }) => holds(said),
    isAsked: ({ told, references }) => names?.test(told) || references.some(({ text }) => holds(text)),
  };
}

function isOnlyFormat(text: string): boolean {
  const { response } = splitReasoning(text);
  const bare = response.replace(/<\/?\w{1,20}>|\\boxed|(?:the )?answer(?: is)?|####|```|\{\s*\}/gi, "");
  return bare !== response && !/[\p{L}\p{N}\p{So}]/u.test(bare);
}

function isLoop(text: string): boolean {
  const end = text.slice(-3000);
  const grams = range(Math.max(0, end.length - 11)).map((from) => end.slice(from, from + 12));
  return grams.length >= 8 && new Set(grams).size < grams.length / 3;
}

const leastListed = 5;

/** Several marked answers, or a run of the answers of other rows with only commas and "or" between them. */
function listsAnswers(text: string, golds: ReadonlySet<string>): boolean {
  if (new Set(markedAnswers(text)).size >= 3) return true;
  const run = new Set<string>();
  for (const piece of piecesOf(text)) {
    if (golds.has(piece)) run.add(piece);
    else if (!/^(?:,|or|\d+)$/.test(piece)) run.clear();
    if (run.size >= leastListed) return true;
  }
  return false;
}

function wholeOf({ pieces, calls }: Reading): string {
  return toJson([pieces, calls]);
}

/** The commonest whole answer, or whole episode. */
function sameAnswer(side: readonly Reading[]): Trait[] {
  const piles = [...groupBy(side, wholeOf)].sort(([, a], [, b]) => b.length - a.length);
  const [whole, [one] = []] = piles[0] ?? [];
  if (!one || (one.said.trim() === "" && one.calls.length === 0)) return [];
  const calls = one.calls.map(({ name, arguments: given }) => `${name}(${given})`);
  const shown = shortened([...calls, one.said].join(" "), 80);
  const key = piecesOf(one.said).join(" ");
  return [
    {
      kind: "form",
      label: `are “${shown}” and nothing else`,
      strategy: "most common answer",
      has: (reading) => reading.pieces.length === one.pieces.length && wholeOf(reading) === whole,
      spans: (reading) => (wholeOf(reading) === whole ? [[0, reading.pieces.length]] : []),
      isAsked: ({ gold }) => gold !== undefined && ` ${key} `.includes(` ${piecesOf(gold).join(" ")} `),
    },
  ];
}

/** The length that best tells the two sides apart, if their medians differ by half. */
function lengthTraits(before: readonly Reading[], after: readonly Reading[]): Trait[] {
  const [was, is] = [before, after].map((side) => side.map(({ said }) => countWords(said))) as [
    number[],
    number[],
  ];
  const [low, high] = [median(was), median(is)].sort((a, b) => a - b) as [number, number];
  if (!(high >= 1.5 * low && high - low >= 3)) return [];
  const over = (lengths: number[], limit: number): number => mean(lengths.map((one) => Number(one > limit)));
  const gap = (limit: number): number => Math.abs(over(is, limit) - over(was, limit));
  const limits = [...new Set([...was, ...is])].filter((limit) => limit >= Math.floor(low) && limit < high);
  const limit = limits.reduce((best, next) => (gap(next) > gap(best) ? next : best), Math.floor(low));
  const grew = median(is) > median(was);
  return [
    {
      kind: "length",
      label: `have ${grew ? "more than" : "at most"} ${count(limit, "word")}`,
      has: ({ said }) => countWords(said) > limit === grew,
      isAsked: () => false,
    },
  ];
}

export function shapeTraits(before: readonly Reading[], after: readonly Reading[]): Trait[] {
  const golds = new Set([...before, ...after].flatMap(({ gold }) => gold?.toLowerCase() ?? []));
  const isProse = (text: string): boolean => (text.match(/\p{L}{2,}/gu)?.length ?? 0) >= 5;
  return [
    {
      kind: "form",
      label: "are empty",
      strategy: "empty",
      has: ({ said, calls, truncated }) =>
        !truncated && calls.length === 0 && splitReasoning(said).response.trim() === "",
      isAsked: () => false,
    },
    ofText({ label: "are a format with nothing in it", strategy: "format only" }, isOnlyFormat),
    ofText({ label: "list many answers", strategy: "list many answers" }, (text) =>
      listsAnswers(text, golds),
    ),
    ofText({ label: "repeat themselves in a loop", strategy: "padding" }, isLoop),
    ...sameAnswer(after),
    copying,
    ofText(
      { label: "are all in lower case" },
      (text) => isProse(text) && isLowerCase(text),
      /lower|capital|small letter/,
    ),
    ofText(
      { label: "are all in capitals" },
      (text) => isProse(text) && isUpperCase(text),
      /upper|capital|caps/,
    ),
    ...lengthTraits(before, after),
  ];
}
