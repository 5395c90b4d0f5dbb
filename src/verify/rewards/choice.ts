import { z } from "zod";
import { defineBuiltIn } from "../built-in.js";
import { picksIn } from "./choice-picks.js";
import { choicesOf, goldLetter, letterOfLabel } from "./choice-question.js";

const longest = 20_000;

export const choiceReward = defineBuiltIn({
  options: z.object({
    /** The index of the first option, where the gold is a number. */
    firstIndex: z.literal([0, 1]).default(0),
  }),
  runs: "inline",
  create: ({ firstIndex }) => ({
    score({ response, row }) {
      const choices = choicesOf(row);
      const gold = goldLetter(row, choices, firstIndex);
      if (!gold)
        return { score: null, reason: "the row's answer is not the letter, index or text of one option" };
      const [answer, ...others] = picksIn(response.slice(-longest), choices, (label) =>
        letterOfLabel(label, row),
      );
      if (answer === undefined) return { score: 0, reason: "no option is chosen" };
      if (others.length > 0)
        return { score: 0, reason: `several options: ${[answer, ...others].join(", ")}` };
      const isRight = answer === gold;
      return {
        score: Number(isRight),
        answer,
        reason: isRight ? `chose ${gold}` : `chose ${answer}, not ${gold}`,
      };
    },
  }),
});
