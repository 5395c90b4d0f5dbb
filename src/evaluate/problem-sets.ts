// The rows that an evaluation scores.

import { isDeepStrictEqual } from "node:util";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { type Reporter, readingEvents } from "../base/progress.js";
import type { EvalSettings } from "../config/evaluate.js";
import { rewardsOf, runConfigOf } from "../config/measuring.js";
import { problemRules } from "../config/problem-rules.js";
import { promptColumns } from "../config/shared.js";
import { ColumnFinder } from "../data/columns.js";
import type { ProblemRules } from "../data/problem.js";
import type { DataSource } from "../data/source.js";
import { defaultRewardOf } from "../data/source.js";
import { isSource, parseSource } from "../data/source-schema.js";
import { limitEvalRows, pickPlaces, readEvalRows } from "../data/split.js";
import type { Row } from "../data/types.js";
import { readSampleManifest } from "../store/sample-store.js";
import { checkPromptTemplate } from "../text/prompt-settings.js";
import type { RewardSpec } from "../verify/spec.js";
import { type HeldOutSet, heldOutSets } from "./run-problems.js";

export interface ProblemSet {
  name: string;
  rows: Row[];
  rewards: RewardSpec[];
}

export function nameOfSource(source: DataSource): string {
  const parsed = parseSource(source);
  if ("length" in parsed) return "rows given in code";
  if (typeof source === "string") return source;
  return "task" in parsed ? `task:${parsed.task}` : "hub" in parsed ? parsed.hub : parsed.file;
}

function readSet(source: DataSource, settings: EvalSettings, reporter: Reporter): Promise<Row[]> {
  return readEvalRows(source, { ...settings, require: promptColumns(settings), ...readingEvents(reporter) });
}

/** A run's `splitBy` holds for any rows that have its column. */
export function rulesFor(rows: readonly Row[], settings: EvalSettings): ProblemRules {
  const own = runConfigOf(settings.model)?.splitBy;
  const inherited =
    typeof own === "string" && rows.every((row) => new ColumnFinder(row).get(own) != null) ? own : undefined;
  return problemRules({ ...settings, splitBy: settings.splitBy ?? inherited });
}

/** `evalSize` picks the problems that training would hold out. An evaluation of release 0.1.0 keeps its own. */
export function limitRows(rows: Row[], settings: EvalSettings): Row[] {
  const { out, evalSize } = settings;
  if (out !== undefined && readSampleManifest(out)?.firstReleaseSplit)
    return pickPlaces(rows, evalSize).map((place) => at(rows, place));
  return limitEvalRows(rows, evalSize, { rules: rulesFor(rows, settings) });
}

/** `data` or a run's held-out sets, and then those of `evalData`. The first gets every measure. */
export async function readProblemSets(settings: EvalSettings, reporter: Reporter): Promise<ProblemSet[]> {
  const { model, data, rewards, evalData = {}, evalRewards = {} } = settings;
  const run = runConfigOf(model);
  const sets: HeldOutSet[] = [];
  if (data !== undefined) {
    const own = rewardsOf(rewards ?? (run?.rewards as RewardSpec[] | undefined), data);
    sets.push({ name: nameOfSource(data), rows: await readSet(data, settings, reporter), rewards: own });
  } else if (model !== undefined && run) {
    const heldOut = await heldOutSets(model, promptColumns(settings), reporter);
    // The user's rewards replace those of the first set, wherever they are used.
    const isReplaced = (set: HeldOutSet): boolean => isDeepStrictEqual(set.rewards, heldOut[0]?.rewards);
    sets.push(...heldOut.map((set) => (rewards && isReplaced(set) ? { ...set, rewards } : set)));
  }
  const mainTask = data === undefined ? undefined : defaultRewardOf(data);
  for (const [name, source] of Object.entries(
    isSource(evalData) ? { [nameOfSource(evalData)]: evalData } : evalData,
  )) {
    const task = defaultRewardOf(source);
    const usual = sets[0]?.rewards ?? rewards;
    const own = task && (!usual || (sets.length > 0 && task !== mainTask)) ? [task] : usual;
    sets.push({ name, rows: await readSet(source, settings, reporter), rewards: own });
  }
  if (sets.length === 0) {
    const why = model === undefined ? "" : ` Only a run brings its own, and ${model} is none.`;
    throw new InputError(`data: name the problems, as in --data problems.jsonl.${why}`);
  }
  const names = sets.map(({ name }) => name);
  const stray = Object.keys(evalRewards).find((name) => !names.includes(name));
  if (stray)
    throw new InputError(`evalRewards: no set is named "${stray}". The sets are ${names.join(", ")}.`);
  return sets.map(({ name, rows, rewards: own }) => {
    checkPromptTemplate(settings, rows, name);
    const named = Object.hasOwn(evalRewards, name) ? ([evalRewards[name]].flat() as RewardSpec[]) : undefined;
    return { name, rows: limitRows(rows, settings), rewards: rewardsOf(named ?? own, undefined) };
  });
}
