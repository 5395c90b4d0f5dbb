// A run's evaluations: greedy answers to the held-out rows, and how they changed between two steps.

import { at, mean } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import { answerGreedily, greedyRequests } from "../evaluate/greedy.js";
import type { Metrics } from "../objective/types.js";
import { tokenSource } from "../rollout/token-source.js";
import type { Score } from "../stats/paired.js";
import { pairedDifference } from "../stats/paired.js";
import type { Comparison, EvaluatedRow, SampleChange } from "../store/run-records.js";
import type { Method, MethodContext } from "./method.js";

export async function evaluateRows(
  rows: readonly Row[],
  method: Method,
  { settings, textFormat, scorer, reporter }: MethodContext,
  label: string,
): Promise<EvaluatedRow[]> {
  const measures = await method.measure?.(rows);
  const results = rows.map(
    (row, index): EvaluatedRow => ({
      prompt: row.prompt ?? textFormat.prompter.messages(row),
      expected: row.answer,
      ...measures?.[index],
    }),
  );
  if (!scorer || !method.generates) return results;
  const source = tokenSource(method.models.policy, textFormat);
  const answers = await answerGreedily(source, greedyRequests(rows), {
    scorer,
    maxTokens: settings.maxTokens,
    label,
    reporter,
  });
  return answers.map(({ text, ...verdict }, index) => ({
    ...at(results, index),
    completion: text,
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
} satisfies Record<string, (row: EvaluatedRow) => Score>;

/** Rows that could not be judged stay out of every mean. */
export function meansOf(rows: readonly EvaluatedRow[]): Metrics {
  const means = Object.entries(measures).flatMap(([name, read]) => {
    const values = rows.flatMap((row) => read(row) ?? []).map(Number);
    return values.length > 0 ? [[name, mean(values)] as const] : [];
  });
  return Object.fromEntries(means);
}

export function compareRows(
  set: string,
  before: readonly EvaluatedRow[],
  after: readonly EvaluatedRow[],
): Comparison[] {
  return (["accuracy", "agreement", "loss"] as const).flatMap((measure) => {
    const change = pairedDifference(
      before.map<Score>(measures[measure]),
      after.map<Score>(measures[measure]),
    );
    return change.pairs > 0 ? [{ set, measure, ...change }] : [];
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
    return completion === undefined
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
