// Requests and answers from the user's file, cut down to plain sentences that constraints can be put on.
import { InputError } from "../../../base/errors.js";
import { completionText } from "../../completions.js";
import { asTurns } from "../../messages.js";
import type { Row } from "../../types.js";
import { copiedRuns, lowerWords, wordsOf } from "../../words.js";
import type { Writing } from "./writings.js";

/** An answer is cut once it has so many words. A longer one costs more to train on, and teaches no more of form. */
const enoughWords = 26;
/** Longer sentences are passed over, if enough shorter ones remain. */
const longSentence = 20;
const leastSentences = 2;

/** Without markup, headings, lines that say the request back, and a last sentence that was cut off. */
function plainSentences(request: string, answer: string): string[] {
  const lines = answer
    .replace(/^\s*(?:\d+[.)]|[-•])\s/gm, "")
    .replace(/[*_#`"“”[\]<>{}\\]/g, "")
    .split(/\s*\n\s*|(?<=[a-z]{3}[.!?])\s+/)
    .map((line) => line.replace(/\s+/g, " ").trim())
    .filter((line, place, all) => (place < all.length - 1 ? /[^:]$/ : /[.!?]$/).test(line));
  const asked = lowerWords(request);
  const usable = [...new Set(lines)].filter((line) => {
    const words = lowerWords(line);
    return words.length >= 5 && /[a-z]/.test(line) && copiedRuns(words, asked).length === 0;
  });
  const short = usable.filter((line) => wordsOf(line).length <= longSentence);
  const sentences: string[] = [];
  for (const line of short.length >= leastSentences ? short : usable) {
    sentences.push(line.replace(/(?<![.!?])[,;]?$/, "."));
    if (sentences.length >= leastSentences && wordsOf(sentences.join(" ")).length >= enoughWords) break;
  }
  return sentences;
}

export function writingsOf(rows: readonly Row[]): Writing[] {
  const writings = rows.flatMap((row) => {
    const request = asTurns(row.prompt).at(-1)?.content.trim() ?? "";
    const sentences = plainSentences(request, completionText(row));
    return sentences.length >= leastSentences ? [{ request, sentences }] : [];
  });
  if (writings.length > 0) return writings;
  throw new InputError(
    `task:instructions: no completion in its file has ${leastSentences} whole English sentences. Give longer answers.`,
  );
}
