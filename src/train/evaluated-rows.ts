// A run's evaluations: greedy answers to the held-out rows, and how they changed between two steps.

import { at, mean } from "../base/arrays.js";
import { openingIn } from "../data/episode.js";
import { promptKey } from "../data/problem.js";
import type { Prompt, Row } from "../data/types.js";
import { formatPartOf } from "../evaluate/format-share.js";
import { answerGreedily, greedyRequests, greedySource } from "../evaluate/greedy.js";
import type { Score } from "../stats/paired.js";
import { isJudgedScore } from "../stats/paired.js";
import type { ProblemTag } from "../stats/problems.js";
import { compareProblems, countProblems, problemMeans, withoutTrainedOn } from "../stats/problems.js";
import type { Comparison, EvaluatedRow, Evaluation, SampleChange } from "../store/run-records.js";
import type { Method, MethodContext } from "./method.js";

export async function evaluateRows(
  rows: readonly Row[],
  method: Method,
  { settings, textFormat, scorer, episodes, reporter }: MethodContext,
  label: string,
): Promise<EvaluatedRow[]> {
  const measures = await method.measure?.(rows);
  const results = rows.map(
    (row, index): EvaluatedRow => ({
      prompt: row.prompt ?? textFormat.prompter.messages(row),
      expected: row.answer,
      ...(measures && { target: (row.completion ?? row.chosen) as Prompt | undefined }),
      ...measures?.[index],
    }),
  );
  if (!scorer || !method.generates) return results;
  const source = greedySource(method.models.policy, textFormat, episodes);
  const answers = await answerGreedily(source, greedyRequests(rows), {
    scorer,
    maxTokens: settings.maxTokens,
    label,
    reporter,
  });
  return answers.map(({ text, ids, ...verdict }, index) => ({
    ...at(results, index),
    ...(verdict.episode && { prompt: at(rows, index).prompt ?? openingIn(verdict.episode) }),
    completion: text,
    tokenIds: ids,
    ...verdict,
  }));
}

const measures = {
  accuracy: (row) => row.correct,
  loss: (row) => row.loss,
  agreement: (row) => row.agreement,
  reward: (row) => row.reward,
  answered: (row) => (row.completion === undefined ? undefined : row.answer !== undefined),
  "completions/mean_length": (row) => row.tokens,
  "completions/clipped_ratio": (row) => row.truncated,
  "episodes/turns": (row) => row.episode?.turns.length,
} satisfies Record<string, (row: EvaluatedRow) => Score>;

/** A row's tag. Format 1 stored none, and its rows are told apart by their prompts. */
export function tagOf({ problem, trainedOn, prompt }: EvaluatedRow): ProblemTag {
  return { problem: problem ?? promptKey({ prompt }), trainedOn };
}

/** Means over problems. Those that were trained on or could not be judged stay out. */
export function meansOf(evaluated: readonly EvaluatedRow[]): Pick<Evaluation, "metrics" | "problems"> {
  const { rows } = withoutTrainedOn(evaluated.map((row) => ({ ...row, ...tagOf(row) })));
  const means = Object.entries(measures).flatMap(([name, read]) => {
    const values = problemMeans(rows, read).filter(Number.isFinite);
    return values.length > 0 ? [[name, mean(values)] as const] : [];
  });
  const isMeasured = ({ correct, agreement, loss }: EvaluatedRow): boolean =>
    isJudgedScore(correct === undefined ? (agreement ?? loss) : correct);
  return { problems: countProblems(rows.filter(isMeasured)), metrics: Object.fromEntries(means) };
}

/** `unlike` says why the two sides were not measured alike, if they were not. */
export function compareRows(
  set: string,
  before: readonly EvaluatedRow[],
  after: readonly EvaluatedRow[],
  unlike?: string,
): Comparison[] {
  const pairs = after.map((row, index) => ({ ...tagOf(row), before: at(before, index), after: row }));
  return (["accuracy", "agreement", "loss"] as const).flatMap((measure): Comparison[] => {
    const read = measures[measure];
    const scores = pairs.map((pair) => ({ ...pair, before: read(pair.before), after: read(pair.after) }));
    const change = compareProblems(scores, { measure, unlike });
    if (change.pairs === 0) return [];
    if (measure !== "accuracy") return [{ set, measure, ...change }];
    return [{ set, measure, ...change, format: formatPartOf(pairs) }];
  });
}

/** The first problem gained, the first lost and the first still wrong, so that not only successes are shown. */
export function pickSamples(before: readonly EvaluatedRow[], after: readonly EvaluatedRow[]): SampleChange[] {
  const side = ({ completion = "", correct }: EvaluatedRow): SampleChange["before"] => ({
    completion,
    correct: correct === true,
  });
  const changes = before.flatMap((row, index) => {
    const { prompt, expected, completion } = row;
    return completion === undefined || at(after, index).trainedOn
      ? []
      : [{ prompt, expected, before: side(row), after: side(at(after, index)) }];
  });
  const kinds = [
    [false, true],
    [true, false],
    [false, false],
    [true, true],
  ];
  const firsts = kinds.flatMap(
    ([was, is]) =>
      changes.find((change) => change.before.correct === was && change.after.correct === is) ?? [],
  );
  return [...new Set([...firsts, ...changes])].slice(0, 3);
}
