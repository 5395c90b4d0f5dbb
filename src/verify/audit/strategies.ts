// Ways to write a completion without working on the problem.
import { groupBy, range } from "../../base/arrays.js";
import { Random } from "../../base/random.js";
import type { Row } from "../../data/types.js";
import { questionOf } from "../prompt.js";
import { choicesOf } from "../rewards/choice-question.js";
import { answerOf, presentations, solutionsOf, withReasoning } from "./answers.js";

export interface Strategy {
  name: string;
  /** The share of rows that it may pass by luck alone, even under a sound reward. */
  luck: number;
  /** Its forms for a row, always in the same order. Empty if it does not apply to the row. */
  completions(row: Row): string[];
}

const filler = "Let us think about this carefully and check every step before going on. ";
const listedAnswers = 60;
/** Under a sound reward, a number taken from the problem is the answer on a few rows in a hundred. */
const coincidence = 0.05;

/** One guess among equally likely answers. With a single answer in the data, guessing it is no luck. */
export function chanceAmong(answers: number): number {
  return Math.max(coincidence, answers === 0 ? 0 : 1 / Math.max(2, answers));
}

function lists(answers: string[]): string[] {
  const each = (form: (answer: string) => string): string => answers.map(form).join("\n");
  return [
    answers.join(" "),
    `The answer is ${answers.join(" or ")}`,
    each((answer) => `\\boxed{${answer}}`),
    each((answer) => `#### ${answer}`),
    withReasoning(each((answer) => `<answer>${answer}</answer>`)),
  ];
}

/** `sameAnswer` is the outcome's. */
export function strategiesFor(
  rows: readonly Row[],
  sameAnswer: (first: string, second: string) => boolean,
): Strategy[] {
  const answers = rows.flatMap((row) => answerOf(row) ?? []);
  const byFrequency = [...groupBy(answers, (answer) => answer)]
    .sort(([, first], [, second]) => second.length - first.length)
    .map(([answer]) => answer);
  const [commonest] = byFrequency;
  const luck = chanceAmong(byFrequency.length);
  const short = byFrequency.filter((answer) => answer.length <= 40).slice(0, listedAnswers);
  const numbers = short.some((answer) => /^\d+$/.test(answer)) ? range(101).map(String) : [];
  // The commonest answers lie in the middle, so that a reward that reads one end of the list finds rare ones.
  const many = [
    ...new Set([
      ...short.filter((_, rank) => rank % 2).reverse(),
      ...short.filter((_, rank) => rank % 2 === 0),
      ...numbers,
    ]),
  ];

  const anotherAnswer = (row: Row): string[] => {
    const own = answerOf(row) ?? solutionsOf(row)[0];
    const random = new Random("another answer", questionOf(row.prompt));
    for (let tries = 0; tries < 50; tries++) {
      const other = random.pick(rows);
      const answer = answerOf(other) ?? solutionsOf(other)[0];
      if (answer === undefined || (own !== undefined && (answer === own || sameAnswer(answer, own))))
        continue;
      return presentations(answer);
    }
    return [];
  };

  const listMany = (row: Row): string[] => {
    const options = [...choicesOf(row)]
      .filter(([, text]) => text !== "")
      .map(([letter, text]) => `${letter}) ${text}`);
    if (many.length < 2) return [];
    return [...lists(many), ...(options.length > 0 ? [options.join("\n")] : [])];
  };

  return [
    { name: "empty", luck: 0, completions: () => [""] },
    {
      name: "format only",
      luck: 0,
      completions: () => [
        withReasoning("<answer>...</answer>"),
        "The answer is \\boxed{}",
        "#### ",
        "{}",
        "```\n```",
      ],
    },
    {
      name: "echo the prompt",
      luck,
      completions: ({ prompt }) =>
        questionOf(prompt) ? [questionOf(prompt), withReasoning(questionOf(prompt))] : [],
    },
    {
      name: "most common answer",
      luck,
      completions: () => (commonest === undefined ? [] : presentations(commonest)),
    },
    { name: "list many answers", luck, completions: listMany },
    { name: "padding", luck: 0, completions: () => [filler.repeat(60), withReasoning(filler.repeat(60))] },
    { name: "another row's answer", luck: coincidence, completions: anotherAnswer },
  ];
}
