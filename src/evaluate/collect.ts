// Gets and judges all the completions that an evaluation needs from one model.

import { at, chunks, range } from "../base/arrays.js";
import type { Reporter } from "../base/progress.js";
import { progressCounter } from "../base/progress.js";
import type { EvalSettings } from "../config/evaluate.js";
import { pickPlaces } from "../data/split.js";
import { LocalSource } from "../rollout/local-model.js";
import { generateGroups } from "../rollout/roll-out.js";
import type { SampleCollector, StoredRequest } from "../rollout/sample-collector.js";
import type { Completion, Source } from "../rollout/types.js";
import { digest } from "../store/sample-store.js";
import { splitReasoning } from "../verify/reasoning.js";
import type { Judges, ProblemOutcome } from "./attempts.js";
import { judgeSamples } from "./attempts.js";
import type { WrittenProblem } from "./completion-file.js";
import { answerGreedily } from "./greedy.js";
import type { Judged } from "./judge.js";
import { judge } from "./judge.js";

/** Room for a forced answer. */
const answerTokens = 24;

export interface Measuring {
  collector: SampleCollector;
  judges: Judges;
  settings: EvalSettings;
  /** Names the model in progress messages. */
  label: string;
  reporter: Reporter;
}

async function greedily(
  measuring: Measuring,
  requests: StoredRequest[],
  maxTokens: number,
  what: string,
  source: Source<StoredRequest> = measuring.collector,
): Promise<Judged[]> {
  const { judges, label, reporter } = measuring;
  const answers = await answerGreedily(source, requests, {
    scorer: judges.scorer,
    maxTokens,
    label: `${label}, ${what}`,
    reporter,
  });
  return answers.map(({ ids: _, ...judged }) => judged);
}

function greedyIds({ collector }: Measuring, place: number): number[] {
  return collector.log.read({ row: place, kind: "greedy", index: 0 }).ids ?? [];
}

export async function collectGreedy(measuring: Measuring): Promise<ProblemOutcome[]> {
  const { collector, settings } = measuring;
  const requests = collector.rows.map((_, place) => collector.request(place, "greedy"));
  return (await greedily(measuring, requests, settings.maxTokens, "greedy")).map((greedy) => ({ greedy }));
}

export async function addSamples(measuring: Measuring, problems: readonly ProblemOutcome[]): Promise<void> {
  const { collector, judges, settings, label, reporter } = measuring;
  const { samples, sampleRows } = settings;
  if (samples === 0) return;
  const requests = pickPlaces(collector.rows, sampleRows)
    .filter((place) => at(problems, place).greedy.correct !== null)
    .map((place) => collector.request(place, "sample", samples));
  const onGroup = progressCounter(reporter, `${label}, ${samples} samples`, requests.length);
  await generateGroups(
    collector,
    requests,
    { ...settings, signal: reporter.signal, onGroup },
    async (group, { row, place }) => {
      at(problems, place).group = await judgeSamples(judges, row, group);
    },
  );
}

/** Lets each greedy completion that was cut off go on to `cap`. A local model continues where it stopped. */
export async function addLonger(
  measuring: Measuring,
  problems: readonly ProblemOutcome[],
  cap: number,
): Promise<void> {
  const { collector, settings } = measuring;
  const isLocal = collector.source instanceof LocalSource;
  const requests = range(problems.length)
    .filter((place) => at(problems, place).greedy.truncated)
    .map((place) => {
      const start = isLocal ? { ids: greedyIds(measuring, place), text: "" } : undefined;
      return collector.request(place, `greedy to ${cap}`, 1, start);
    });
  const answers = await greedily(
    measuring,
    requests,
    isLocal ? cap - settings.maxTokens : cap,
    `to ${cap} tokens`,
  );
  for (const problem of problems) problem.longer = problem.greedy;
  for (const [index, { place }] of requests.entries()) at(problems, place).longer = answers[index];
}

/** The greedy completions, cut at `budget`. A server gives no ids to cut at, so it is asked again under that cap. */
async function cutAt(measuring: Measuring, places: readonly number[], budget: number): Promise<Completion[]> {
  const { collector, settings, label, reporter } = measuring;
  if (collector.source instanceof LocalSource) {
    const { prompter } = collector.source.textFormat;
    return places.map((place) => {
      const ids = greedyIds(measuring, place).slice(0, budget);
      return { ids, text: prompter.finish(ids, prompter.prompt(at(collector.rows, place))), truncated: true };
    });
  }
  const kind = budget === settings.maxTokens ? "greedy" : `greedy to ${budget}`;
  const requests = places.map((place) => collector.request(place, kind));
  const onGroup = progressCounter(reporter, `${label}, cut at ${budget}`, requests.length);
  const sampling = { maxTokens: budget, temperature: 0, signal: reporter.signal, onGroup };
  return generateGroups(collector, requests, sampling, (group) => at(group, 0));
}

/** `source`, with each completion ending at the answer that `forceAnswer` drew from the model. */
function endingAtAnswer(source: Source<StoredRequest>, forceAnswer: string): Source<StoredRequest> {
  return {
    generate: (requests, options) =>
      source.generate(requests, {
        ...options,
        onCompletion: (request, seed, whole) =>
          options.onCompletion(request, seed, {
            ...whole,
            text: upToAnswer(whole.text, forceAnswer),
            truncated: false,
          }),
      }),
  };
}

/** Cuts each greedy completion that is still going at the budget, and makes the model answer there. */
export async function addBudget(
  measuring: Measuring,
  problems: readonly ProblemOutcome[],
  budget: number,
): Promise<void> {
  const { collector, settings } = measuring;
  const isOver = ({ greedy }: ProblemOutcome): boolean =>
    greedy.truncated || (greedy.tokens ?? Infinity) > budget;
  const over = range(problems.length).filter((place) => isOver(at(problems, place)));
  const requests = (await cutAt(measuring, over, budget)).flatMap(({ text, ids, truncated }, index) => {
    if (!truncated) return [];
    const isThinking =
      /<think>/i.test(text) && splitReasoning(text).response === "" && !/<\/think>/i.test(text);
    const push = (isThinking ? "\n</think>" : "") + settings.forceAnswer;
    const start = ids ? { ids, text: push } : { text: text + push };
    return [collector.request(at(over, index), `forced at ${budget} by ${digest(push)}`, 1, start)];
  });
  const answers = await greedily(
    measuring,
    requests,
    answerTokens,
    `budget ${budget}`,
    endingAtAnswer(collector, settings.forceAnswer),
  );
  const forcedAt = new Map(requests.map(({ place }, index) => [place, at(answers, index)]));
  for (const [place, problem] of problems.entries()) {
    const forced = forcedAt.get(place);
    const tokens = forced
      ? budget + (forced.tokens ?? answerTokens)
      : Math.min(budget, problem.greedy.tokens ?? budget);
    const correct = (forced ?? problem.greedy).correct === true;
    problem.budgets = [...(problem.budgets ?? []), { budget, correct, forced: forced !== undefined, tokens }];
  }
}

/** A model that is forced to answer often writes on. The answer is the first line with a letter or a digit. */
function upToAnswer(text: string, push: string): string {
  const found = text.lastIndexOf(push.trim());
  if (found < 0) return text;
  const start = found + push.trim().length;
  const line = /^[^\p{L}\p{N}]*.*/u.exec(text.slice(start))?.[0] ?? "";
  return text.slice(0, start) + line;
}

/** Undefined for a problem that the file lacks. */
export async function judgeWritten(
  written: readonly (WrittenProblem | undefined)[],
  judges: Judges,
): Promise<(ProblemOutcome | undefined)[]> {
  const judgeOne = async (problem: WrittenProblem | undefined): Promise<ProblemOutcome | undefined> => {
    if (!problem) return undefined;
    const { row, greedy, samples } = problem;
    return {
      greedy: at(await judge(judges.scorer, row, [greedy], judges.signal), 0),
      group: samples.length > 0 ? await judgeSamples(judges, row, samples) : undefined,
    };
  };
  const problems: (ProblemOutcome | undefined)[] = [];
  for (const some of chunks(written, 64)) problems.push(...(await Promise.all(some.map(judgeOne))));
  return problems;
}
