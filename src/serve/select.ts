// Best-of-N: orders one prompt's completions, best first.
import { at, bestFirst, mean, range } from "../base/arrays.js";
import type { Row } from "../data/types.js";
import { countVotes } from "../evaluate/vote.js";
import type { Scored, Scorer } from "../verify/scorer.js";
import type { Piece } from "./choice.js";
import type { Selection } from "./config.js";
import { ApiError } from "./errors.js";

interface Candidates {
  /** The operator's rewards. */
  rewards: Scorer | undefined;
  row: Row;
  pieces: readonly Piece[];
  signal: AbortSignal;
}

function score(scorer: Scorer, { row, pieces, signal }: Candidates): Promise<Scored[]> {
  const completions = pieces.map(({ text, tokens, finish }) => ({
    text,
    tokenIds: tokens.map(({ id }) => id),
    truncated: finish === "length",
  }));
  return scorer.scoreGroup({ row, completions, signal });
}

async function byReward(candidates: Candidates): Promise<number[]> {
  const { rewards } = candidates;
  if (!rewards)
    throw new ApiError(400, "select: this server was started without a reward", { param: "select" });
  const scores = await score(rewards, candidates);
  if (scores.some(({ reward }) => reward !== null))
    return scores.map(({ reward }) => reward ?? -Number.MAX_VALUE);
  const reason =
    at(scores, 0).verdicts.find((verdict) => verdict.score === null)?.reason ?? "no reward applies";
  throw new ApiError(
    400,
    `the reward could not judge this request: ${reason}. Send the columns that it reads in row.`,
    {
      param: "row",
    },
  );
}

async function byVote(candidates: Candidates): Promise<number[]> {
  const { rewards, pieces, row } = candidates;
  // Rewards read a completion's answer only beside a gold one. Whether the two match is not used.
  const scores = rewards && (await score(rewards, { ...candidates, row: { answer: "0", ...row } }));
  const voters = pieces.map(({ text, finish }, index) => ({
    text,
    truncated: finish === "length",
    answer: scores?.[index]?.answer,
  }));
  return countVotes(row, voters, { scorer: rewards });
}

/** Ties go to a completion that ended by itself, then to the likelier one per token. */
export async function rank(select: Selection, candidates: Candidates): Promise<Piece[]> {
  const { pieces } = candidates;
  const likelihood = pieces.map(({ tokens }) => mean(tokens.map(({ logp }) => logp)));
  const merit = select === "logprob" ? likelihood : await (select === "vote" ? byVote : byReward)(candidates);
  const keys = [merit, pieces.map(({ finish }) => Number(finish === "stop")), likelihood];
  const order = bestFirst(range(pieces.length), (index) => keys.map((key) => at(key, index)));
  return order.map((index) => at(pieces, index));
}
