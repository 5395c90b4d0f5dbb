// The measures of a set of rows, and of its parts by a column.

import { at, groupBy, range } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { toJson } from "../../base/json.js";
import { ColumnFinder } from "../../data/columns.js";
import { openingIn } from "../../data/episode.js";
import type { Row } from "../../data/types.js";
import type { ProblemTag } from "../../stats/problems.js";
import { withoutTrainedOn } from "../../stats/problems.js";
import type { ProblemOutcome } from "../attempts.js";
import { compare } from "./compare.js";
import { measure, type Reading, readingOf, solvedOf } from "./measures.js";
import type { EvalReport, ProblemRecord, ProblemResult, Section } from "./types.js";

/** One entry for each row. A baseline's file may lack some. */
export interface Results {
  model: readonly ProblemOutcome[];
  baseline?: readonly (ProblemOutcome | undefined)[];
  tags: readonly ProblemTag[];
  /** Why the two sides' greedy answers can't be compared, if so. */
  unlike?: string;
}

export interface Division {
  column: string;
  value: string;
  places: number[];
}

const mostValues = 100;

function isJudged(problem: ProblemOutcome | undefined): problem is ProblemOutcome {
  return problem !== undefined && problem.greedy.correct !== null;
}

function labelOf(value: unknown): string {
  if (value === undefined || value === null) return "(none)";
  return typeof value === "object" ? toJson(value) : String(value);
}

/** Needs no results, so a wrong name is refused before anything is sampled. */
export function divideRows(rows: readonly Row[], columns: readonly string[]): Division[] {
  return columns.flatMap((column) => {
    const values = rows.map((row) => new ColumnFinder(row).get(column));
    if (values.every((value) => value === undefined)) {
      throw new InputError(
        `by: no row has the column "${column}". The first has ${Object.keys(at(rows, 0)).join(", ")}.`,
      );
    }
    const groups = groupBy(range(rows.length), (place) => labelOf(values[place]));
    if (groups.size > mostValues) {
      throw new InputError(
        `by: "${column}" has ${groups.size} values. Name a column with at most ${mostValues}.`,
      );
    }
    return [...groups]
      .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
      .map(([value, places]) => ({ column, value, places }));
  });
}

function tagged(outcome: ProblemOutcome, tag: ProblemTag): ProblemOutcome & ProblemTag {
  const { group } = outcome;
  const samples = group?.samples.map((sample) => ({ ...sample, problem: tag.problem })) ?? [];
  return { ...outcome, ...tag, group: group && { ...group, samples } };
}

function sectionAt(
  results: Results,
  places: readonly number[],
  reading: Reading,
  longCap: number,
): Section | undefined {
  const judged = places.filter((place) => isJudged(results.model[place]));
  if (judged.length === 0) return undefined;
  const own = judged.map((place) => tagged(at(results.model, place), at(results.tags, place)));
  const pairs = judged.flatMap((place, index) => {
    const [before, tag] = [results.baseline?.[place], at(results.tags, place)];
    return isJudged(before) ? [{ ...tag, before: tagged(before, tag), after: at(own, index) }] : [];
  });
  const model = measure(withoutTrainedOn(own).rows, reading);
  if (pairs.length === 0) return { model };
  const baseline = measure(
    withoutTrainedOn(pairs).rows.map(({ before }) => before),
    reading,
  );
  return { model, baseline, comparison: compare(pairs, reading, longCap, results.unlike) };
}

/** Undefined if no row could be judged. */
export function sectionsOf(
  results: Results,
  divisions: readonly Division[],
  longCap: number,
): (Section & Pick<EvalReport, "by">) | undefined {
  const reading = readingOf([...results.model, ...(results.baseline ?? [])].filter(isJudged));
  const whole = sectionAt(results, range(results.model.length), reading, longCap);
  const by = divisions.flatMap(({ places, ...name }) => {
    const section = sectionAt(results, places, reading, longCap);
    return section ? [{ ...name, ...section }] : [];
  });
  return whole && { ...whole, by };
}

export function recordsOf(
  rows: readonly Row[],
  { model, baseline, tags }: Results,
  set?: string,
): ProblemRecord[] {
  const resultOf = ({ greedy, group }: ProblemOutcome): ProblemResult => {
    return { greedy, samples: group?.samples.length ?? 0, solved: solvedOf(group?.samples ?? []) };
  };
  return rows.map(({ prompt, answer }, row) => {
    const before = baseline?.[row];
    return {
      set,
      row,
      ...tags[row],
      prompt: prompt ?? openingIn(at(model, row).greedy.episode) ?? "",
      expected: answer,
      model: resultOf(at(model, row)),
      baseline: before && resultOf(before),
    };
  });
}
