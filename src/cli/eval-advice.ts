// What `rlvr eval` shows of a model that got nothing right, where votes and calibration have nothing to say.
import { readProblems } from "../evaluate/report/files.js";
import type { EvalReport } from "../evaluate/report/types.js";
import { readinessOf } from "../train/dry-run/readiness.js";
import { describeCompletions, describeReadiness } from "./dry-run-report.js";

const shownCompletions = 4;

/** Whether no answer was right, greedy or sampled. */
export function solvedNothing({ model: { greedy, sampled } }: EvalReport): boolean {
  const passAtK = sampled?.selection.find(({ method }) => method === "pass")?.points.at(-1);
  return greedy.accuracy.value === 0 && !passAtK?.accuracy.value;
}

/** Some greedy completions, and unless a sample was right, what to do first. Empty if any greedy answer was right. */
export function adviceSections(report: EvalReport): string[] {
  if (report.model.greedy.accuracy.value !== 0) return [];
  const attempts = readProblems(report.out)
    .filter(({ set }) => set === undefined)
    .map(({ prompt, expected, model: { greedy } }) => ({
      ...greedy,
      prompt,
      expected,
      reward: greedy.correct === null ? null : 0,
    }));
  const completions = describeCompletions(attempts.slice(0, shownCompletions));
  if (!solvedNothing(report)) return [completions];
  const maxTokens = report.source === "file" ? undefined : report.settings.maxTokens;
  const readiness = readinessOf(
    attempts.map((attempt) => [attempt]),
    { maxTokens },
  );
  return [completions, describeReadiness(readiness, "Advice")];
}
