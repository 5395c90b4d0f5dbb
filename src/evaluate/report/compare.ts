// A model against its baseline, problem by problem.

import { at, mean, range, sum } from "../../base/arrays.js";
import { brierScore } from "../../stats/calibration.js";
import { gainInPassAt1, gainOutOfReach, noveltyOf } from "../../stats/novelty.js";
import type { PairedDifference } from "../../stats/paired.js";
import type { ProblemComparison, ProblemTag } from "../../stats/problems.js";
import { compareProblems, pairByProblem, problemMeans, withoutTrainedOn } from "../../stats/problems.js";
import { voteConfidence } from "../../stats/vote.js";
import { attemptOf, type ProblemOutcome, type SampledAttempt } from "../attempts.js";
import { splitByFormat } from "../format-share.js";
import type { Judged } from "../judge.js";
import type { Reading } from "./measures.js";
import { ballotsOf, fewest, judgedGroup, ksUpTo, lengthOf, passOf, solvedOf } from "./measures.js";
import type { BaselineComparison, FormatSplit, SampledComparison } from "./types.js";

export interface Pair<Side> extends ProblemTag {
  before: Side;
  after: Side;
}

type Samples = readonly SampledAttempt[];

function paired<Side>(pairs: readonly Pair<Side>[], read: (side: Side) => number): PairedDifference {
  return pairByProblem(
    pairs,
    ({ before }) => read(before),
    ({ after }) => read(after),
  );
}

function splitGain(
  all: readonly Pair<Judged>[],
  unlike?: string,
): FormatSplit & { accuracy: ProblemComparison } {
  const scores = all.map((pair) => ({ ...pair, before: pair.before.correct, after: pair.after.correct }));
  return { accuracy: compareProblems(scores, { unlike }), ...splitByFormat(withoutTrainedOn(all).rows) };
}

function noveltySection(
  pairs: readonly (Pair<Samples> & Pick<ProblemOutcome, "further">)[],
  samples: number,
): Pick<SampledComparison, "novelty" | "outOfReach"> {
  const rows = pairs.map(({ problem, before, after, further }) => ({
    problem,
    before: passOf(before, 1),
    after: passOf(after, 1),
    firstSuccess:
      before.findIndex(({ correct }) => correct) + 1 || (further?.firstSuccess ?? Number.POSITIVE_INFINITY),
  }));
  const tries = Math.max(samples, at(pairs, 0).further?.tries ?? 0);
  const gain = gainOutOfReach(rows, tries);
  const unsolved = problemMeans(rows, ({ after, firstSuccess }) => after > 0 && firstSuccess > tries).filter(
    (share) => share === 1,
  ).length;
  const novelty = withoutTrainedOn(pairs).invalid ? "unclear" : noveltyOf(gainInPassAt1(rows), gain);
  return { novelty, outOfReach: { ...gain, tries, unsolved } };
}

/** A fraction of a sample is one more sample for that share of the problems. */
function passAtAny(samples: Samples, k: number): number {
  const extra = k - Math.floor(k);
  return (1 - extra) * passOf(samples, Math.floor(k)) + extra * passOf(samples, Math.ceil(k));
}

function equalCost(
  pairs: readonly Pair<Samples>[],
  costs: { before: number; after: number },
  count: number,
): SampledComparison["equalCost"] {
  return ksUpTo(count).flatMap((k) => {
    // The baseline always gets one sample, even if that costs more.
    const baselineK = Math.max(1, (k * costs.after) / costs.before);
    if (!(baselineK <= count)) return [];
    const change = pairByProblem(
      pairs,
      ({ before }) => passAtAny(before, baselineK),
      ({ after }) => passOf(after, k),
    );
    return [{ k, baselineK, cost: k * costs.after, ...change }];
  });
}

function compareSamples(
  problems: readonly Pair<ProblemOutcome>[],
  reading: Reading,
): SampledComparison | undefined {
  const sampled = problems.flatMap((pair) => {
    const [before, after] = [pair.before, pair.after].map((side) => judgedGroup(side)?.samples);
    return before && after
      ? [{ ...pair, before, after, further: pair.before.further, greedy: attemptOf(pair.after.greedy) }]
      : [];
  });
  if (sampled.length === 0) return undefined;
  // More samples would solve more problems, so both sides get as many.
  const count = fewest(sampled.flatMap(({ before, after }) => [before, after]));
  const pairs = sampled.map(({ before, after, ...rest }) => ({
    ...rest,
    before: before.slice(0, count),
    after: after.slice(0, count),
  }));
  const [wasSolved = [], isSolved = []] = (["before", "after"] as const).map((side) =>
    problemMeans(pairs, (pair) => solvedOf(pair[side])).map(Boolean),
  );
  const covered = (was: boolean, is: boolean): number =>
    wasSolved.filter((solved, problem) => solved === was && isSolved[problem] === is).length;
  const gains = problemMeans(pairs, ({ before, after }) => passOf(after, 1) - passOf(before, 1));
  const gainWhere = (was: boolean): number =>
    sum(gains.filter((_, problem) => wasSolved[problem] === was)) / gains.length;
  const curve = (side: "before" | "after"): number[] =>
    range(count).map((index) => mean(problemMeans(pairs, (pair) => passOf(pair[side], index + 1))));
  const [base, own] = [curve("before"), curve("after")];
  const leads = own.map((value, index) => Math.sign(Math.round(1e12 * (value - at(base, index)))));
  const costOf = (side: "before" | "after"): number =>
    mean(pairs.flatMap((pair) => pair[side].map((sample) => lengthOf(sample, reading))));
  const costs = { before: costOf("before"), after: costOf("after") };
  const accuracy = mean(problemMeans(sampled, ({ greedy }) => greedy.correct));
  const match = base.findIndex((value) => value >= accuracy - 1e-12);
  const brierOf = (samples: Samples): number => brierScore(voteConfidence(ballotsOf(samples)));
  return {
    samples: count,
    ...noveltySection(pairs, count),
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
  unlike?: string,
): BaselineComparison {
  const greedy = pairs.map(({ before, after, ...tag }) => ({
    ...tag,
    before: before.greedy,
    after: after.greedy,
  }));
  const longer = pairs.flatMap(({ before, after, ...tag }) =>
    before.longer && after.longer ? [{ ...tag, before: before.longer, after: after.longer }] : [],
  );
  const wasCut = greedy.some(({ before, after }) => before.truncated || after.truncated);
  const sampled = compareSamples(withoutTrainedOn(pairs).rows, reading);
  return {
    ...splitGain(greedy, unlike),
    ...(wasCut && longer.length > 0 && { longer: { maxTokens: longCap, ...splitGain(longer) } }),
    ...(sampled && { sampled }),
  };
}
