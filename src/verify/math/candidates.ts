// The stretches of mathematics in a piece of prose, any of which could be its answer.
import { FUNCTIONS } from "../expression/notation.js";
import { BLANK, blank, hasProse, isEnglish, mathSpans, type Span } from "../expression/spans.js";
import { withWording } from "./wording.js";

const ASIDE = /(?<=\S) \((?!or\b|maybe|perhaps|possibly)([^()\n]{1,120})\)(?! ?[-+*/=×^])/g;
const PIECE = new RegExp(
  [
    String.raw`(\\(?:text\w*|mathrm|begin|end)\{[^{}]{0,60}\}|\\(?!implies|Rightarrow)[a-zA-Z]+|(?<=[\d)])\*\*(?=[\d(])|\d[eE][-+]?\d)`,
    String.raw`<<[^<>]{0,200}>>|<\/?[a-z|][\w|]{0,30}>|\b[Ss]tep \d+|\b(?:Option|Guess|Possibility|Candidate) \d\d?:|^ {0,8}\(?[A-J]\)(?= )|^ {0,8}\d{1,2}[.)](?= +[\p{L}*])|^ {0,8}[-*•] |\\[a-zA-Z]+`,
    // The label of a part or an equation.
    String.raw`^[ #*]{0,8}[(（]\d[)）](?=[*:]{0,3} ?(?:\p{L}{2}|\p{sc=Han}|[AI] ))|\b(?:[Pp]art|[Qq]uestion|[Cc]ase) \(?\d\)?(?![\d.,/]?\d)|\b(?:[Ee]quation|[Ff]rom|[Ii]nto) \(\d\)(?! ?[-+*/(^])`,
    String.raw`(\p{L}+(?:['’]\p{L}+)?)`,
    String.raw`(?<![\d.])\.{2,}|[.?;:](?![\d.])|(?<!\d):|!(?! ?[=/*)])|\*\*|__|=>|->|[\n#"“”${"`"}→⇒。，：—]|\p{Extended_Pictographic}`,
  ].join("|"),
  "gmu",
);

function isProseWord(word: string, before: string, after: string): boolean {
  if (
    /^[α-ωΑ-Ω]+$/.test(word) ||
    word === "pi" ||
    (FUNCTIONS.has(word) && /^ ?[(_^\d]|^ [a-z]\b/.test(after))
  )
    return false;
  if (!/^[a-zA-Z]+$/.test(word)) return true;
  if (word.length === 1)
    return (/[aAI]/.test(word) && /^ [a-zA-Z$\d]{2}/.test(after)) || /^\.[a-z]/.test(after);
  const touchesMath = /[\d^{}(+*=]$|[-+=] $/.test(before) || /^[\^_{}+*=]|^ [-+=] /.test(after);
  return word.length > 3 || !touchesMath || isEnglish(word);
}

/** The text with all but its undelimited mathematics blanked. */
function withoutProse(text: string): string {
  const characters = text
    .replace(ASIDE, (aside: string, inner: string, index: number) => {
      const followsValue = /\d/.test(text.charAt(index - 1)) && !/^[a-zA-Z] ?[-+]/.test(inner);
      return followsValue || hasProse(inner) ? blank(aside) : aside;
    })
    .replace(PIECE, (piece: string, kept: string | undefined, word: string | undefined, index: number) => {
      const end = index + piece.length;
      const prose = word
        ? isProseWord(word, text.slice(Math.max(0, index - 2), index), text.slice(end, end + 4))
        : !kept;
      return prose ? blank(piece) : piece;
    })
    .split("");
  // A bracket with no partner, or a comma outside brackets, belongs to the sentence.
  let open: number[] = [];
  for (let index = 0; index <= characters.length; index++) {
    const character = characters[index] ?? BLANK;
    if ("([{".includes(character)) open.push(index);
    else if (")]}".includes(character) && open.pop() === undefined) characters[index] = BLANK;
    else if (character === "," && open.length === 0 && !/[\d\\-]/.test(characters[index + 1] ?? ""))
      characters[index] = BLANK;
    else if (character === BLANK && open.length > 0) {
      for (const place of open) characters[place] = BLANK;
      open = [];
    }
  }
  return characters.join("");
}

const LEADING = /^(?:[\s=≈*/×÷^:,~_&|>](?<!^\|(?=.*\|))|[-+−–](?= )|\.(?!\d))+/;
const TRAILING = /(?<![-\s=+*/×÷^:,.$_&\\<>−–])[-\s=+*/×÷^:,.$_&\\<>−–]+$/;

function plainCandidates(text: string, masked: string): Span[] {
  const found: Span[] = [];
  for (const { 0: run, index } of withoutProse(masked).matchAll(/[^\0]+/g)) {
    // The hyphen of `COVID-19` is no minus sign.
    const hyphen = run.startsWith("-") && /[a-zA-Z]/.test(text.charAt(index - 1)) ? 1 : 0;
    // The number in `Day 1 = 12` is part of a label.
    const label = /[a-zA-Z]/.test(text.charAt(index - 1)) ? (/^ \d+ ?=/.exec(run)?.[0].length ?? 0) : 0;
    const skipped = hyphen + label;
    const start = index + skipped + (LEADING.exec(run.slice(skipped))?.[0].length ?? 0);
    const whole = text.slice(start, index + run.length);
    const body = /\d\.\.\.$/.test(whole.trimEnd()) ? whole.trim() : whole.replace(TRAILING, "");
    if (/[\p{L}\p{N}∞∅]/u.test(body))
      found.push({ start, end: start + body.length, text: body.replace(/(?<!\\)\$/g, "\\$") });
  }
  return found;
}

/** In order. The cost grows faster than the text, so callers pass a few thousand characters at most. */
export function candidatesIn(text: string): Span[] {
  const { spans, rest } = mathSpans(text);
  const all = [...spans, ...plainCandidates(text, rest)].sort((a, b) => a.start - b.start);
  return withWording(text, all);
}
