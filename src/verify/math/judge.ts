// From a response and a gold to a verdict.
import { at } from "../../base/arrays.js";
import { attempt, budgetSpent } from "../expression/limits.js";

import { literalOf } from "../expression/tree.js";
import type { Verdict } from "../types.js";
import { type Answer, isProse, readAnswer, sameAnswer, sameWords } from "./answer.js";
import { type Extraction, extract } from "./extract.js";
import { choiceOf } from "./forms.js";
import { inLightOf } from "./question.js";
import { approximates } from "./scalars.js";
import { isUnworked } from "./unworked.js";

export interface Attempt {
  response: string;
  /** The problem, as text. */
  prompt: string;
  truncated: boolean;
  requireMarker: boolean;
}

function shown(text: string): string {
  const line = text.slice(0, 200).replace(/\s+/g, " ");
  return line.length > 80 ? `${line.slice(0, 79)}…` : line;
}

/** The parts as answers, if they are all one answer, such as a fraction and its decimal. */
function agreeing(parts: string[]): Answer[] | undefined {
  const answers = [...new Set(parts)].slice(0, 6).map((part) => readAnswer(part, "answer"));
  const [first, ...others] = answers;
  if (!first || new Set(parts).size > 6) return undefined;
  const rounds = (a: Answer, b: Answer): boolean => {
    const [x, y] = [a.readings[0], b.readings[0]];
    // Two decimals that differ are two guesses.
    return !!x && !!y && !literalOf(y)?.places && approximates(x, y);
  };
  return others.every((other) => sameAnswer(first, other) || rounds(other, first) || rounds(first, other))
    ? answers
    : undefined;
}

function compare(gold: Answer, found: Extraction, prompt: string): Verdict {
  // Most right answers are the gold's own text, and need no parsing.
  if (found.parts.every((part) => part === gold.text))
    return { score: 1, answer: gold.text, reason: `${shown(gold.text)} matches ${shown(gold.text)}` };
  const together = (parts: string[]): Answer =>
    readAnswer(
      parts.map((part) => part.replace(/[,.]\s*$/, "")).join(found.joiner === "or" ? " or " : ", "),
      "answer",
    );
  const versions = agreeing(found.parts);
  const answers = [...(versions ?? []), ...(found.parts.length > 1 ? [together(found.parts)] : [])];
  // The parts of a problem may each have been boxed where they were solved.
  const boxes = [...new Set(found.boxes)];
  if (boxes.length > 1 && gold.readings[0]?.kind === "list" && boxes.length === gold.readings[0].args.length)
    answers.push(together(boxes));
  const asked = inLightOf(prompt, gold);
  const match = answers.find((answer) => sameAnswer(asked.gold, asked.read(answer)));
  const answer = (match ?? at(answers, 0)).text;
  if (match && !sameWords(gold, match) && isUnworked(gold, match, { prompt, marked: found.marked })) {
    return { score: 0, answer, reason: `${shown(answer)} is not worked out` };
  }
  if (match) return { score: 1, answer, reason: `${shown(answer)} matches ${shown(gold.text)}` };
  if (budgetSpent()) return { score: 0, answer, reason: `${shown(answer)} is too large to work out` };
  const several = !versions && gold.readings[0]?.kind !== "list";
  return {
    score: 0,
    answer,
    reason: `${several ? "several answers: " : ""}${shown(answer)} does not match ${shown(gold.text)}`,
  };
}

/** `golds` are alternatives, and there is at least one. Call this within a budget. */
export function judge(golds: Answer[], { response, prompt, truncated, requireMarker }: Attempt): Verdict {
  if (!/\S/.test(response))
    return { score: 0, reason: "no response: it is empty, or the reasoning never ended" };
  // A response that is the gold and nothing else needs no finding.
  const whole = response.trim();
  const isWhole = (gold: Answer): boolean =>
    whole.length < 2 * gold.text.length + 20 && sameWords(gold, readAnswer(whole, "answer"));
  if (!truncated && !requireMarker && golds.some(isWhole))
    return { score: 1, answer: whole, reason: "the response is the answer" };

  const wantsWords = golds.every(
    (gold) => isProse(gold) || (choiceOf(gold.words)?.rest === "" && !/^[a-j]$/.test(gold.words)),
  );
  const found = extract(response, { prompt, wantsWords, truncated });
  if (!found) return { score: 0, reason: truncated ? "cut off before a final answer" : "no final answer" };
  if (requireMarker && !found.marked) return { score: 0, reason: "no answer is marked as final" };
  const verdicts = golds.flatMap((gold) => attempt(() => compare(gold, found, prompt)) ?? []);
  const answer = found.parts.join(", ");
  return (
    verdicts.find(({ score }) => score === 1) ??
    verdicts[0] ?? { score: 0, answer, reason: `${shown(answer)} is too large to work out` }
  );
}
