// Counting words and sentences. Every pattern here takes time linear in the text.

import { wordsOf } from "../../data/words.js";

export const WORD_CHARACTER = "[\\p{L}\\p{M}\\p{N}_]";

export function count(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}

export function countWords(text: string): number {
  return wordsOf(text).length;
}

export function isUpperCase(text: string): boolean {
  return /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);
}

export function isLowerCase(text: string): boolean {
  return /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text);
}

/** Words as the Penn Treebank cuts them: a hyphen joins, and a clitic such as N'T or 'S stands alone. */
export function countCapitalWords(text: string): number {
  return text
    .replace(/(n't|'(?:s|m|d|ll|re|ve))\b/gi, " $1")
    .replace(/\b(can(?=not\b)|gon(?=na\b)|got(?=ta\b)|wan(?=na\b))/gi, "$1 ")
    .split(/[\s;@#$%&?!*()[\]{}<>"“”‘’«»`]|[,:](?!\d)|--|\.\./)
    .filter(isUpperCase).length;
}

/** `text` without any of `characters` at its ends. */
export function trimCharacters(text: string, characters: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && characters.includes(text.charAt(start))) start++;
  while (end > start && characters.includes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

const TITLE = /^(?:mr|mrs|ms|dr|prof|st|jr|sr|vs|gen|sen|rep|lt|col|ft|v)$/i;
const ABBREVIATION = /^(?:(?:\p{L}\.){1,4}\p{L}|ph\.d|inc|ltd|co|corp|ave|jan|feb|aug|sept?|oct|nov|dec)$/iu;
const COMMON_OPENER = /^(?:The|This|That|These|It|He|She|They|We|I|In|But|However|If|While|When)\b/;
const CLOSERS = `"')]}*”’`;

function endsSentence(token: string, next: string): boolean {
  const bare = trimCharacters(token, CLOSERS);
  if (/[!?]$/.test(bare)) return true;
  if (!bare.endsWith(".") || bare.endsWith("..")) return false;
  const word = trimCharacters(bare.slice(0, -1), `(["'*“‘`);
  if (TITLE.test(word)) return false;
  if (ABBREVIATION.test(word) || /^\p{L}$/u.test(word)) return COMMON_OPENER.test(next);
  return !(/^[\d.,-]+$/.test(word) && /^\p{Ll}/u.test(next));
}

/**
 * Rules that approximate Punkt, the trained splitter behind IFEval's published figures. As there, a line
 * break alone ends nothing, and the number of a list item ends a sentence.
 */
export function countSentences(text: string): number {
  const tokens = text.match(/\S+/g) ?? [];
  return tokens.filter((token, index) => {
    const next = tokens[index + 1];
    return next === undefined || endsSentence(token, next);
  }).length;
}
