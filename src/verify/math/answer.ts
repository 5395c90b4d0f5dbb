// An answer's text, the ways in which it can be read, and whether two answers are the same.
import { attempt } from "../expression/limits.js";
import { plainCharacters, SIGNS, SYMBOLS, withoutLayout } from "../expression/notation.js";
import { valueInWords } from "../expression/number-words.js";
import { parseLatex } from "../expression/parse.js";
import { MAX_LENGTH } from "../expression/tokens.js";
import { type Node, symbol } from "../expression/tree.js";
import { QUALIFIER } from "../expression/units.js";
import { choiceOf, compoundOf, numeralOf, sameTime, timeOf } from "./forms.js";
import { piecewiseOf, samePiecewise } from "./piecewise.js";
import { areOpposed, sameVerdict, unwrapped } from "./sentences.js";
import { sameNode } from "./structure.js";

export interface Answer {
  /** As it was written. */
  text: string;
  /** With no markup. */
  words: string;
  /** The likeliest first. None if it can't be parsed, and then only its words can match. */
  readings: Node[];
  /** Where a function is said to hold, as in `for all x > 0`. */
  domain?: string | undefined;
}

const TEXT_COMMAND =
  /\\(?:text(?:bf|it|rm|normal|sf|tt|up)?|mbox|hbox|emph|mathrm|operatorname)\s?\{([^{}]*)\}/g;
const DOMAIN = String.raw`(?:\\in|∈)\s*(?:ℝ|\\mathbb\s?\{?[ZNQC]\}?|[ZNRℤℕ])(?:[_^]\{?[0+*]\}?)?`;
/** Closing remarks that narrow nothing: `for all x`, `k \in \mathbb{Z}`, `where c is a constant`. */
const REMARK = new RegExp(
  String.raw`(?<=\S)[\s,;]{0,8}(?:\\text\{\s*)?(?:\(?(?:\bfor (?:all|any|every|some)\b|\\forall)[a-zA-Z\s{}\\,∈ℝ^+]*\)?` +
    String.raw`|(?:[,(]|\bwhere\b|\bfor\b)[\s}]*[a-zA-Z](?:,\s?[a-zA-Z])?\s*${DOMAIN}\s*\)?` +
    String.raw`|\bwhere\b[\s}]*[a-zA-Z]\s*(?:\\text\{)?\s*is (?:an?|any)(?: arbitrary| real)? (?:integer|constant|number)\.?\s*\}?` +
    String.raw`|\brespectively\.?\s*\}?)$`,
);
/** The closing range of a function's definition. */
const FOR_ALL =
  /(?<=[)}\w] ?=.{1,200})[\s,;]{1,8}(?:\\text\{\s*)?(?:for (?:all|any|every)\b|\\forall)[\s}]*([a-z]\s*(?:[<>≤≥≠∈]|\\(?:[gln]eq?|in)\b)[^=]{1,30})$/;
/** Without a modulus, `f(x) ≡ 1` says that the two are equal everywhere. */
const IDENTITY = /(?<=(?:[a-zA-Z]\([a-z, ]{1,8}\)|^[fghPQ]) ?)(?:\\equiv|≡)(?!.*mod)/g;
const FILLER =
  /^(\\text\w*\{)?\s*(?:(?:the )?(?:final )?answer(?: is)?:?|only|about|approximately|approx\.|exactly|roughly)(?![a-z])/i;
const NOTHING =
  /^(?:none|no (?:real )?(?:solutions?|roots?)(?: exists?)?|(?:the )?empty set|dne|does not exist)$/i;
const EVERYTHING = /^(?:the set of )?all real(?:s| numbers| values)?(?: (?:of )?[a-z])?$/i;

/** Closing marks that are no punctuation: the prime of `A'`, and the dots of a list that goes on. */
const MEANT_ENDING = /((?<=\b[A-Za-z]|\))'+|, ?\.\.\.)[ .]*$/;

function plainWords(latex: string): string {
  const words = latex.includes("\\")
    ? latex.replace(TEXT_COMMAND, " $1 ").replace(TEXT_COMMAND, " $1 ")
    : latex;
  const spaced = words.replace(/\s+/g, " ");
  const bare = spaced.replace(/^[ "'“`]+|(?<![ .,"'”`])[ .,"'”`]+$/g, "");
  const ending = /^ ?'/.test(spaced) ? undefined : MEANT_ENDING.exec(spaced.slice(-12))?.[1];
  return (bare + (ending ?? "")).replace(/^\{([^{}]*)\}$/, "$1").trim();
}

function parse(latex: string, groupDigits = true): Node[] {
  const node = attempt(() => parseLatex(latex, groupDigits));
  return node ? [node] : [];
}

/** For a model's answer that has words or working in front: `The area is 5`, `3 x 4 = 12`. */
function endingOf(latex: string, words: string): Node[] {
  const sign = latex.lastIndexOf("=");
  const head = sign > 0 ? latex.slice(0, sign) : (/^[\p{L} ']+(?: is| are|:) /u.exec(words)?.[0] ?? "");
  if (
    !head ||
    /[<>≠≤≥!;]|,\s|\\[lgn]eq?\b|\b(?:or|and|if)\b/.test(head) ||
    (sign < 0 && QUALIFIER.test(head))
  )
    return [];
  return parse(sign > 0 ? latex.slice(sign + 1) : words.slice(head.length));
}

function readingsOf(latex: string, words: string, role: "gold" | "answer"): Node[] {
  if (NOTHING.test(words) || /^\\\{\s*\\\}$/.test(latex)) return [symbol("∅")];
  if (EVERYTHING.test(words)) return [symbol("ℝ")];
  const spelled = valueInWords(words);
  if (spelled !== undefined) return parse(spelled);
  // `3 out of 8` is a share, or a count.
  const [, part, whole] = /^(\d+) out of (\d+)$/.exec(words) ?? [];
  if (part) return [...parse(`${part}/${whole}`), ...(role === "answer" ? parse(part) : [])];
  const readings = parse(latex);
  const inner = /[a-z]{3} /i.test(words) ? unwrapped(words) : undefined;
  if (inner !== undefined) readings.push(...parse(inner));
  // `100,200` is one number or two.
  if (/\d,[1-9]\d\d/.test(latex) && !/\d,0\d\d/.test(latex)) readings.push(...parse(latex, false));
  // A decimal comma. A gold such as `5,15` is far more often a list.
  if ((role === "answer" && /^-?\d+,\d\d?$/.test(latex)) || /^-?0,\d\d+$/.test(latex)) {
    readings.push(...parse(latex.replace(",", ".")));
  }
  if (readings.length > 0) return readings;
  const rest = choiceOf(words)?.rest ?? /^(\d+)(?::00)? ?(?:[ap]\.? ?m|o'clock)$/i.exec(words)?.[1];
  if (rest) return parse(rest);
  return role === "answer" ? endingOf(latex, words) : [];
}

export function readAnswer(text: string, role: "gold" | "answer"): Answer {
  if (text.length > 2 * MAX_LENGTH) return { text, words: text, readings: [] };
  // Most answers are whole numbers, which need none of what follows.
  if (/^\d{1,100}$/.test(text))
    return { text, words: text, readings: [{ kind: "number", value: { n: BigInt(text), d: 1n } }] };
  let latex = withoutLayout(
    text.replace(/^\s*\*\*(.+)\*\*\s*$/s, "$1").replace(/\s+/g, (run) => run.slice(-1)),
  );
  if (/[a-z]{3}|∈|\\in/.test(latex)) latex = latex.replace(FILLER, "$1").replace(REMARK, "").trim();
  const range = /for |forall/.test(latex) ? FOR_ALL.exec(latex) : null;
  latex = latex.slice(0, range?.index).replace(IDENTITY, "=");
  const words = plainWords(latex);
  const choice = /^[(A-JOC]/.test(words) ? choiceOf(words) : undefined;
  const readings = choice?.rest ? parse(choice.rest) : readingsOf(latex, words, role);
  // `5 m` is five metres, unless it stands in a gold's own mathematics as a product.
  const measure = /^([\d.,/]+) ([mgshL]|m\/s)((?<=m|m\/s)\^\{?[23]\}?)?$/.exec(
    role === "gold" ? plainCharacters(text) : latex,
  );
  if (measure) readings.push(...parse(`${measure[1]}\\text{${measure[2]}}${measure[3] ?? ""}`));
  return { text, words, readings, domain: range?.[1] };
}

/** Whether an answer is prose, such as a name or a day, rather than mathematics. */
export function isProse({ words, readings }: Answer): boolean {
  const [first] = readings;
  return first ? first.kind === "words" : /^[\p{L}\d ,.'-]+$/u.test(words) && /\p{L}{3}/u.test(words);
}

/** Without the spaces that separate nothing. */
function compact(words: string): string {
  return words.replace(/(?<!\d) | (?!\d)/g, "");
}

/** For mathematics that can't be parsed: one spelling of each sign. */
function spelling(words: string): string {
  const signs = words.replace(
    /\\([a-zA-Z]+)/g,
    (command, name: string) => SIGNS.get(name) ?? SYMBOLS.get(name) ?? command,
  );
  return compact(
    signs
      .replaceAll("\\forall", "∀")
      .replaceAll("\\exists", "∃")
      .replace(/(?<=[_^])\{(\w)\}/g, "$1"),
  );
}

export function sameWords(gold: Answer, answer: Answer): boolean {
  if (gold.domain && answer.domain && spelling(gold.domain) !== spelling(answer.domain)) return false;
  if (!isProse(gold) && !isProse(answer)) {
    // `32, 349` is two numbers, even though it has the characters of one.
    const bothParsed = gold.readings.length > 0 && answer.readings.length > 0;
    return bothParsed ? gold.words === answer.words : spelling(gold.words) === spelling(answer.words);
  }
  const [a, b] = [gold, answer].map(({ words }) => compact(words.toLowerCase().replace(/^(?:an?|the) /, "")));
  return a === b;
}

function sameText(gold: string, answer: string): boolean {
  return sameAnswer(readAnswer(gold, "gold"), readAnswer(answer, "gold"));
}

/** Call this within a budget. It may throw a MathFault once that is spent. */
export function sameAnswer(gold: Answer, answer: Answer): boolean {
  if (sameWords(gold, answer)) return true;
  if (/^[1-9]\d*$/.test(gold.words) && /^[1-9]\d*$/.test(answer.words)) return false;
  if (gold.domain && answer.domain && !sameText(gold.domain, answer.domain)) return false;
  if (areOpposed(gold.words, answer.words)) return false;
  if (sameVerdict(gold.words, answer.words)) return true;
  const [goldCases, cases] = [piecewiseOf(gold.words), piecewiseOf(answer.words)];
  if (goldCases && cases) return samePiecewise(goldCases, cases, sameText);
  const [goldChoice, choice] = [choiceOf(gold.words), choiceOf(answer.words)];
  // Lower-case letters are variables as often as choices, so only a gold in capitals or brackets is one.
  if (goldChoice && choice && !/^[a-j]$/.test(gold.words)) {
    // The letter may only be a label, as in `C: y = 2x`, so what follows it must agree too.
    const restsAgree = !goldChoice.rest || !choice.rest || sameText(goldChoice.rest, choice.rest);
    return goldChoice.letter.toUpperCase() === choice.letter.toUpperCase() && restsAgree;
  }
  const [goldTime, time] = [timeOf(gold.words), timeOf(answer.words)];
  if (goldTime && time) return sameTime(goldTime, time);
  const compound = compoundOf(gold.words);
  if (compound && compound === compoundOf(answer.words)) return true;
  const [goldNumeral, numeral] = [numeralOf(gold.words), numeralOf(answer.words)];
  if (goldNumeral && numeral && (goldNumeral.base || numeral.base)) {
    return (
      goldNumeral.digits === numeral.digits &&
      (goldNumeral.base ?? numeral.base) === (numeral.base ?? goldNumeral.base)
    );
  }
  return gold.readings.some((a) => answer.readings.some((b) => sameNode(a, b)));
}
