// More samples from the baseline, on just the problems that the model solved and it has not: the evidence for
// "sharpened or new?".

import { at, mean } from "../base/arrays.js";
import { progressCounter } from "../base/progress.js";
import { generateGroups } from "../rollout/roll-out.js";
import { gainInPassAt1 } from "../stats/novelty.js";
import { type ProblemTag, withoutTrainedOn } from "../stats/problems.js";
import { verdictOf } from "../stats/verdict.js";
import type { ProblemOutcome } from "./attempts.js";
import type { Measuring } from "./collect.js";
import { judge } from "./judge.js";

/** Each problem stops after the round in which it is first solved. */
const triesInRound = 16;

export async function addFurtherTries(
  { collector, judges, settings, label, reporter }: Measuring,
  baseline: readonly ProblemOutcome[],
  model: readonly (ProblemOutcome | undefined)[],
  tags: readonly ProblemTag[],
): Promise<void> {
  const { samples, noveltySamples: tries } = settings;
  const { signal } = reporter;
  const rateOf = (problem: ProblemOutcome | undefined): number =>
    mean((problem?.group?.samples ?? []).map(({ correct }) => Number(correct)));
  const { rows: rates } = withoutTrainedOn(
    baseline.map((problem, place) => ({
      ...at(tags, place),
      place,
      before: rateOf(problem),
      after: rateOf(model[place]),
    })),
  );
  // Without a gain there is nothing to explain.
  if (tries <= samples || verdictOf(gainInPassAt1(rates)) !== "improved") return;

  let unsolved = rates.filter(({ before, after }) => before === 0 && after > 0).map(({ place }) => place);
  for (const problem of baseline) problem.further = { tries, firstSuccess: Number.POSITIVE_INFINITY };
  for (let done = samples; done < tries && unsolved.length > 0; done += triesInRound) {
    const requests = unsolved.map((place) =>
      collector.request(place, `further from ${done}`, Math.min(triesInRound, tries - done)),
    );
    const onGroup = progressCounter(
      reporter,
      `${label}, unsolved problems after ${done} samples`,
      requests.length,
    );
    const firsts = await generateGroups(
      collector,
      requests,
      { ...settings, signal, onGroup },
      async (group, { row, place }) => {
        const first = (await judge(judges.scorer, row, group, signal)).findIndex(({ correct }) => correct);
        if (first >= 0) at(baseline, place).further = { tries, firstSuccess: done + first + 1 };
        return first;
      },
    );
    unsolved = unsolved.filter((_, index) => at(firsts, index) < 0);
  }
}
