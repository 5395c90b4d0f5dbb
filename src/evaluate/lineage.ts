// The problems that a model has been trained on, in its own run and in every run or stage that it descends from.

import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { sha256 } from "../base/json.js";
import type { Reporter } from "../base/progress.js";
import { downloadEvents } from "../base/progress.js";
import { loadSets } from "../config/mix.js";
import { problemRules } from "../config/problem-rules.js";
import { refuseLostRows } from "../config/stored.js";
import type { Settings } from "../config/train.js";
import { marksOf, plainRules, promptKey } from "../data/problem.js";
import { heldOutFilter } from "../data/split.js";
import type { Row } from "../data/types.js";
import { count } from "../stats/figures.js";
import type { ProblemTag } from "../stats/problems.js";
import { countProblems, withoutTrainedOn } from "../stats/problems.js";
import { isRun, layout, pipelineFile, RunReader } from "../store/run-reader.js";

/** The run that `model` names, or whose weights it is. */
function runOf(model: string): RunReader | undefined {
  if (isRun(model)) return new RunReader(model);
  const isWeights = basename(model) === layout.adapter || basename(model) === layout.model;
  return isWeights && isRun(dirname(model)) ? new RunReader(dirname(model)) : undefined;
}

/** The prompts that a run evaluated, as rows. */
export function evaluatedPrompts(run: RunReader): Row[] {
  const sets = run.evaluations().filter(({ step }) => step === 0);
  return sets.flatMap(({ set }) => run.evaluatedRows(0, set).map(({ prompt }) => ({ prompt })));
}

/** A pipeline's hash of its held-out rows. */
export function heldOutHashOf(rows: readonly Row[]): string {
  return sha256([...new Set(rows.map(promptKey))].sort().join("\n"));
}

/** The rows that a pipeline kept from its stage `run`. It stored only their hash, which some stage's evaluation matches. */
function keptFromStage(run: RunReader): Row[] {
  const root = dirname(run.ownFolder());
  if (!existsSync(join(root, pipelineFile))) return [];
  const { heldOutHash } = readJson(join(root, pipelineFile)) as { heldOutHash: string };
  const stages = readdirSync(root)
    .map((name) => join(root, name))
    .filter(isRun);
  return (
    stages
      .map((stage) => evaluatedPrompts(new RunReader(stage)))
      .find((rows) => heldOutHashOf(rows) === heldOutHash) ?? []
  );
}

/** Format 1 kept no record of a run's training rows, so they are read and split again. */
async function recoverMarks(run: RunReader, { onWarning, ...reporter }: Reporter): Promise<Set<string>> {
  const config = run.manifest().config as unknown as Settings;
  try {
    refuseLostRows({ data: config.data });
    const evaluate = config.evalEvery > 0 && config.evalData === undefined;
    const split = { firstReleaseSplit: true };
    const { train } = await loadSets(config, {
      ...config,
      ...downloadEvents(reporter),
      ...split,
      evaluate,
      require: [],
    });
    return marksOf(heldOutFilter([keptFromStage(run)], split)(train), problemRules(config));
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    onWarning?.(
      `the training rows of ${run.folder} can't be read again, so an overlap with them may go unnoticed: ${error.message}`,
    );
    const sampled = run.metrics().flatMap(({ step }) => run.rollouts(step).map(({ prompt }) => ({ prompt })));
    return marksOf(sampled, plainRules);
  }
}

/** Empty for a model that no run here has made, of which nothing is known. */
export async function trainedOn(model: unknown, reporter: Reporter): Promise<Set<string>> {
  if (typeof model !== "string") return new Set();
  const run = runOf(model);
  // An exported folder carries the record of the run that it came from.
  const recorded = (run ?? new RunReader(model)).trainedOn();
  if (recorded || !run) return recorded ?? new Set();
  return new Set([
    ...(await recoverMarks(run, reporter)),
    ...(await trainedOn(run.manifest().config.model, reporter)),
  ]);
}

/** Undefined if no problem of the set was trained on. */
export function describeOverlap(set: string, tags: readonly ProblemTag[]): string | undefined {
  const { trainedOn: spoiled, invalid } = withoutTrainedOn(tags);
  if (spoiled === 0) return undefined;
  if (invalid) return `${set} is no test of this model. ${invalid}`;
  return `the model is trained on ${spoiled} of the ${count(countProblems(tags), "problem")} of ${set}, so those are left out of its results`;
}
