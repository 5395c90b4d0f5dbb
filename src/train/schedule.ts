// What each step gets: its learning rate and its rows. Both are functions of the step and the seed alone.
import { at, groupBy } from "../base/arrays.js";
import { Random, type SeedPart } from "../base/random.js";
import type { Settings } from "../config/train.js";
import type { UpdateSettings } from "../model/optimizer.js";

/** `step` counts from 1. The rate rises over the warm-up, and a decaying one would reach 0 after the last step. */
export function updateAt(
  step: number,
  settings: Pick<Settings, "learningRate" | "optimizer" | "steps">,
): UpdateSettings {
  const { schedule, warmupSteps, ...adam } = settings.optimizer;
  const done = (step - 1 - warmupSteps) / Math.max(1, settings.steps - warmupSteps);
  const decay = { constant: 1, linear: 1 - done, cosine: (1 + Math.cos(Math.PI * done)) / 2 }[schedule];
  const share = step <= warmupSteps ? step / (warmupSteps + 1) : decay;
  return { ...adam, learningRate: settings.learningRate * share };
}

/** Rows for which it gives the same key follow each other. */
type Together = (row: number) => unknown;

/** An endless order of `rows`, shuffled anew for each epoch. */
export function rowOrder(
  rows: readonly number[],
  seed: readonly SeedPart[],
  together?: Together,
): (position: number) => number {
  let current = { epoch: -1, order: [] as number[] };
  return (position) => {
    const epoch = Math.floor(position / rows.length);
    if (epoch !== current.epoch) {
      const random = new Random(...seed, "rows", epoch);
      const order = together
        ? random.shuffled([...groupBy(rows, together).values()]).flat()
        : random.shuffled(rows);
      current = { epoch, order };
    }
    return at(current.order, position % rows.length);
  };
}

/** The sets take turns in proportion to their weights, as evenly as can be. Each has epochs of its own. */
export function mixedOrder(
  sets: readonly { weight: number; rows: readonly number[] }[],
  seed: number,
  together?: Together,
): (position: number) => number {
  const streams = sets.map((set, index) => ({
    ...set,
    rowAt: rowOrder(set.rows, [seed, index], together),
    taken: 0,
  }));
  const due = ({ taken, weight }: (typeof streams)[number]): number => (taken + 0.5) / weight;
  const order: number[] = [];
  return (position) => {
    while (order.length <= position) {
      const next = streams.reduce((first, stream) => (due(stream) < due(first) ? stream : first));
      order.push(next.rowAt(next.taken++));
    }
    return at(order, position);
  };
}
