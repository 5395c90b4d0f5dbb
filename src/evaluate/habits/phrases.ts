// Openings, endings and phrases. All three are runs of pieces: an opening's begins with the mark of a reply's start.

import { at, groupBy } from "../../base/arrays.js";
import { commonWords } from "../../verify/rewards/common-words.js";
import type { Reading, Trait } from "./answers.js";
import { endMark, holdsRun, isWord, piecesOf, placesOf, shortened, startMark, textOf } from "./answers.js";

const longestRun = 12;
/** Looser than a habit's least change, since problems that ask for a phrase are still counted here. */
const leastChange = 0.15;
const mostCandidates = 150;

/** How a prompt asks for a mark without showing it, or where showing it is only punctuation. */
const markNames: Record<string, RegExp> = {
  '"': /quot|inverted comma/,
  "*": /asterisk|\bstars?\b|bullet|highlight|bold|italic|markdown/,
  "-": /bullet|dash|hyphen|\blist/,
  "#": /heading|markdown|hash/,
  "`": /code|markdown|backtick|python|script|sql|json/,
  "{": /json|brace/,
  "}": /json|brace/,
  "[": /bracket|json|placeholder/,
  "]": /bracket|json|placeholder/,
  "!": /exclam/,
  "?": /question mark|with a question/,
};

/** These rise and fall with the length of the answers, and say nothing of their own. */
function isFiller(piece: string): boolean {
  return /^(?:[.,:;'()-]|a|an|i|you|your)$/.test(piece) || commonWords.get("en")?.has(piece) === true;
}

function isAskedBy({ told, references }: Reading, run: readonly string[]): boolean {
  if (references.some(({ text }) => holdsRun(piecesOf(text), run))) return true;
  const telling = run.filter((piece) => !isFiller(piece));
  if (telling.length === 0) return markNames["-"]?.test(told) === true && run.includes("-");
  if (telling.some(isWord)) return told.includes(at(telling, 0)) && holdsRun(piecesOf(told), run);
  return telling.every(
    (mark) =>
      // Chat templates and reasoning models bring their own tags.
      /^<\/?think/.test(mark) ||
      markNames[at(mark, 0)]?.test(told) ||
      (!'"!?'.includes(mark) && told.includes(mark)),
  );
}

interface Place {
  reading: Reading;
  /** +1 over the count of answers after, or -1 over the count before. */
  weight: number;
  from: number;
}

interface Candidate {
  run: string[];
  change: number;
  place: Place;
}

/** Grows `run` a piece at a time, for as long as it is common enough on one side. */
function grow(run: string[], places: readonly Place[], found: Candidate[]): void {
  for (const [piece, own] of groupBy(places, ({ reading, from }) => reading.pieces[from + run.length])) {
    if (piece === undefined || (piece === startMark && run.length > 0)) continue;
    let [before, after] = [0, 0];
    for (const [index, { reading, weight }] of own.entries()) {
      if (reading === own[index - 1]?.reading) continue;
      if (weight > 0) after += weight;
      else before -= weight;
    }
    if (Math.max(before, after) < leastChange) continue;
    const longer = [...run, piece];
    if (Math.abs(after - before) >= leastChange)
      found.push({ run: longer, change: after - before, place: at(own, after > before ? -1 : 0) });
    if (longer.length < longestRun && piece !== endMark) grow(longer, own, found);
  }
}

function kindOf(run: readonly string[]): "opening" | "ending" | "phrase" {
  return run[0] === startMark ? "opening" : run.at(-1) === endMark ? "ending" : "phrase";
}

function contentOf(run: readonly string[]): string[] {
  return run.filter((piece) => piece !== startMark && piece !== endMark);
}

function traitOf({ run, place: { reading, from } }: Candidate): Trait {
  const kind = kindOf(run);
  const verb = { opening: "open with", ending: "end with", phrase: "contain" }[kind];
  const text = shortened(textOf(reading, [from, from + run.length]), 80);
  return {
    kind,
    label: `${verb} ${text === '"' ? "a quotation mark" : `“${text}”`}`,
    has: ({ pieces }) => holdsRun(pieces, run),
    spans: ({ pieces }) => placesOf(pieces, run),
    isAsked: (one) => isAskedBy(one, contentOf(run)),
  };
}

/** The runs whose share changed most. Of two that changed about alike, the longer or the anchored one comes first. */
export function phraseTraits(before: readonly Reading[], after: readonly Reading[]): Trait[] {
  const placesIn = (side: readonly Reading[], sign: number): Place[] =>
    side.flatMap((reading) =>
      reading.pieces.map((_, from) => ({ reading, weight: sign / side.length, from })),
    );
  const found: Candidate[] = [];
  grow([], [...placesIn(before, -1), ...placesIn(after, 1)], found);
  const merit = ({ run, change }: Candidate): number =>
    Math.abs(change) * (1 + 0.03 * run.length + (kindOf(run) === "phrase" ? 0 : 0.2)) * (change > 0 ? 2 : 1);
  return found
    .filter(({ run }) => contentOf(run).some((piece) => kindOf(run) === "opening" || !isFiller(piece)))
    .sort((a, b) => merit(b) - merit(a))
    .slice(0, mostCandidates)
    .map(traitOf);
}
