import { z } from "zod";
import { defineBuiltIn } from "../built-in.js";
import { attempt, withBudget } from "../expression/limits.js";
import { problemText } from "../expression/problem.js";
import type { RewardInput, Verdict } from "../types.js";
import { type Answer, readAnswer, sameAnswer } from "./answer.js";
import { partsOf, readGold } from "./gold.js";
import { judge } from "./judge.js";

const options = z.object({
  /** Give nothing for an answer that is only the last value, with no box, tag, `####` or "the answer is". */
  requireMarker: z.boolean().default(false),
  /** What a gold that is a list means: every part is needed, or any one of them is right. */
  goldList: z.enum(["all", "any"]).default("all"),
});

const MAX_ALTERNATIVES = 16;

/** A problem's completions are scored one after another, so its gold is read once. */
let latest: { answer: unknown; golds: Answer[] } | undefined;

function goldsOf(choices: unknown[]): Answer[] {
  const [answer] = choices;
  const isText = choices.length === 1 && typeof answer === "string";
  if (isText && latest?.answer === answer) return latest.golds;
  const golds = withBudget(() => choices.flatMap((gold) => readGold(gold) ?? []));
  if (isText) latest = { answer, golds };
  return golds;
}

function score(input: RewardInput, { requireMarker, goldList }: z.output<typeof options>): Verdict {
  const { response, row, truncated } = input;
  const choices = goldList === "any" ? partsOf(row.answer) : [row.answer];
  if (choices.length > MAX_ALTERNATIVES)
    return { score: null, reason: `the gold lists over ${MAX_ALTERNATIVES} answers` };
  const golds = goldsOf(choices);
  if (golds.length === 0) {
    const missing = row.answer === undefined || row.answer === null;
    return {
      score: null,
      reason: missing ? "the row has no answer" : "the row's answer is empty or malformed",
    };
  }
  return withBudget(() =>
    judge(golds, { response, prompt: problemText(input.prompt), truncated, requireMarker }),
  );
}

/** Whether two extracted answers have the same value. Neither is treated as the gold. */
export function sameMathAnswer(first: string, second: string): boolean {
  const same = (): boolean => {
    const [a, b] = [readAnswer(first, "answer"), readAnswer(second, "answer")];
    return sameAnswer(a, b) && sameAnswer(b, a);
  };
  return first === second || (withBudget(() => attempt(same)) ?? false);
}

export const mathReward = defineBuiltIn({
  options,
  runs: "inline",
  create: (settings) => ({ score: (input) => score(input, settings), sameAnswer: sameMathAnswer }),
});
