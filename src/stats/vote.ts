// The one vote among a problem's answers: for picking an answer, for estimating a vote's accuracy and for calibration.
import { groupBy, mean, sum } from "../base/arrays.js";
import type { Prediction } from "./calibration.js";

export interface Ballot {
  /** The same for equivalent answers. Null, for no readable answer, casts no vote. */
  answer: string | number | null;
  /** By default 1. */
  weight?: number | undefined;
}

export interface GradedBallot extends Ballot {
  correct: boolean;
}

/** The ballots that give one answer. */
export interface Tally<Each extends Ballot> {
  ballots: Each[];
  votes: number;
}

/** One tally for each answer, most votes first. Of equal ones, the answer that was given first leads. */
export function tally<Each extends Ballot>(ballots: readonly Each[]): Tally<Each>[] {
  const cast = ballots.filter(({ answer }) => answer !== null);
  return [...groupBy(cast, ({ answer }) => answer).values()]
    .map((same) => ({ ballots: same, votes: sum(same.map(({ weight = 1 }) => weight)) }))
    .sort((a, b) => b.votes - a.votes);
}

/** The chance that the winner is right, with ties broken at random. */
export function winnerAccuracy(ballots: readonly GradedBallot[]): number {
  const tallies = tally(ballots);
  const most = tallies[0]?.votes;
  if (most === undefined) return 0;
  const winners = tallies.filter(({ votes }) => votes >= most - 1e-12 * Math.abs(most));
  return mean(winners.map((winner) => mean(winner.ballots.map(({ correct }) => Number(correct)))));
}

/** The winner's share of all the ballots, as a forecast of whether it is right. */
export function voteConfidence(ballots: readonly GradedBallot[]): Prediction {
  const winners = tally(ballots)[0]?.ballots ?? [];
  return { confidence: winners.length / ballots.length, correct: winnerAccuracy(ballots) };
}
