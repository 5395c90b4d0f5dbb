// What one prompt's verified samples become, in the layouts that training reads.
import { at, groupBy, mean } from "../base/arrays.js";
import type { FormatName, SampleSettings } from "../config/sample.js";
import { plainName } from "../data/columns.js";
import type { Row } from "../data/types.js";
import type { Judged } from "../evaluate/judge.js";
import { type Candidate, ranked } from "./select.js";

export interface Group {
  row: Row;
  /** Of the row, among all the rows. */
  place: number;
  samples: Candidate[];
  best: Candidate;
}

type Format = (group: Group, settings: SampleSettings) => object[];

/** A trainer would read these in place of what was sampled. */
const displacing = new Set(
  "completion completions messages conversations conversation chosen rejected label labels steps correct truncated".split(
    " ",
  ),
);

/** The row's own columns, for rewards and prompt templates, beside the new ones. */
export function rowWith(row: Row, columns: object): object {
  const kept = Object.entries(row).map(([name, value]) => [
    displacing.has(plainName(name)) ? `original_${name}` : name,
    value,
  ]);
  return { ...Object.fromEntries(kept), ...columns };
}

/** What a sample said. The ids of an episode's calls differ even where its calls don't. */
function wordsOf({ text, episode }: Judged): string {
  const turns = episode?.messages.map(({ content, tool_calls }) => [
    content,
    tool_calls?.map((call) => call.function),
  ]);
  return turns ? JSON.stringify(turns) : text;
}

/** A completion, or an episode in OpenAI's layout. Turns that the model did not write, or finish, are not to be trained. */
function columnsOf({ text, episode }: Judged): object {
  if (!episode) return { completion: text };
  const whole = episode.turns.flatMap(({ message, cut }) => (cut ? [] : [message]));
  const messages = episode.messages.map((message, place) =>
    message.role === "assistant" && !whole.includes(place) ? { ...message, weight: 0 } : message,
  );
  return { messages, tools: episode.tools };
}

/** Judged, and without repeats. */
function distinct(samples: readonly Judged[]): Judged[] {
  const judged = samples.filter(({ correct }) => correct !== null);
  return [...groupBy(judged, wordsOf).values()].map((same) => at(same, 0));
}

/** Right and wrong ones in turn, so that a cap keeps both. */
export function balanced(samples: readonly Judged[], keep: number | undefined): Judged[] {
  const sides = [...groupBy(distinct(samples), ({ correct }) => correct).values()];
  return samples.flatMap((_, index) => sides.flatMap((side) => side[index] ?? [])).slice(0, keep);
}

/** NaN if no sample could be judged. */
export function solveRateOf({ samples }: Group): number {
  return mean(samples.flatMap(({ correct }) => correct ?? []).map(Number));
}

/** `prm` samples further, and has a file of its own. */
export const formats: Record<Exclude<FormatName, "prm">, Format> = {
  best({ row, best }) {
    const { correct, reward, answer = null, truncated, scores, episode } = best;
    const learned = Object.entries(scores).map(([name, score]) => [`${name}_score`, score]);
    const verdict = { extracted_answer: answer, correct, reward, truncated, ...Object.fromEntries(learned) };
    return [
      rowWith(row, {
        ...columnsOf(best),
        ...verdict,
        ...(episode && { end: episode.end, result: episode.result }),
      }),
    ];
  },
  // Training ends every completion with EOS, so one that was cut off would teach the model to stop there.
  sft: ({ row, samples }, { keep }) =>
    ranked(distinct(samples))
      .filter(
        ({ correct, truncated, episode }) => correct && !truncated && (!episode || episode.end === "done"),
      )
      .slice(0, keep)
      .map((sample) => rowWith(row, columnsOf(sample))),
  pairs({ row, samples }, { keep = 1 }) {
    const order = ranked(distinct(samples));
    const finished = order.filter(({ truncated }) => !truncated);
    const pairs = finished.slice(0, Math.min(keep, order.length - 1)).flatMap((chosen, index) => {
      const rejected = at(order, -1 - index);
      const isBetter =
        chosen.correct === rejected.correct ? (chosen.reward ?? 0) > (rejected.reward ?? 0) : chosen.correct;
      return isBetter ? [{ chosen: chosen.text, rejected: rejected.text }] : [];
    });
    return pairs.map((pair) => rowWith(row, pair));
  },
  orm: ({ row, samples }, { keep }) =>
    balanced(samples, keep).map(({ text, correct }) => rowWith(row, { completion: text, label: correct })),
  prompts(group, { solveRate }) {
    const rate = solveRateOf(group);
    const kept = solveRate ? rate >= solveRate[0] && rate <= solveRate[1] : rate > 0 && rate < 1;
    return kept ? [{ ...group.row, solve_rate: rate }] : [];
  },
};
