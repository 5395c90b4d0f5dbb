// PRM labels without people (Math-Shepherd): a step is right if continuing from it can reach the right answer.

import { at, groupBy, mean } from "../base/arrays.js";
import type { Reporter } from "../base/progress.js";
import { progressCounter } from "../base/progress.js";
import type { SampleSettings } from "../config/sample.js";
import { judge } from "../evaluate/judge.js";
import { generateGroups } from "../rollout/roll-out.js";
import type { SampleCollector } from "../rollout/sample-collector.js";
import { digest } from "../store/sample-store.js";
import type { Scorer } from "../verify/scorer.js";
import { splitLines } from "../verify/steps/lint-steps.js";
import { balanced, type Group, rowWith } from "./formats.js";

/** Each line that holds anything is a step. `through` is the text up to the line on which the next begins. */
function stepsOf(text: string): { step: string; through: string }[] {
  const lines = splitLines(text);
  return lines.map((line, index) => ({ step: line.text, through: text.slice(0, lines[index + 1]?.start) }));
}

interface Context {
  collector: SampleCollector;
  scorer: Scorer;
  settings: SampleSettings;
  reporter: Reporter;
}

export async function labelSteps(
  groups: readonly Group[],
  { collector, scorer, settings, reporter }: Context,
): Promise<object[]> {
  const solutions = groups.flatMap(({ row, place, samples }) =>
    balanced(samples, settings.keep)
      .map(({ text, correct }) => ({ row, place, correct, steps: stepsOf(text) }))
      .filter(({ steps }) => steps.length > 0),
  );
  // Solutions that begin alike share their rollouts. A last step needs none, since its verdict is known.
  const nameOf = (place: number, through: string): string => `${place} ${through}`;
  const starts = solutions.flatMap(({ place, steps, correct }) =>
    steps.slice(0, -1).map(({ through }) => ({ place, through, correct })),
  );
  const shared = [...groupBy(starts, ({ place, through }) => nameOf(place, through))];
  const requests = shared.map(([name, solutionsThrough]) => {
    const { place, through } = at(solutionsThrough, 0);
    const request = collector.request(place, `after ${digest(through)}`, settings.continuations, {
      text: through,
    });
    return { ...request, name, solutionsThrough };
  });
  const { signal } = reporter;
  const sampling = {
    ...settings,
    signal,
    onGroup: progressCounter(reporter, "Rolling out steps", requests.length),
  };
  const rates = await generateGroups<(typeof requests)[number], [string, number]>(
    collector,
    requests,
    sampling,
    async (group, { row, name, solutionsThrough }) => {
      // The solutions themselves are rollouts from this step too.
      const rollouts = [...(await judge(scorer, row, group, signal)), ...solutionsThrough];
      return [name, mean(rollouts.flatMap(({ correct }) => correct ?? []).map(Number))];
    },
  );
  const rateOf = new Map(rates);
  return solutions.map(({ row, place, correct, steps }) => {
    const values = steps.map(({ through }, index) =>
      index === steps.length - 1 ? Number(correct) : (rateOf.get(nameOf(place, through)) ?? 0),
    );
    const labels = values.map((value) => value > settings.stepThreshold);
    return rowWith(row, { steps: steps.map(({ step }) => step), labels, step_values: values });
  });
}
