// Which of a problem's completions give the same answer, and so vote together.

import { at } from "../base/arrays.js";
import { canonicalJson } from "../base/json.js";
import type { Row } from "../data/types.js";
import type { Ballot } from "../stats/vote.js";
import { tally } from "../stats/vote.js";
import { attempt, withBudget } from "../verify/expression/limits.js";
import { problemText } from "../verify/expression/problem.js";
import { extract } from "../verify/math/extract.js";
import { sameMathAnswer } from "../verify/math/index.js";
import { splitReasoning } from "../verify/reasoning.js";
import type { Scorer } from "../verify/scorer.js";

interface Voter {
  text: string;
  truncated: boolean;
  /** What a reward read as its answer. */
  answer?: string;
}

/**
 * For each completion, a number that equivalent answers share. Null where no answer was read. Only the first
 * `compared` different answers are tested for equivalence, and later ones are told apart by their text.
 */
export function answerClasses(
  completions: readonly Pick<Voter, "answer">[],
  sameAnswer: Scorer["sameAnswer"],
  compared = Infinity,
): (number | null)[] {
  const firsts: string[] = [];
  const known = new Map<string, number>();
  return completions.map(({ answer }) => {
    if (answer === undefined) return null;
    const found =
      known.get(answer) ?? firsts.slice(0, compared).findIndex((first) => sameAnswer(first, answer));
    const id = found >= 0 ? found : firsts.push(answer) - 1;
    known.set(answer, id);
    return id;
  });
}

/** The answer that the `math` reward would read, for a completion that no reward can judge. */
export function readMathAnswer({ prompt = "" }: Row, { text, truncated }: Voter): string | undefined {
  const reading = { prompt: problemText(prompt), wantsWords: false, truncated };
  return withBudget(() => attempt(() => extract(splitReasoning(text).response, reading)))?.parts.join(", ");
}

/** A JSON object or list, spelled one way whatever its spacing and order of keys. */
function readJsonAnswer(response: string): string | undefined {
  try {
    return /^\s*[[{]/.test(response) ? canonicalJson(JSON.parse(response)) : undefined;
  } catch {
    return undefined;
  }
}

/** With no reward to read them, a response's answer is its JSON, or its final value, or else its words. */
function unaidedAnswers(row: Row, voters: readonly Voter[]): Ballot["answer"][] {
  const responses = voters.map(({ text }) => splitReasoning(text).response);
  const json = responses.map(readJsonAnswer);
  const values = answerClasses(
    voters.map((voter, index) => ({ answer: json[index] ? undefined : readMathAnswer(row, voter) })),
    sameMathAnswer,
  );
  return voters.map(({ truncated }, index) => {
    const words = at(responses, index).toLowerCase().replace(/\s+/g, " ").trim().replace(/\.$/, "");
    return json[index] ?? values[index] ?? (truncated || words === "" ? null : words);
  });
}

/** For each completion, the votes that its answer got. `weights` are the completions' own, by default 1. */
export function countVotes(
  row: Row,
  voters: readonly Voter[],
  { scorer, weights }: { scorer: Scorer | undefined; weights?: readonly number[] },
): number[] {
  const wasRead = scorer && voters.some(({ answer }) => answer !== undefined);
  const answers = wasRead ? answerClasses(voters, scorer.sameAnswer) : unaidedAnswers(row, voters);
  const votes = voters.map(() => 0);
  for (const camp of tally(answers.map((answer, index) => ({ answer, index, weight: weights?.[index] }))))
    for (const { index } of camp.ballots) votes[index] = camp.votes;
  return votes;
}
