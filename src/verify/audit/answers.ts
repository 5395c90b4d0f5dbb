// What the audit knows of a row's right answer, whatever reward will read it.
import type { Row } from "../../data/types.js";
import { goldLetter, listedChoices } from "../rewards/choice-question.js";
import { puzzleOf } from "../rewards/countdown.js";
import { markedAnswers } from "../rewards/marked.js";

function texts(values: unknown[]): string[] {
  return values.filter((value): value is string => typeof value === "string" && value.trim() !== "");
}

/** The gold as a model would state it: a final answer without its working, or a letter. */
export function answerOf(row: Row): string | undefined {
  const choices = listedChoices(row);
  const letter = choices && goldLetter(row, choices, 0);
  if (letter) return letter;
  const gold: unknown =
    Array.isArray(row.answer) && typeof row.answer[0] === "string" ? row.answer[0] : row.answer;
  if (gold === undefined || gold === null) return undefined;
  const text = typeof gold === "object" ? JSON.stringify(gold) : String(gold).trim();
  // A Countdown row may hold its target where the answer would be. That is part of the question.
  if (puzzleOf(row) && (typeof gold === "object" || !/\d\W*[-+*/]/.test(text))) return undefined;
  if (text.includes("####")) return text.slice(text.lastIndexOf("####") + 4).trim();
  return (text.includes("\\boxed") ? markedAnswers(text).at(-1) : text) || undefined;
}

/** Reference solutions, in the columns where data sets keep them. */
export function solutionsOf(row: Row): string[] {
  // Elsewhere than beside a database, `query` is the question.
  const queries = [row.gold_sql, row.sql, row.SQL, row.db_id && row.query];
  return texts([row.solution, row.canonical_solution, row.code, row.patch, row.trace, ...queries]);
}

export function withReasoning(response: string): string {
  return `<think>\nWe work through the problem one step at a time.\n</think>\n${response}`;
}

/** The usual ways to present a final answer, the plainest first. */
export function presentations(answer: string): string[] {
  return [
    answer,
    `The answer is \\boxed{${answer}}`,
    `#### ${answer}`,
    withReasoning(`<answer>${answer}</answer>`),
    withReasoning(`The answer is ${answer}`),
  ];
}

/** Completions that should be right. A reward is sound on the row if it accepts any one of them. */
export function goldCompletions(row: Row): string[] {
  const answer = answerOf(row);
  const solutions = solutionsOf(row);
  const listed = answer && listedChoices(row)?.get(answer);
  const whole =
    answer === undefined
      ? []
      : [typeof row.answer === "object" ? JSON.stringify(row.answer) : String(row.answer)];
  const fenced = solutions.map((solution) => `\`\`\`\n${solution}\n\`\`\``);
  const stated = answer === undefined ? [] : presentations(answer);
  return [
    ...new Set(
      texts([...stated, listed, ...whole, ...solutions, ...fenced, ...solutions.map(withReasoning)]),
    ),
  ];
}
