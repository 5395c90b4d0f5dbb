import { z } from "zod";
import { defineBuiltIn } from "../built-in.js";
import { markedAnswers, quoted, taggedAnswers } from "./marked.js";

/** The accepted answers: one value, or each value of a list. A solution that ends in `#### x` means x. */
function goldsOf(answer: unknown): string[] {
  return (Array.isArray(answer) ? answer : [answer])
    .filter((gold) => ["string", "number", "bigint", "boolean"].includes(typeof gold))
    .map((gold) =>
      String(gold)
        .replace(/^.*\n#### /s, "")
        .trim(),
    )
    .filter(Boolean);
}

/** Without the emphasis, quotes and full stop that a sentence puts around an answer. */
function unwrapped(answer: string): string {
  const bare = answer.replace(/^\\text\{(.*)\}$/, "$1").replace(/^[*_`"“]{1,4}/, "");
  return bare.replace(/[*_`"”.]{1,5}$/, "");
}

/** Without a full stop, and only such marks as close what they opened: in `_id` or `a*` the mark is part of it. */
function unwrappedPairs(answer: string): string {
  return answer
    .replace(/\.$/, "")
    .replace(/^\\text\{(.*)\}$/, "$1")
    .replace(/^([*_`"]{1,4})(.+?)\.?\1$|^“(.+?)\.?”$/, "$2$3");
}

export const exactReward = defineBuiltIn({
  options: z.object({
    ignoreCase: z.boolean().default(false),
    /** Also read the answer from a box, `####` or "the answer is". */
    extract: z.boolean().default(false),
  }),
  runs: "inline",
  create({ ignoreCase, extract }) {
    const normal = (text: string, unwrap = unwrapped): string => {
      const spaced = (extract ? unwrap(text.trim()) : text).normalize("NFC").replace(/\s+/g, " ").trim();
      return ignoreCase ? spaced.toLowerCase() : spaced;
    };
    const sameAnswer = (first: string, second: string): boolean => normal(first) === normal(second);
    return {
      sameAnswer,
      score({ response, row }) {
        const golds = goldsOf(row.answer);
        const [gold] = golds;
        if (gold === undefined)
          return { score: null, reason: "the row has no answer that is text or a number" };
        const isGold = (text: string): boolean =>
          golds.some((one) =>
            [normal(text), normal(text, unwrappedPairs)].includes(normal(one, unwrappedPairs)),
          );
        const marked = isGold(response) ? [] : (extract ? markedAnswers : taggedAnswers)(response);
        const answer = marked.at(-1) ?? response.trim();
        if (answer === "") return { score: 0, reason: "no answer" };
        const last = normal(answer);
        if (marked.some((other) => normal(other) !== last))
          return { score: 0, reason: "several different answers" };
        if (isGold(answer)) return { score: 1, answer, reason: "equals the gold answer" };
        return { score: 0, answer, reason: `${quoted(answer)} is not ${quoted(gold)}` };
      },
    };
  },
});
