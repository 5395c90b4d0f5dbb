import type { Random } from "../../base/random.js";
import type { Row } from "../types.js";

export interface Problem {
  /** Its mathematics alone: the same under other names, words or order. It decides which side it falls on. */
  content: string;
  /** What sets it apart from the task's other problems, names aside. The default is the prompt. */
  variant?: string;
  columns: { prompt: string; answer?: string; solution: string; trace?: string; [column: string]: unknown };
}

/**
 * Draws a problem whose numbers go up to `max`. Undefined if the draw is unfit, such as a negative count. A problem
 * that combines templates takes only those in `allowed`, so that one which is held out never reaches training.
 */
export type Template = (random: Random, max: number, allowed: readonly string[]) => Problem | undefined;

export interface Level {
  /** The default of `max`. Absent where problems have no numbers. */
  max?: number;
  templates: Record<string, Template>;
}

/** The built-in reward that checks a task's answers, as a config would name it. */
export type TaskReward = string | { use: string; [option: string]: unknown };

export interface Task {
  reward: TaskReward;
  /** The share of all possible problems that training never sees. */
  heldOutShare: number;
  /** From level 1 up. */
  levels: Level[];
  /** The same levels, made from the rows of the source's `file`. Absent if the task takes none. */
  levelsFrom?(rows: readonly Row[]): Level[];
}

/** Problems with the same numbers and the same answer count as one, whatever is done to them in which order. */
export function numericContent(numbers: readonly number[], answer: number): string {
  const sizes = numbers.map(Math.abs).sort((a, b) => a - b);
  return `${sizes.join(",")}=${Math.abs(answer)}`;
}
