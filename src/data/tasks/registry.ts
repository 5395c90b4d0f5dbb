import { arithmetic } from "./arithmetic.js";
import { countdown } from "./countdown.js";
import { instructions } from "./instructions/index.js";
import { knightsAndKnaves } from "./knights-and-knaves.js";
import { linearEquations } from "./linear-equations.js";
import type { Task } from "./types.js";
import { wordProblems } from "./word-problems.js";

export const tasks = {
  arithmetic,
  "word-problems": wordProblems,
  "linear-equations": linearEquations,
  countdown,
  "knights-and-knaves": knightsAndKnaves,
  instructions,
} satisfies Record<string, Task>;

export type TaskName = keyof typeof tasks;
export const taskNames = Object.keys(tasks) as TaskName[];
