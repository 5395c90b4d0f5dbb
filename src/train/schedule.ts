// What each step gets: its learning rate and its rows. Both are functions of the step and the seed alone.
import { at, range } from "../base/arrays.js";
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

/** An endless order of row numbers, shuffled anew for each epoch. */
export function rowOrder(rows: number, ...seed: SeedPart[]): (position: number) => number {
  let current = { epoch: -1, order: [] as number[] };
  return (position) => {
    const epoch = Math.floor(position / rows);
    if (epoch !== current.epoch)
      current = { epoch, order: new Random(...seed, "rows", epoch).shuffled(range(rows)) };
    return at(current.order, position % rows);
  };
}

/** The sets take turns in proportion to their weights, as evenly as can be. Each has epochs of its own. */
export function mixedOrder(
  sets: readonly { weight: number; rows: readonly number[] }[],
  seed: number,
): (position: number) => number {
  const streams = sets.map((set, index) => ({
    ...set,
    rowAt: rowOrder(set.rows.length, seed, index),
    taken: 0,
  }));
  const due = ({ taken, weight }: (typeof streams)[number]): number => (taken + 0.5) / weight;
  const order: number[] = [];
  return (position) => {
    while (order.length <= position) {
      const next = streams.reduce((first, stream) => (due(stream) < due(first) ? stream : first));
      order.push(at(next.rows, next.rowAt(next.taken++)));
    }
    return at(order, position);
  };
}
