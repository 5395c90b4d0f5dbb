// A model that could solve its problems and suddenly can't. One bad update can do it, so this needs only a few steps.

import { at, mean, range, sum } from "../../base/arrays.js";
import { fisherTail } from "../../stats/distributions.js";
import type { StepMetrics } from "../../store/run-records.js";
import type { Evidence } from "./evidence.js";
import { fromTo, plain, valuesOf } from "./evidence.js";

/** Far below the usual level, since every step asks it of several windows. */
const collapseSignificance = 2e-4;
const stepsBefore = 10;

/** Groups are independent, and their episodes are not, so the test counts groups with any right answer. */
function solvedGroups(steps: readonly StepMetrics[]): { successes: number; trials: number } {
  const trials = sum(valuesOf(steps, "groups/judged"));
  const unsolved = sum(steps.map((step) => (step["groups/judged"] ?? 0) * (step["groups/all_wrong"] ?? 1)));
  return { successes: Math.round(trials - unsolved), trials };
}

function findCollapse(
  history: readonly StepMetrics[],
): Record<"before" | "after", readonly StepMetrics[]> | undefined {
  const windows = range(Math.min(8, Math.max(0, history.length - 1))).map((index) => ({
    before: history.slice(-index - 1 - stepsBefore, -index - 1),
    after: history.slice(-index - 1),
  }));
  // The longest window that fits starts where the fall did.
  return windows.findLast(({ before, after }) => {
    const [was, is] = [before, after].map((steps) => mean(valuesOf(steps, "accuracy"))) as [number, number];
    return is <= was / 5 && fisherTail(solvedGroups(before), solvedGroups(after)) < collapseSignificance;
  });
}

export function collapse({ history, settings }: Evidence): string | undefined {
  const found = findCollapse(history);
  if (!found) return undefined;
  const shift = (key: string): { before: number; after: number } => ({
    before: mean(valuesOf(found.before, key)),
    after: mean(valuesOf(found.after, key)),
  });
  const [entropy, cut, reward] = [shift("entropy"), shift("completions/clipped_ratio"), shift("reward")];
  const signs = [
    (entropy.after > 2 * entropy.before || entropy.after < entropy.before / 2) &&
      `entropy went ${fromTo(entropy, plain)}`,
    cut.after - cut.before > 0.3 && `the share of completions cut off rose ${fromTo(cut)}`,
  ].filter(Boolean);
  const rate = history.at(-1)?.learning_rate ?? 0;
  const remedy =
    reward.after >= reward.before
      ? "The reward did not fall, so something pays for wrong answers: set gate: true on the other rewards."
      : `The updates are too large, and it seldom recovers. Start again with a learningRate of about ${plain(rate / 3)} ` +
        `(now ${plain(rate)})${settings.algorithm.kind === "online" && settings.algorithm.kl.weight === 0 ? ", or with algorithm.kl: 0.04" : ""}.`;
  return `collapse: after step ${at(found.before, -1).step}, accuracy on the training rows fell ${fromTo(shift("accuracy"))}${signs.map((sign) => `, and ${sign}`).join("")}. ${remedy}`;
}
