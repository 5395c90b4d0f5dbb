// One answer from a prompt's samples. Only `verifier` looks at which of them are right.
import { at, bestFirst, range } from "../base/arrays.js";
import type { RankerName } from "../config/measuring.js";
import type { Selection } from "../config/sample.js";
import type { Row } from "../data/types.js";
import type { Judged } from "../evaluate/judge.js";
import type { RankerScores } from "../evaluate/rankers.js";
import { voteWeight } from "../evaluate/rankers.js";
import { countVotes } from "../evaluate/vote.js";
import type { Scorer } from "../verify/scorer.js";

export type Candidate = Judged & { scores: RankerScores };

/** Best first: right before wrong, then by reward, then finished before cut off. */
export function ranked<Sample extends Judged>(samples: readonly Sample[]): Sample[] {
  return bestFirst(samples, ({ correct, reward, truncated }) => [
    Number(correct),
    reward ?? -Number.MAX_VALUE,
    Number(!truncated),
  ]);
}

/** Ties go to the sample that came first. */
export function selectBest(
  row: Row,
  samples: readonly Candidate[],
  method: Selection,
  scorer: Scorer | undefined,
): Candidate {
  if (method === "verifier") return at(ranked(samples), 0);
  const ranker = method === "vote" ? undefined : (method.replace("-vote", "") as RankerName);
  const scores = samples.map((sample) => (ranker ? sample.scores[ranker] : 1));
  const votes = method.endsWith("vote")
    ? countVotes(row, samples, { scorer, weights: scores.map(voteWeight(scores)) })
    : [];
  const merit = (index: number): number[] => [votes[index] ?? 0, scores[index] ?? -Number.MAX_VALUE];
  return at(samples, at(bestFirst(range(samples.length), merit), 0));
}
