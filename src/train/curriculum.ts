// Which row fills each place in a step. With a curriculum, rows that are sometimes solved come more often.
import { at, mean, range, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { uniformAt } from "../base/random.js";
import { curriculumSchema, optionsOf } from "../config/watching.js";
import type { TrainingEpisode } from "./episode.js";
import type { MethodContext } from "./method.js";

/** Checkpoints keep it. A worth is a running mean of how much a group could teach, from 0 to 1. */
export interface OrderState {
  /** Places filled so far. */
  position: number;
  /** The rows sampled last, oldest first. */
  rows?: [row: number, worth: number, step: number][];
  kinds?: [kind: string, worth: number][];
}

export interface StepOrder {
  rowAt(place: number): number;
  /** The next step's state, given all the groups sampled in this one. */
  after(groups: readonly TrainingEpisode[][]): OrderState;
}

export type PromptOrder = (step: number, state?: OrderState) => StepOrder;

const usualColumns = ["level", "difficulty", "template"];
const remembered = 4096;
/** No row's chance falls to nothing, so that one which has come within reach is noticed. */
const leastWorth = 0.03;
const untried = 0.5;
/** A row rests this many steps before it is offered again, so that a few rows are not learned by heart. */
const rest = 5;

/** 1 where half the group is right. Where only other rewards tell its completions apart, a little. */
function worthOf(group: readonly TrainingEpisode[]): number {
  const solved = mean(group.map(({ correct }) => Number(correct)));
  return 4 * solved * (1 - solved) || (new Set(group.map(({ reward }) => reward)).size > 1 ? 0.1 : 0);
}

function draw(weights: readonly number[], uniform: number): number {
  let left = uniform * sum(weights);
  for (const [index, weight] of weights.entries()) {
    left -= weight;
    if (left < 0) return index;
  }
  return weights.length - 1;
}

export function promptOrder(context: Pick<MethodContext, "settings" | "rows" | "rowAt">): PromptOrder {
  const { settings, rows, rowAt } = context;
  const options = optionsOf(curriculumSchema, settings.curriculum);
  if (!options) {
    return (_, { position } = { position: 0 }) => ({
      rowAt: (place) => rowAt(position + place),
      after: (groups) => ({ position: position + groups.length }),
    });
  }
  const { candidates, by = usualColumns } = options;
  const missing = options.by?.find((column) => rows.every((row) => row[column] === undefined));
  if (missing) throw new InputError(`curriculum.by: no row of data has a column named ${missing}`);
  const kindOf = (row: number): string => by.map((column) => String(at(rows, row)[column])).join("\n");

  return (step, { position, ...known } = { position: 0 }) => {
    const seen = new Map(known.rows?.map((entry) => [entry[0], entry]));
    const kinds = new Map(known.kinds);
    const due = [...seen.values()].filter(([, worth, last]) => worth >= 0.25 && step - last >= rest);
    const weightOf = (row: number): number => {
      const kind = kinds.get(kindOf(row)) ?? untried;
      const own = seen.get(row)?.[1];
      return leastWorth + (own === undefined ? kind : 0.75 * own + 0.25 * kind);
    };
    return {
      rowAt(place) {
        const fresh = range(candidates).map((offset) => rowAt(candidates * (position + place) + offset));
        const offered = [...fresh, ...due.slice(place, place + 1).map(([row]) => row)];
        return at(offered, draw(offered.map(weightOf), uniformAt(settings.seed, "curriculum", step, place)));
      },
      after(groups) {
        for (const group of groups) {
          const { index } = at(group, 0);
          const [worth, kind] = [worthOf(group), kindOf(index)];
          const entry: [number, number, number] = [
            index,
            (worth + (seen.get(index)?.[1] ?? worth)) / 2,
            step,
          ];
          const typical = 0.8 * (kinds.get(kind) ?? untried) + 0.2 * worth;
          // Setting a key anew moves it to the end.
          seen.delete(index);
          kinds.delete(kind);
          seen.set(index, entry);
          kinds.set(kind, typical);
        }
        return {
          position: position + groups.length,
          rows: [...seen.values()].slice(-remembered),
          kinds: [...kinds].slice(-remembered),
        };
      },
    };
  };
}
