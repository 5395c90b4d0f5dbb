// Answers that are wrapped in a sentence: a value, a range of numbers, or a yes.
import { hasProse } from "../expression/spans.js";
import { QUALIFIER } from "../expression/units.js";

const SUBJECT = /^(?:the|all|there)\b[\p{L} '-]*?(?: [a-zA-Z])? (?:is|are|equals):? (?:exactly )?/iu;
const PREDICATE = / (?:is|are) the (?:only |unique )?(?:solutions?|roots?|answers?|possibilit(?:y|ies))$/i;
const COUNTED = /(?<=^\d+) such [a-z]+$/;
const SUCH_THAT = "(?: (?:of )?[a-z](?=,? [a-z]{3}))?,? (?:(?:with|such that|satisfying|where|for which) )?";
const ALL = "^(?:for )?(?:all |any |every |the )?";
const REALS = new RegExp(
  `${ALL}(?:real numbers?|reals?|real values?|values?)${SUCH_THAT}(?=.*[<>≤≥\\\\])`,
  "i",
);
/** Over the reals, "integers" would narrow the answer, so the variable must be one that stands for an integer. */
const INTEGERS = new RegExp(
  `${ALL}(?:(?:positive )?integers?|natural numbers?|all)${SUCH_THAT}(?=(?:\\d+ ?\\S+ ?)?[kmn] ?[<>≤≥\\\\])`,
  "i",
);

/** The mathematics in `The only solution is (7, 4)` or `All integers n with n ≥ 6`. */
export function unwrapped(words: string): string | undefined {
  const subject = SUBJECT.exec(words)?.[0] ?? "";
  if (QUALIFIER.test(subject.replace(/\b(?:only|least)\b/gi, ""))) return undefined;
  const rest = words
    .slice(subject.length)
    .replace(PREDICATE, "")
    .replace(COUNTED, "")
    .replace(REALS, "")
    .replace(INTEGERS, "");
  return rest === words || hasProse(rest.replace(/ (?:and|or) /g, " ")) ? undefined : rest;
}

/** Whether one speaks of a least value and the other of a greatest. */
export function areOpposed(first: string, second: string): boolean {
  const side = (words: string): number =>
    Number(/\b(?:maxim|greatest|largest)/i.test(words)) - Number(/\b(?:minim|least|smallest)/i.test(words));
  return side(first) * side(second) < 0;
}

const VERDICT =
  /^(yes|no|true|false)(?:$|(?: ?[,.;:!(-] ?| (?=(?:it|there|they|we|so)\b))([\p{L} ,.'()-]+)$)/iu;

/** The word that opens `Yes` or `Yes, it can be tiled`, unless what follows it wavers or gives a value too. */
function verdictOf(words: string): { word: string; isBare: boolean } | undefined {
  const [, opening, rest] = VERDICT.exec(words) ?? [];
  const word = opening?.toLowerCase();
  if (!word || rest === undefined) return word ? { word, isBare: true } : undefined;
  const wavers = /\b(?:or|but|maybe|perhaps|unless|if|depends|sometimes|only|yes|no(?! \w))\b/i;
  const opposite =
    word === "yes" || word === "true" ? /\b(?:not?|cannot|never|false|impossible)\b|n't/i : /^true\b/i;
  return wavers.test(rest) || opposite.test(rest) ? undefined : { word, isBare: false };
}

/** Two sentences may agree on their first word and nothing else, so one side must be that word alone. */
export function sameVerdict(gold: string, answer: string): boolean {
  const [first, second] = [verdictOf(gold), verdictOf(answer)];
  return !!first && !!second && first.word === second.word && (first.isBare || second.isBare);
}
