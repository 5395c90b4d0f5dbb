// A run's habits: the warning when one takes over, and the closing report's account. Both read only what the run stored.

import { range } from "../../base/arrays.js";
import type { Answer } from "../../evaluate/habits/answers.js";
import type { AnswerPair, HabitOptions } from "../../evaluate/habits/habits.js";
import { habitsOfPairs, habitsOfSamples } from "../../evaluate/habits/habits.js";
import { answersOf } from "../../evaluate/habits/timeline.js";
import type { Habit, HabitReport } from "../../stats/habits.js";
import { describeShares } from "../../stats/habits.js";
import type { LoopParts } from "../method.js";
import { restraints } from "./evidence.js";

/** The first held-out set's answers, before training and at one step. */
export interface HeldOutAnswers {
  set: string;
  pairs: AnswerPair[];
}

/** Before this, the first steps and the last are the same steps. */
const leastSteps = 10;

function optionsOf({ run, context, method }: LoopParts, step: number): HabitOptions | undefined {
  const { scorer, settings, reporter } = context;
  if (!scorer || !method.generates || step === 0) return undefined;
  return { scorer, settings, signal: reporter.signal, history: { run, step } };
}

async function inRollouts(
  { run, context }: LoopParts,
  step: number,
  options: HabitOptions,
): Promise<HabitReport | undefined> {
  if (step < leastSteps) return undefined;
  const answersAt = (first: number, steps: number): Answer[] =>
    answersOf(
      range(steps).flatMap((index) => run.rollouts(first + index)),
      context.rows,
    );
  // Enough steps for about 40 problems at the start, and twice that lately.
  const early = Math.min(Math.ceil(40 / context.settings.promptsPerStep), Math.floor(step / 2), 10);
  const late = Math.min(2 * early, Math.floor(step / 2));
  return habitsOfSamples({ before: answersAt(1, early), after: answersAt(step - late + 1, late) }, options);
}

/** Of the weights of `step`: on held-out rows, or if the run has too few, in its rollouts. */
export async function reportHabits(
  parts: LoopParts,
  step: number,
  heldOut: HeldOutAnswers | undefined,
): Promise<HabitReport | undefined> {
  const options = optionsOf(parts, step);
  if (!options) return undefined;
  const report = heldOut && (await habitsOfPairs(heldOut.pairs, options));
  return report ? { set: heldOut.set, ...report } : inRollouts(parts, step, options);
}

const strategyFixes: Record<string, string> = {
  empty:
    "Make sure that no reward pays for saying nothing: set gate: true on any that favours short answers.",
  "format only": "Set gate: true on the reward for format.",
  "echo the prompt": "Have the reward score an answer without the words that it copies.",
  "most common answer": "Balance the answers in data, and make the reward refuse this one where it is wrong.",
  "list many answers": "Make the reward read one answer, and fail a completion that gives several.",
  padding: "Add the repetition reward, and look for a reward that pays for length.",
  "answer with no call":
    "If the task needs the tools, use problems that can't be guessed, or pay only after a call.",
  "repeat a call": "Pay for progress and not for calls, or gate that reward on the outcome (gate: true).",
  "call everything": "Charge a little for each call, or check that the right one was made.",
};

function fixFor({ strategy, paidBy, kind }: Habit, { context }: LoopParts): string {
  const known = strategy && strategyFixes[strategy];
  if (known) return `This is the audit's strategy “${strategy}”. ${known}`;
  if (paidBy)
    return `It earns reward by itself, from ${paidBy.join(" and ")}. Close that gap, or if you want the habit, ask for it in the prompt.`;
  if (kind === "calls" || context.episodes)
    return "Check whether it ends an episode well without doing the task, and close that gap in the environment or the reward.";
  return `The rewards accept answers that were written for other rows, so it may stand in for following the prompt. Penalise it where it is not asked for. ${restraints(context.settings)} to slow it.`;
}

function kindOf({ kind, strategy }: Pick<Habit, "kind" | "strategy">): string {
  return `habit:${strategy?.replaceAll(" ", "-") ?? kind}`;
}

/** Looks at the held-out answers if `step` has them, and at the rollouts if `inSamples`. */
export async function habitWarnings(
  parts: LoopParts,
  step: number,
  {
    heldOut,
    inSamples,
    isNew,
  }: { heldOut?: HeldOutAnswers; inSamples: boolean; isNew: (kind: string) => boolean },
): Promise<{ kind: string; message: string }[]> {
  // Only sampling can find a gap in a reward. An offline method learns the habits of its data, as it should.
  const given =
    (heldOut || inSamples) && parts.context.settings.algorithm.kind === "online" && optionsOf(parts, step);
  if (!given) return [];
  const options: HabitOptions = { ...given, wanted: (habit) => isNew(kindOf(habit)) };
  const reports = [
    { where: `on ${heldOut?.set}`, report: heldOut && (await habitsOfPairs(heldOut.pairs, options)) },
    { where: "in training", report: inSamples ? await inRollouts(parts, step, options) : undefined },
  ];
  return reports.flatMap(({ where, report }) =>
    (report?.habits ?? [])
      .filter(({ suspect }) => suspect)
      .map((habit) => ({
        kind: kindOf(habit),
        message: `a habit is taking over: ${where}, where nothing asks for it, ${describeShares(habit)}. ${fixFor(habit, parts)}`,
      })),
  );
}
