// A model against its baseline, problem by problem.

import { at, mean, range, sum } from "../../base/arrays.js";
import type { Estimate } from "../../stats/intervals.js";
import { type PairedDifference, pairedDifference } from "../../stats/paired.js";
import { voteConfidence } from "../../stats/vote.js";
import { attemptOf, type ProblemOutcome, type SampledAttempt } from "../attempts.js";
import type { Judged } from "../judge.js";
import type { Reading } from "./measures.js";
import {
  ballotsOf,
  fewest,
  isReadable,
  judgedGroup,
  ksUpTo,
  lengthOf,
  passOf,
  solvedOf,
} from "./measures.js";
import type { BaselineComparison, FormatSplit, SampledComparison } from "./types.js";

export interface Pair<Side> {
  before: Side;
  after: Side;
}

type Samples = readonly SampledAttempt[];

function paired<Side>(
  pairs: readonly Pair<Side>[],
  read: (side: Side, pair: Pair<Side>) => number,
): PairedDifference {
  return pairedDifference(
    pairs.map((pair) => read(pair.before, pair)),
    pairs.map((pair) => read(pair.after, pair)),
  );
}

function splitGain(
  pairs: readonly Pair<Judged>[],
  reading: Reading,
): FormatSplit & { accuracy: PairedDifference } {
  const bothAnswered = ({ before, after }: Pair<Judged>): boolean =>
    [before, after].every((side) => isReadable(attemptOf(side), reading));
  const part = (answered: boolean): Estimate => {
    const { value, low, high } = paired(pairs, ({ correct }, pair) =>
      Number(correct && bothAnswered(pair) === answered),
    );
    return { value, low, high };
  };
  return {
    accuracy: paired(pairs, ({ correct }) => Number(correct)),
    format: part(false),
    substance: part(true),
  };
}

/** A fraction of a sample is one more sample for that share of the problems. */
function passAtAny(samples: Samples, k: number): number {
  const extra = k - Math.floor(k);
  return (1 - extra) * passOf(samples, Math.floor(k)) + extra * passOf(samples, Math.ceil(k));
}

function equalCost(
  pairs: readonly Pair<Samples>[],
  costs: Pair<number>,
  count: number,
): SampledComparison["equalCost"] {
  return ksUpTo(count).flatMap((k) => {
    // The baseline always gets one sample, even if that costs more.
    const baselineK = Math.max(1, (k * costs.after) / costs.before);
    if (!(baselineK <= count)) return [];
    const before = pairs.map((pair) => passAtAny(pair.before, baselineK));
    const after = pairs.map((pair) => passOf(pair.after, k));
    return [{ k, baselineK, cost: k * costs.after, ...pairedDifference(before, after) }];
  });
}

function compareSamples(
  problems: readonly Pair<ProblemOutcome>[],
  reading: Reading,
): SampledComparison | undefined {
  const sampled = problems.flatMap((pair) => {
    const [before, after] = [pair.before, pair.after].map((side) => judgedGroup(side)?.samples);
    return before && after ? [{ before, after, greedy: attemptOf(pair.after.greedy) }] : [];
  });
  if (sampled.length === 0) return undefined;
  // More samples would solve more problems, so both sides get as many.
  const count = fewest(sampled.flatMap(({ before, after }) => [before, after]));
  const pairs = sampled.map(({ before, after }) => ({
    before: before.slice(0, count),
    after: after.slice(0, count),
  }));
  const covered = (was: boolean, is: boolean): number =>
    pairs.filter(({ before, after }) => solvedOf(before) > 0 === was && solvedOf(after) > 0 === is).length;
  const gainWhere = (wasSolved: boolean): number => {
    const some = pairs.filter(({ before }) => solvedOf(before) > 0 === wasSolved);
    return sum(some.map(({ before, after }) => passOf(after, 1) - passOf(before, 1))) / pairs.length;
  };
  const curve = (side: keyof Pair<Samples>): number[] =>
    range(count).map((index) => mean(pairs.map((pair) => passOf(pair[side], index + 1))));
  const [base, own] = [curve("before"), curve("after")];
  const leads = own.map((value, index) => Math.sign(Math.round(1e12 * (value - at(base, index)))));
  const costOf = (side: keyof Pair<Samples>): number =>
    mean(pairs.flatMap((pair) => pair[side].map((sample) => lengthOf(sample, reading))));
  const costs = { before: costOf("before"), after: costOf("after") };
  const accuracy = mean(sampled.map(({ greedy }) => Number(greedy.correct)));
  const match = base.findIndex((value) => value >= accuracy - 1e-12);
  const brierOf = (samples: Samples): number => {
    const { confidence, correct } = voteConfidence(ballotsOf(samples));
    return (confidence - Number(correct)) ** 2;
  };
  return {
    samples: count,
    coverage: {
      gained: covered(false, true),
      kept: covered(true, true),
      lost: covered(true, false),
      never: covered(false, false),
    },
    gain: { fromNew: gainWhere(false), fromSharpening: gainWhere(true) },
    passAtK: ksUpTo(count).map((k) => ({ k, ...paired(pairs, (samples) => passOf(samples, k)) })),
    crossing: leads.findIndex((lead) => lead !== 0 && lead === -at(leads, 0)) + 1 || null,
    equalCost: equalCost(pairs, costs, count),
    toMatchGreedy:
      match < 0 ? null : { k: match + 1, accuracy: at(base, match), cost: (match + 1) * costs.before },
    greedy: { accuracy, cost: mean(sampled.map(({ greedy }) => lengthOf(greedy, reading))) },
    ...(reading.readsAnswers && count > 1 && { brier: paired(pairs, brierOf) }),
  };
}

/** `pairs` were all judged, and there is at least one. */
export function compare(
  pairs: readonly Pair<ProblemOutcome>[],
  reading: Reading,
  longCap: number,
): BaselineComparison {
  const greedy = pairs.map(({ before, after }) => ({ before: before.greedy, after: after.greedy }));
  const longer = pairs.flatMap(({ before, after }) =>
    before.longer && after.longer ? [{ before: before.longer, after: after.longer }] : [],
  );
  const wasCut = greedy.some(({ before, after }) => before.truncated || after.truncated);
  const sampled = compareSamples(pairs, reading);
  return {
    ...splitGain(greedy, reading),
    ...(wasCut && longer.length > 0 && { longer: { maxTokens: longCap, ...splitGain(longer, reading) } }),
    ...(sampled && { sampled }),
  };
}
