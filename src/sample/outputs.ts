// Samples, verifies and writes a part of the prompts at a time, so that memory does not grow with the data.

import { writeFileSync } from "node:fs";
import { at, mean } from "../base/arrays.js";
import { appendLines } from "../base/json-lines.js";
import type { Reporter } from "../base/progress.js";
import { progressCounter } from "../base/progress.js";
import { type FormatName, type SampleSettings, type Selection, selectionOf } from "../config/sample.js";
import { pickPlaces } from "../data/split.js";
import type { Judged } from "../evaluate/judge.js";
import { judge } from "../evaluate/judge.js";
import { type Rankers, rank } from "../evaluate/rankers.js";
import { readMathAnswer } from "../evaluate/vote.js";
import { generateGroups, inParts } from "../rollout/roll-out.js";
import type { SampleCollector, StoredRequest } from "../rollout/sample-collector.js";
import type { Completion } from "../rollout/types.js";
import type { Scorer } from "../verify/scorer.js";
import { formats, type Group, solveRateOf } from "./formats.js";
import { selectBest } from "./select.js";
import { labelSteps } from "./step-labels.js";

export interface Output {
  format: FormatName;
  file: string;
  rows: number;
}

export interface Summary {
  prompts: number;
  /** For each prompt. */
  samples: number;
  /** The share of samples that were right, over the prompts that could be judged. Null if none could. */
  accuracy: number | null;
  /** How each prompt's answer was picked. */
  select: Selection;
  /** The share of the judged prompts whose selected answer was right. */
  bestAccuracy: number | null;
  /** Prompts by how often they were solved. */
  solved: { always: number; sometimes: number; never: number; unjudged: number };
  /** The share of samples that reached `maxTokens`. */
  truncated: number;
}

interface Context {
  collector: SampleCollector;
  /** Absent if nothing verifies the samples. */
  scorer: Scorer | undefined;
  rankers: Rankers;
  settings: SampleSettings;
  reporter: Reporter;
}

interface Tally {
  rate: number;
  best: boolean | null;
  truncated: number;
}

export function stagingOf({ file }: Output): string {
  return `${file}.tmp`;
}

async function groupOf(
  { row, place }: StoredRequest,
  completions: Completion[],
  context: Context,
): Promise<Group> {
  const { scorer, rankers, settings, reporter } = context;
  const judged: Judged[] = scorer
    ? await judge(scorer, row, completions, reporter.signal)
    : completions.map(({ text, tokens, truncated, episode }) => ({
        text,
        tokens,
        truncated,
        episode,
        correct: null,
        reward: null,
      }));
  const scores = await rank(rankers, row, completions, reporter.signal);
  const candidates = judged.map((one, index) => ({ ...one, scores: at(scores, index) }));
  const best = selectBest(row, candidates, selectionOf(settings), scorer);
  const answer = best.correct === null ? readMathAnswer(row, best) : best.answer;
  return { row, place, samples: candidates, best: { ...best, answer } };
}

function summarise(tallies: readonly Tally[], settings: SampleSettings): Summary {
  const judged = tallies.filter(({ rate }) => !Number.isNaN(rate));
  const solvedAt = (wanted: number): number => judged.filter(({ rate }) => rate === wanted).length;
  const [always, never] = [solvedAt(1), solvedAt(0)];
  const unjudged = tallies.length - judged.length;
  return {
    prompts: tallies.length,
    samples: settings.samples,
    accuracy: judged.length > 0 ? mean(judged.map(({ rate }) => rate)) : null,
    select: selectionOf(settings),
    bestAccuracy: judged.length > 0 ? mean(judged.map(({ best }) => Number(best))) : null,
    solved: { always, sometimes: judged.length - always - never, never, unjudged },
    truncated: mean(tallies.map(({ truncated }) => truncated)),
  };
}

/** Writes each output's staging file, and counts its rows. */
export async function writeOutputs(files: Output[], context: Context): Promise<Summary> {
  const { collector, scorer, settings, reporter } = context;
  const requests = pickPlaces(collector.rows, settings.sampleRows).map((place) =>
    collector.request(place, "sample", settings.samples),
  );
  const sampling = {
    ...settings,
    signal: reporter.signal,
    onGroup: progressCounter(reporter, "Sampling", requests.length),
  };
  const tallies: Tally[] = [];
  for (const output of files) writeFileSync(stagingOf(output), "");
  for (const part of inParts(requests)) {
    const groups = await generateGroups(collector, part, sampling, (group, request) =>
      groupOf(request, group, context),
    );
    for (const output of files) {
      const { format } = output;
      const records =
        format === "prm"
          ? await labelSteps(groups, { ...context, scorer: scorer as Scorer })
          : groups.flatMap((group) => formats[format](group, settings));
      appendLines(stagingOf(output), records);
      output.rows += records.length;
    }
    for (const group of groups) {
      const truncated = mean(group.samples.map((one) => Number(one.truncated)));
      tallies.push({ rate: solveRateOf(group), best: group.best.correct, truncated });
    }
  }
  return summarise(tallies, settings);
}
