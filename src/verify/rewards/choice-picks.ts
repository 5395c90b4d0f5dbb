// Which options a response stands by in the end.
import { retractionIn } from "../math/stance.js";
import { citedLetters, openingLetters, quotedOptions } from "./choice-mentions.js";
import { type Choices, letterOfText, withoutMarkup } from "./choice-question.js";
import { type Mark, marksByStrength } from "./marked.js";

/** The letter of the option that has this label in the row. */
type Labels = (label: string) => string | undefined;

interface Pick {
  /** Empty if it turns every option down. */
  letters: string[];
  index: number;
  /** It gives an option's words or value, and no letter. */
  inWords: boolean;
}

const rejection =
  /\b(?:none of (?:the|these|them)\b(?! (?:other|rest|remaining))|no (?:option|choice)\b|not (?:listed|among|one of|(?:provided|given|available) (?:in|among|as))|(?:match(?:es)?|with) (?:none|any) of)/i;
const correction =
  /\b(?:wait\b|actually\b|on second thought|correction\b|(?:my|an?) (?:mistake|error)|(?:that|this)(?: is|['’]s| was) (?:wrong|incorrect|not right)|reconsider|re-?evaluat|instead\b|(?:I|we) (?:will )?(?:choose|pick|go with))/i;
const conclusion =
  /^(?:so|thus|hence|therefore)\b|\b(?:correct|best|right|closest|nearest|choose|pick|select|go with|most (?:likely|appropriate|accurate))\b/i;
/** A response of this length has no working in it, so all of it is its answer. */
const brief = 200;

function readMark({ text: written, index }: Mark, choices: Choices, labels: Labels): Pick | undefined {
  const text = withoutMarkup(written);
  const opening = openingLetters(text, choices);
  if (opening) return { letters: opening, index, inWords: false };
  const named = letterOfText(text, choices);
  if (named) return { letters: [named], index, inWords: true };
  const labelled = labels(/^(?:option |choice )?\(?(\d+)\)?\.?$/i.exec(text)?.[1] ?? "");
  const cited = labelled ? [labelled] : citedLetters(text, choices);
  if (cited.length > 0) return { letters: cited, index, inWords: false };
  const quoted = quotedOptions(text, choices);
  return quoted.length > 0 || rejection.test(text) ? { letters: quoted, index, inWords: true } : undefined;
}

/** Whether `later` takes the place of `pick`, and is not a second answer beside it. */
function supersedes(later: Pick, pick: Pick, response: string): boolean {
  const leadOf = ({ index }: Pick): string => response.slice(Math.max(0, index - 24), index + 12);
  const isFinal = (one: Pick): boolean => /\bfinal\b/i.test(leadOf(one));
  const wasTentative = pick.inWords && !later.inWords && /clos|near|approx/i.test(leadOf(pick));
  const endsInRejection = later.letters.length === 0;
  return (
    endsInRejection ||
    wasTentative ||
    (isFinal(later) && !isFinal(pick)) ||
    correction.test(response.slice(pick.index, later.index))
  );
}

/** Undefined if nothing is marked as the answer. */
function markedPicks(response: string, choices: Choices, labels: Labels): string[] | undefined {
  const known = new Map<string, Pick | undefined>();
  const read = (mark: Mark): Pick[] => {
    if (!known.has(mark.text)) known.set(mark.text, readMark(mark, choices, labels));
    const pick = known.get(mark.text);
    return pick ? [{ ...pick, index: mark.index }] : [];
  };
  const picks: Pick[] = [];
  for (const marks of marksByStrength(response)) {
    // A boxed value may be a step on the way to a letter that is stated later.
    if (picks.every((pick) => pick.inWords)) picks.push(...marks.flatMap(read));
  }
  picks.sort((a, b) => a.index - b.index);
  const lastOverruled = picks.findLastIndex((pick, place) => {
    const next = picks[place + 1];
    return next !== undefined && supersedes(next, pick, response);
  });
  const last = picks.at(-1);
  if (!last) return undefined;
  // An answer that is taken back no longer counts, and what follows is read instead.
  const afterwards = response.slice(last.index).replace(/^[^.!}\n]*/, "");
  const retraction = retractionIn(afterwards);
  if (retraction >= 0) return spokenFor(withoutMarkup(afterwards.slice(retraction)), choices);
  return picks.slice(lastOverruled + 1).flatMap((pick) => pick.letters);
}

function spokenFor(text: string, choices: Choices): string[] {
  const cited = citedLetters(text, choices);
  return cited.length > 0 ? cited : quotedOptions(text, choices);
}

function unmarkedPicks(text: string, choices: Choices, labels: Labels): string[] {
  const named = letterOfText(text, choices) ?? labels(text.replace(/^\(|[).]$/g, ""));
  if (named && text.length > 1) return [named];
  const opening = openingLetters(text, choices) ?? (named ? [named] : undefined);
  const sentences = text.split(/\n+|(?<=[a-z\d)][.!?]) /).map((sentence) => sentence.trim());
  const last = sentences.at(-1) ?? "";
  if (rejection.test(last) && spokenFor(last, choices).length === 0) return [];
  const whole = opening ?? spokenFor(text, choices);
  if (new Set(whole).size === 1 && (opening || text.length <= brief)) return whole;
  // After weighing the options, a response may conclude in its last sentence. The end of a list is no conclusion.
  const standsAlone = /^\(?[A-Z][).]?$/.test(last) && /[a-z\d][.!?:]\s*\n\s*\S+$/.test(text.slice(-brief));
  const isAnnounced = /:$/.test(sentences.at(-2) ?? "") && conclusion.test(sentences.at(-2) ?? "");
  const concluding = conclusion.test(last) || standsAlone || isAnnounced ? spokenFor(last, choices) : [];
  if (concluding.length > 0) return concluding;
  if (new Set(whole).size !== 1) return whole;
  // Long working that touches one option has not chosen it, unless it says so or comes to rest on it.
  const deciding = sentences.filter((one) => conclusion.test(one) || (one === last && /[.!]$/.test(one)));
  return spokenFor(deciding.join("\n"), choices);
}

export function picksIn(response: string, choices: Choices, labels: Labels): Set<string> {
  return new Set(
    markedPicks(response, choices, labels) ?? unmarkedPicks(withoutMarkup(response), choices, labels),
  );
}
