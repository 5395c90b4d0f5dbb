// All the work for one side of an evaluation. It is done in one go, so that only one model is in memory at a time.

import { at } from "../base/arrays.js";
import type { Reporter } from "../base/progress.js";
import { type EvalSettings, longCapOf } from "../config/evaluate.js";
import { LocalSource } from "../rollout/local-model.js";
import { SampleCollector } from "../rollout/sample-collector.js";
import type { ProblemTag } from "../stats/problems.js";
import type { TextMeasure } from "../store/run-records.js";
import { originOf, type SampleStore } from "../store/sample-store.js";
import type { Judges, ProblemOutcome } from "./attempts.js";
import { addBudget, addLonger, addSamples, collectGreedy, judgeWritten } from "./collect.js";
import { problemKey } from "./completion-file.js";
import { addFurtherTries } from "./further-tries.js";
import { compareText, fitTextTemperature, measureText } from "./perplexity.js";
import type { ProblemSet } from "./problem-sets.js";
import type { EvalReport, TextSummary } from "./report/types.js";
import type { Subject } from "./subjects.js";
import { answerClasses } from "./vote.js";

export interface Plan {
  settings: EvalSettings;
  reporter: Reporter;
  store: SampleStore;
  sets: (ProblemSet & { judges: Judges; tags: ProblemTag[] })[];
  /** Whether both sides can write on past the cap. */
  goesLonger: boolean;
  text: readonly string[] | undefined;
}

type FittedText = TextMeasure & { temperature: number };

export interface Side {
  /** By set, and then by row. */
  problems: (ProblemOutcome | undefined)[][];
  text?: FittedText;
  generated: EvalReport["generated"][];
}

/** Only the first so many distinct answers are compared for equivalence, to bound the cost. */
const comparedAnswers = 16;

/** Gives problems whose greedy answers are equivalent the same `answerClass`. */
function withAnswerClasses(
  problems: (ProblemOutcome | undefined)[],
  { scorer }: Judges,
): (ProblemOutcome | undefined)[] {
  const present = problems.filter((problem) => problem !== undefined);
  const classes = answerClasses(
    present.map(({ greedy }) => greedy),
    scorer.sameAnswer,
    comparedAnswers,
  );
  for (const [index, problem] of present.entries()) problem.answerClass = classes[index];
  return problems;
}

/** For the baseline, `model` is the other side. */
export async function runSide(subject: Subject, label: string, plan: Plan, model?: Side): Promise<Side> {
  const { settings, reporter, store, sets, text } = plan;
  if ("problems" in subject) {
    const { rows, judges } = at(sets, 0);
    const written = rows.map((row, place) => subject.problems.get(problemKey(row, place)));
    return { problems: [withAnswerClasses(await judgeWritten(written, judges), judges)], generated: [] };
  }
  const side: Side = { problems: [], generated: [] };
  for (const [index, { name, rows, judges, tags }] of sets.entries()) {
    const log = await store.log(originOf(await subject.identity(), rows, settings));
    const collector = new SampleCollector(subject, rows, log, settings.seed);
    const measuring = {
      collector,
      judges,
      settings,
      reporter,
      label: index === 0 ? label : `${label} on ${name}`,
    };
    const problems = await collectGreedy(measuring);
    side.problems.push(withAnswerClasses(problems, judges));
    side.generated.push(collector.generated);
    if (index > 0) continue;
    if (plan.goesLonger) await addLonger(measuring, problems, longCapOf(settings));
    for (const budget of settings.budgets) await addBudget(measuring, problems, budget);
    await addSamples(measuring, problems);
    if (model) await addFurtherTries(measuring, problems, at(model.problems, 0), tags);
    collector.checkAuthors(reporter);
  }
  if (text && subject instanceof LocalSource) {
    side.text = await store.cached(["general text", await subject.identity(), text], async () => {
      reporter.onProgress?.(`${label}, general text`, { transient: true });
      const options = { ...(await subject.open()), text, signal: reporter.signal };
      const measured = await measureText(options);
      return { ...measured, temperature: await fitTextTemperature(options) };
    });
  }
  await subject.close();
  return side;
}

export function textSection(
  model: FittedText | undefined,
  baseline: FittedText | undefined,
): EvalReport["generalText"] {
  if (!model) return undefined;
  const summary = ({ perplexity, ece, brier, temperature }: FittedText): TextSummary => {
    return { perplexity, ece, brier, temperature };
  };
  const shape = ({ passages }: TextMeasure): string => passages.map(({ tokens }) => tokens).join();
  return {
    model: summary(model),
    ...(baseline && { baseline: summary(baseline) }),
    ...(baseline &&
      shape(baseline) === shape(model) && { loss: compareText(baseline.passages, model.passages) }),
  };
}
