// Held-out accuracy as the detectors read it: rows like the training rows apart from those that are not.
import { at, mean, range } from "../../base/arrays.js";
import { isSource, parseSource } from "../../data/source-schema.js";
import type { Row } from "../../data/types.js";
import type { RunReader } from "../../store/run-reader.js";
import type { EvaluatedRow, Evaluation } from "../../store/run-records.js";
import { compareRows } from "../evaluated-rows.js";
import type { MethodContext } from "../method.js";
import type { HeldOutChange } from "./evidence.js";

export interface Slice extends Pick<HeldOutChange, "name" | "role"> {
  set: string;
  /** Places in the set. */
  rows: number[];
}

const kindColumns = ["template", "level"];

function taskOf(source: unknown): string | undefined {
  const parsed = isSource(source) ? parseSource(source) : {};
  return "task" in parsed ? String(parsed.task) : undefined;
}

export function sliceSets(
  sets: Record<string, Row[]>,
  { rows: trained, settings }: Pick<MethodContext, "rows" | "settings">,
): Slice[] {
  const valuesIn = (column: string): Set<string> =>
    new Set(trained.flatMap((row) => (row[column] === undefined ? [] : String(row[column]))));
  // A column that is different in nearly every row names no kind of problem.
  const known = kindColumns
    .map((column) => ({ column, values: valuesIn(column) }))
    .filter(({ values }) => values.size > 0 && values.size <= Math.max(1, trained.length / 2));
  const isUnseen = (row: Row): boolean =>
    known.some(({ column, values }) => row[column] !== undefined && !values.has(String(row[column])));

  let hasMain = false;
  return Object.entries(sets).flatMap(([set, rows]): Slice[] => {
    const places = range(rows.length);
    const tasks = [settings.data, (settings.evalData as Record<string, unknown> | undefined)?.[set]].map(
      taskOf,
    );
    if (tasks[0] && tasks[1] && tasks[0] !== tasks[1])
      return [{ set, name: set, role: "other-task", rows: places }];
    const unseen = places.filter((place) => isUnseen(at(rows, place)));
    const familiar = places.filter((place) => !isUnseen(at(rows, place)));
    const slices: Slice[] = [
      { set, name: set, role: hasMain ? "second" : "main", rows: familiar },
      { set, name: `the unseen templates and levels of ${set}`, role: "unseen", rows: unseen },
    ];
    hasMain ||= familiar.length > 0;
    return slices.filter((slice) => slice.rows.length > 0);
  });
}

/** How each slice stands at `step`. Empty unless that step was evaluated. */
export function heldOutChanges(
  slices: readonly Slice[],
  evaluations: readonly Evaluation[],
  step: number,
  run: Pick<RunReader, "evaluatedRows">,
): HeldOutChange[] {
  if (step === 0 || evaluations.at(-1)?.step !== step) return [];
  return slices.flatMap(({ set, rows, ...slice }) => {
    const earlier = evaluations.filter((done) => done.set === set && done.step < step);
    if (earlier[0]?.step !== 0) return [];
    const accuracyOf = ({ metrics }: Evaluation): number => metrics.accuracy ?? 0;
    const peakStep = earlier.reduce((peak, next) => (accuracyOf(next) > accuracyOf(peak) ? next : peak)).step;
    const read = (when: number): EvaluatedRow[] => {
      const all = run.evaluatedRows(when, set);
      return rows.map((place) => at(all, place));
    };
    const [start, now] = [read(0), read(step)];
    const [sinceStart, sincePeak] = [start, read(peakStep)].map((before) =>
      compareRows(set, before, now).find(
        ({ measure, verdict }) => measure === "accuracy" && verdict !== "invalid",
      ),
    );
    const startReward = mean(start.flatMap(({ reward }) => reward ?? []));
    return sinceStart && sincePeak ? [{ ...slice, sinceStart, sincePeak, peakStep, startReward }] : [];
  });
}
