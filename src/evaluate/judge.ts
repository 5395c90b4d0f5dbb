// Episodes as a measurement keeps them: the text and the verdict, without token ids.

import { at } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import { scoreGroup } from "../rollout/roll-out.js";
import type { Completion } from "../rollout/types.js";
import type { Scorer } from "../verify/scorer.js";

export interface Judged extends Pick<Completion, "text" | "tokens" | "truncated" | "episode"> {
  /** Null if the row can't be judged. */
  correct: boolean | null;
  /** The weighted sum of the rewards. */
  reward: number | null;
  /** What the outcome read as the answer. */
  answer?: string;
  reason?: string;
}

/** Scores one row's completions as a group. Throws as soon as a reward has proved broken. */
export async function judge(
  scorer: Scorer,
  row: Row,
  completions: readonly Completion[],
  signal: AbortSignal | undefined,
): Promise<Judged[]> {
  const episodes = await scoreGroup(scorer, row, completions, { signal });
  scorer.check({ whole: true });
  const outcome = scorer.terms.findIndex((term) => term.outcome);
  return episodes.map(({ text, tokens, truncated, correct, reward, answer, verdicts, episode }) => {
    return {
      text,
      tokens,
      truncated,
      correct,
      reward,
      answer,
      reason: at(verdicts, outcome).reason,
      ...(episode && { episode }),
    };
  });
}
