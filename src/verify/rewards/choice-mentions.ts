// Finds where a text names an option, by its letter or by its words.
import { escapeRegExp } from "../../base/regexp.js";
import { type Choices, letterOfText, plainText } from "./choice-question.js";

/** A letter that stands alone. "A" before a noun and "I" before a verb are words, and "E. coli" is a name. */
const letter =
  /(?<![\p{sc=Latin}\p{sc=Greek}\d'’°\\.-])(?![AI] (?!(?:is|or|and|because|since|as|seems)\b)[a-z]|I['’])([A-Z])(?![\p{sc=Latin}\d'’]|-[a-z]|\.[a-zA-Z])|(?<![\w)])\(([a-z])\)/gu;
/** What surrounds a unit, as in "20 J", or a variable, as in "Q = hA". */
const beforeSymbol = /(?:\d {0,3}|[=+×·^] ?|\w\(|\d ?[a-z]{1,4}\/)$/;
const afterSymbol = /^(?: ?[=+×·^<>≈°]|\(\w|\/[a-z])/;
const hedge =
  /\b(?:or|and|also|maybe|perhaps|possibly|alternatively|could be|might be)\W{0,4}(?:(?:option|choice) \(?)?$/i;
const denial =
  /(?:\bnot|n['’]t|\bnever|\bexcept|\beliminate|\brule out)(?: be| choose| pick)?\W{0,3}(?:(?:option|choice) \(?)?$/i;
const denied =
  /^\W{0,2} (?:is|was|seems) (?:not|wrong|incorrect|false)\b|^\W{0,2} (?:isn['’]t|can['’]t|cannot)/i;
const affirmed =
  /^\W{0,2} (?:(?:is|seems|looks|would be) (?:also |the |my |most |equally )*(?:correct|right|best|true|answer|choice|likely|possible|too(?! \w))|fits|works|too)\b/i;
const cited = /\b(?:options?|choices?|letter|answer|choose|pick|select|go with|going with|say)\W{1,3}$/i;
const concluded =
  /(?:\b(?:(?:option|choice|one|it|that) (?:is|(?:must|should|would|has to) be)|it['’]s|so|thus|hence|therefore|probably|definitely|think)|:)\W{1,3}$/i;

interface Mention {
  letter: string;
  before: string;
  after: string;
  /** Written as options are: `(B)` or `B)`. */
  bracketed: boolean;
}

function mentionsIn(text: string, choices: Choices): Mention[] {
  return [...text.matchAll(letter)]
    .map((match) => {
      const before = text.slice(Math.max(0, match.index - 30), match.index);
      const after = text.slice(match.index + match[0].length, match.index + 40);
      const bracketed = match[2] !== undefined || (after.startsWith(")") && /(?:^|\s)\(?$/.test(before));
      return { letter: (match[1] ?? match[2] ?? "").toUpperCase(), before, after, bracketed };
    })
    .filter(({ letter, before, after }) => {
      const isSymbol = beforeSymbol.test(before) || afterSymbol.test(after);
      return choices.has(letter) && !isSymbol && !denial.test(before) && !denied.test(after);
    });
}

/** Whether a letter that follows a pick is offered too, and not just spoken of, as in "C. A is even." */
function isAlsoOffered({ before, after }: Mention): boolean {
  if (affirmed.test(after)) return true;
  const isSubject = /^\)? (?:and \S+ )?(?:is|are|was|has|does)\b/.test(after);
  if (hedge.test(before)) return !(isSubject && /\band\b/.test(before));
  if (isSubject) return false;
  return /^[\W\d]*$/.test(before) || (/(?:[\n(]|[,;] ?)$/.test(before) && /^(?:[).:,]|\s*$)/.test(after));
}

/** The letters that `text` picks if it opens with one: that one, and any that it hedges with. */
export function openingLetters(text: string, choices: Choices): string[] | undefined {
  const alone = /^[([{]?([a-z])[)\]}]?[.!]?$/i.exec(text)?.[1]?.toUpperCase();
  if (alone && choices.has(alone)) return [alone];
  if (letterOfText(text, choices)) return undefined;
  const rest = text.replace(/^(?:option|choice|letter) /i, "").replace(/^([a-z])\)/, "($1)");
  const [first] = mentionsIn(rest.slice(0, 60), choices);
  if (!first || !/^[([]?$/.test(first.before)) return undefined;
  // "A is the area" opens with a variable.
  if (/^ is (?:the|an?|given|equal|defined)\b/.test(first.after) && !affirmed.test(first.after))
    return undefined;
  const tail = rest.replace(/^[([]?.[)\]]?/, "").replace(/^[.:]/, "");
  const own = plainText(choices.get(first.letter) ?? "");
  const line = tail.split("\n")[0] ?? "";
  // The option's own text may hold letters, as "Vitamin C" and "Both A and B" do.
  const isOwn = own !== "" && plainText(line).startsWith(own);
  const contradiction = isOwn ? undefined : letterOfText(line, choices);
  // An explanation names other options in order to dismiss them.
  const [unexplained = ""] = (isOwn ? tail.trimStart().slice(own.length) : tail).split(
    /\b(?:because|since|whereas|while)\b/i,
  );
  const others = mentionsIn(unexplained, choices).filter(isAlsoOffered);
  return [first.letter, ...(contradiction ? [contradiction] : []), ...others.map((other) => other.letter)];
}

/** Blanks the options that hold a letter of their own, such as "Vitamin C". */
function withoutOptions(text: string, choices: Choices): string {
  return [...choices.values()]
    .filter((option) => option.length > 3 && mentionsIn(option, choices).length > 0)
    .reduce((rest, option) => rest.replace(new RegExp(`${escapeRegExp(option)}\\b`, "gi"), "…"), text);
}

function namesAnOption({ before, after, bracketed }: Mention): boolean {
  const endsClause = /^ ?(?:[.,;:!\n]|$|or\b|because\b|since\b)/.test(after);
  const startsLine = /(?:^|\n) ?$/.test(before);
  return (
    bracketed ||
    cited.test(before) ||
    affirmed.test(after) ||
    (endsClause && (startsLine || concluded.test(before)))
  );
}

/** The letters that a passage uses as options' names, and those that it offers beside them. Any other is a stray. */
export function citedLetters(text: string, choices: Choices): string[] {
  const mentions = mentionsIn(withoutOptions(text, choices), choices);
  // With no formula about, the letter in "The planet is B." can only be an option.
  const isPlain = !/[\d=]|\b(?:where|let|unit|symbol)\b/i.test(text);
  const isNamed = (mention: Mention): boolean =>
    namesAnOption(mention) ||
    (isPlain && mention.before.endsWith(" is ") && /^(?:[.,]|$)/.test(mention.after));
  if (!mentions.some(isNamed)) return [];
  const isListed = ({ before, after }: Mention): boolean =>
    hedge.test(before) || /[A-Z]\)?[,/] ?$/.test(before) || /^(?:[,/] ?| or )\(?[A-Z]\b/.test(after);
  return mentions.filter((mention) => isNamed(mention) || isListed(mention)).map(({ letter }) => letter);
}

/** The options whose text is in a passage that denies nothing. */
export function quotedOptions(text: string, choices: Choices): string[] {
  if (/\b(?:not|never)\b|n['’]t\b/i.test(text)) return [];
  const words = (passage: string): string => ` ${plainText(passage).replace(/[.,;:!?](?= |$)/g, "")} `;
  const passage = words(text);
  return [...choices]
    .filter(([, option]) => option !== "" && passage.includes(words(option)))
    .map(([key]) => key);
}
