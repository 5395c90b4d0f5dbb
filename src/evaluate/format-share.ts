// How much of a change in accuracy is only format. The closing report, `eval` and the dashboard all give this figure.
import type { Estimate } from "../stats/intervals.js";
import { isJudgedScore, type Score } from "../stats/paired.js";
import { type ProblemTag, pairByProblem, withoutTrainedOn } from "../stats/problems.js";

export interface Answered {
  correct?: boolean | null;
  answer?: string;
  truncated?: boolean;
}

/** `readsAnswers`: the outcome says what answer it read. If not, a finished completion counts as readable. */
export function isReadable(
  { correct, truncated }: Answered,
  hasAnswer: boolean,
  readsAnswers: boolean,
): boolean {
  return correct === true || (readsAnswers ? hasAnswer : !truncated);
}

/** The two parts of the change: from problems on which one side gave no readable answer, and from the rest. */
export function splitByFormat(pairs: readonly { problem?: string; before: Answered; after: Answered }[]): {
  format: Estimate;
  substance: Estimate;
} {
  const readsAnswers = pairs.some(({ before, after }) => (before.answer ?? after.answer) !== undefined);
  const part = (answered: boolean): Estimate => {
    const score =
      (side: "before" | "after") =>
      (pair: (typeof pairs)[number]): Score => {
        const bothAnswered = [pair.before, pair.after].every((one) =>
          isReadable(one, one.answer !== undefined, readsAnswers),
        );
        return pair[side].correct && bothAnswered === answered;
      };
    const { value, low, high } = pairByProblem(pairs, score("before"), score("after"));
    return { value, low, high };
  };
  return { format: part(false), substance: part(true) };
}

/** The format part of a change, over the rows that were judged on both sides and not trained on. */
export function formatPartOf(
  pairs: readonly (ProblemTag & { before: Answered; after: Answered })[],
): Estimate {
  const judged = pairs.filter(
    ({ before, after }) => isJudgedScore(before.correct) && isJudgedScore(after.correct),
  );
  return splitByFormat(withoutTrainedOn(judged).rows).format;
}
