// Draws a task's rows. A hash of a problem's mathematics puts it on the training side or the held-out side,
// whatever the seed, level or options, so the two sides never share a problem.
import { InputError } from "../../base/errors.js";
import { Random, uniformAt } from "../../base/random.js";
import type { Part, Row } from "../types.js";
import { type TaskName, tasks } from "./registry.js";
import type { Task, Template } from "./types.js";

export interface TaskOptions {
  task: TaskName;
  level?: number[];
  max?: number;
  templates?: string[];
  /** Training gets none of these, and the held-out side gets only these. */
  heldOutTemplates?: string[];
  limit?: number;
  seed?: number;
  /** The rows of the source's `file`. */
  from?: readonly Row[];
}

const defaultRows = { train: 5000, test: 300 };
/** A template is spent when this many draws in a row give nothing new. */
const patience = 2000;

interface Choice {
  level: number;
  template: string;
  draw: Template;
  max: number;
  /** The names of all the templates that were chosen for this side. */
  allowed: string[];
}

function namesOf(choices: readonly { template: string }[]): string[] {
  return [...new Set(choices.map(({ template }) => template))];
}

function chooseTemplates(task: Task, options: TaskOptions, part: Part): Choice[] {
  const fail = (cause: string): never => {
    throw new InputError(`task:${options.task}: ${cause}`);
  };
  const all = task.levels.flatMap(({ templates, max }, index) => {
    if (max === undefined && options.max !== undefined) fail("it has no numbers, so max does not apply.");
    const common = { level: index + 1, max: options.max ?? max ?? 0 };
    return Object.entries(templates).map(([template, draw]) => ({ ...common, template, draw }));
  });
  const { templates, heldOutTemplates: heldOut } = options;
  const named = [...(templates ?? []), ...(heldOut ?? [])];
  const levelsOfNamed = named.map((name) => all.find(({ template }) => template === name)?.level ?? 1);
  const levels = options.level ?? (levelsOfNamed.length > 0 ? levelsOfNamed : [1]);
  if (levels.some((level) => level > task.levels.length))
    fail(`its levels go from 1 to ${task.levels.length}.`);

  const offered = all.filter(({ level }) => levels.includes(level));
  const unknown = named.find((name) => !offered.some(({ template }) => template === name));
  if (unknown !== undefined) {
    const list = namesOf(offered).join(", ");
    fail(`level ${[...new Set(levels)].join(", ")} has no template "${unknown}". It has ${list}.`);
  }
  const chosen = offered.filter(({ template }) =>
    heldOut && part === "test"
      ? heldOut.includes(template)
      : (templates?.includes(template) ?? true) && !heldOut?.includes(template),
  );
  if (chosen.length === 0) fail("heldOutTemplates leaves no template to train on.");
  return chosen.map((choice) => ({ ...choice, allowed: namesOf(chosen) }));
}

function* rowsOf(
  task: Task,
  choice: Choice,
  part: Part,
  random: Random,
  seen: Set<string>,
): Generator<Row, undefined> {
  for (let misses = 0; misses < patience; misses++) {
    const problem = choice.draw(random, choice.max, choice.allowed);
    if (!problem || uniformAt("held out", problem.content) < task.heldOutShare !== (part === "test"))
      continue;
    // Training may repeat a problem under other names. An evaluation may not: its interval counts on that.
    const identity = (part === "test" && problem.variant) || problem.columns.prompt;
    if (seen.has(identity)) continue;
    seen.add(identity);
    misses = 0;
    yield { ...problem.columns, level: choice.level, template: choice.template };
  }
}

function taskOf({ task: name, from }: TaskOptions): Task {
  const task: Task = tasks[name];
  if (!from) return task;
  if (!task.levelsFrom)
    throw new InputError(`task:${name}: it makes its own problems, so file does not apply.`);
  return { ...task, levels: task.levelsFrom(from) };
}

/** The templates take turns. There are fewer rows than asked for if fewer different problems exist. */
export function generateRows(options: TaskOptions, part: Part): Row[] {
  const task = taskOf(options);
  const { limit = defaultRows[part], seed = 0 } = options;
  const seen = new Set<string>();
  const streams = new Set(
    chooseTemplates(task, options, part).map((choice) =>
      rowsOf(task, choice, part, new Random(seed, options.task, choice.template, part), seen),
    ),
  );
  const rows: Row[] = [];
  while (rows.length < limit && streams.size > 0) {
    for (const stream of streams) {
      const row = stream.next().value;
      if (row === undefined) streams.delete(stream);
      else if (rows.push(row) === limit) break;
    }
  }
  if (rows.length === 0)
    throw new InputError(
      `task:${options.task}: no ${part} problem fits. ${options.from ? "Give its file more rows." : "Raise max."}`,
    );
  return rows;
}
