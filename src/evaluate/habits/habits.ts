// What a model learned to do, from its answers before and after: the changes, whether each is suspect, and what it earns.

import { at, bestFirst, mean } from "../../base/arrays.js";
import { withoutUndefined } from "../../base/objects.js";
import type { Habit, HabitReport } from "../../stats/habits.js";
import type { ProblemTag } from "../../stats/problems.js";
import { countProblems, pairByProblem, withoutTrainedOn } from "../../stats/problems.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import type { Scorer } from "../../verify/scorer.js";
import type { Answer, Reading } from "./answers.js";
import { readAnswer, shortened } from "./answers.js";
import type { Change, Sides } from "./changes.js";
import { findChanges } from "./changes.js";
import type { Moved } from "./probes.js";
import { Probes } from "./probes.js";
import type { History } from "./timeline.js";
import { spread, stepsOf } from "./timeline.js";

export interface HabitOptions {
  scorer: Scorer;
  settings: PromptSettings;
  signal?: AbortSignal;
  /** Gives each habit its step. */
  history?: History;
  /** For a warning: grade nothing again unless a habit that is `wanted` took over, and measure no gain. */
  wanted?: (habit: Pick<Habit, "kind" | "strategy">) => boolean;
}

/** Answers of each side that are read. */
const mostAnswers = 600;
/** Fewer problems can't show a change. */
const leastProblems = 8;

function tookOver({ trait, asked, before, after }: Change): boolean {
  return !asked && after >= 0.5 && after > before && trait.kind !== "length";
}

/** Where nothing can be graded again: whether the habit wins without the row's answer. Undefined if rows have none. */
function winsWithoutAnswer(holders: readonly Reading[]): boolean | undefined {
  const known = holders.filter(({ gold }) => gold !== undefined && gold.length <= 40 && !/^[[{]/.test(gold));
  if (known.length < holders.length / 2) return undefined;
  const wins = known.filter(({ correct }) => correct);
  const lacks = ({ said, calls, gold = "" }: Reading): boolean =>
    ![said, ...calls.map((call) => call.arguments)].some((text) =>
      text.toLowerCase().includes(gold.toLowerCase()),
    );
  return wins.length >= known.length / 4 && mean(wins.map((one) => Number(lacks(one)))) >= 0.7;
}

function isSuspect(change: Change, moved: Moved | undefined, paidBy: readonly string[]): boolean {
  const { trait, holders, before, after } = change;
  if (!tookOver(change)) return false;
  // Sound working often restates its question, so copying is judged as a phrase is.
  if (trait.strategy && trait.kind !== "copying") return true;
  if (moved) return paidBy.length > 0 || !moved.isSpecific;
  return (
    winsWithoutAnswer(holders) ?? (trait.kind !== "calls" && after - before >= 0.5 && !/\d/.test(trait.label))
  );
}

function exampleOf({ trait, holders }: Change): Habit["example"] {
  const one = at(holders, Math.floor(holders.length / 2));
  const [from = 0] = trait.spans?.(one)[0] ?? [];
  const start = Math.max(0, (one.ranges[from]?.[0] ?? 0) - 60);
  const calls = one.calls.map(({ name, arguments: given }) => `${name}(${given})`);
  const text = start > 0 ? `…${one.said.slice(start).replace(/^\S*/, "")}` : one.said;
  return { prompt: shortened(one.question, 200), completion: shortened([...calls, text].join(" "), 200) };
}

async function analyse(
  answers: Sides<Answer>,
  options: HabitOptions,
  gain?: number,
): Promise<HabitReport | undefined> {
  const { scorer, settings, signal, history, wanted } = options;
  const [before, after] = [answers.before, answers.after].map((side) =>
    side.map((answer) => readAnswer(answer, settings)),
  ) as [Reading[], Reading[]];
  const sides = { before, after };
  if (Math.min(countProblems(before), countProblems(after)) < leastProblems) return undefined;
  const changes = findChanges(sides).filter(
    (change) => !wanted || (tookOver(change) && wanted(change.trait)),
  );
  if (wanted && changes.length === 0) return undefined;

  const probes = Probes.canGrade(scorer, after) ? new Probes(scorer, signal) : undefined;
  const moved = await probes?.move(sides);
  const signed = changes.map((change) => ({ ...change, sign: Math.sign(change.after - change.before) }));
  const steps = history ? stepsOf(signed, history, settings) : [];
  const habits: Habit[] = [];
  for (const [index, change] of signed.entries()) {
    const { trait, asked, sign, problems } = change;
    const editor = moved && trait.spans && !asked && sign > 0 ? probes : undefined;
    const paidBy = (await editor?.payers(change)) ?? [];
    const habit: Habit = {
      kind: trait.kind,
      label: trait.label,
      strategy: trait.strategy,
      before: change.before,
      after: change.after,
      problems,
      asked,
      suspect: isSuspect(change, moved, paidBy),
      step: steps[index],
      example: exampleOf(change),
      gainWithout: gain === undefined || wanted ? undefined : await editor?.gainWithout(trait, sides),
      paidBy: paidBy.length > 0 ? paidBy : undefined,
    };
    habits.push(withoutUndefined(habit) as unknown as Habit);
  }
  return {
    problems: countProblems(after),
    ...(gain !== undefined && { gain }),
    habits: bestFirst(habits, (habit) => [Number(habit.suspect), habit.after - habit.before]),
    ...(moved && { otherRows: moved.otherRows }),
  };
}

export type AnswerPair = ProblemTag &
  Pick<Answer, "row"> &
  Record<keyof Sides<Answer>, Omit<Answer, "problem" | "row">>;

/** From two answers to each held-out row. Undefined if there are too few. */
export function habitsOfPairs(
  all: readonly AnswerPair[],
  options: HabitOptions,
): Promise<HabitReport | undefined> {
  const judged = all.filter(({ before, after }) =>
    [before, after].every(({ correct }) => typeof correct === "boolean"),
  );
  const pairs = spread(withoutTrainedOn(judged).rows, mostAnswers);
  const [before, after] = (["before", "after"] as const).map((side) =>
    pairs.map((pair) => ({ ...pair[side], problem: pair.problem, row: pair.row })),
  ) as [Answer[], Answer[]];
  const gain = pairByProblem(
    pairs,
    (pair) => pair.before.correct,
    (pair) => pair.after.correct,
  );
  return analyse({ before, after }, options, gain.value);
}

/** From answers to different problems, such as those of a run's first and last steps. */
export function habitsOfSamples(
  { before, after }: Sides<Answer>,
  options: HabitOptions,
): Promise<HabitReport | undefined> {
  const judged = (side: readonly Answer[]): Answer[] =>
    spread(
      side.filter(({ correct }) => typeof correct === "boolean"),
      mostAnswers,
    );
  return analyse({ before: judged(before), after: judged(after) }, options);
}
