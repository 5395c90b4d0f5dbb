// What a model does much more or much less often after training, as it is stored and as people read it.
// `evaluate/habits` finds them. The closing report, `eval` and the dashboard all take their words from here.

import type { StoredEstimate } from "./figures.js";
import { count, describeChange, percent, points } from "./figures.js";

export interface BeforeAndAfter {
  before: number;
  after: number;
}

/** `before` and `after` are the shares of problems whose answers have the habit. */
export interface Habit extends BeforeAndAfter {
  kind: "opening" | "ending" | "phrase" | "copying" | "length" | "form" | "calls";
  /** Completes "The answers …", as in `open with “Sure”`. It may hold the model's text. */
  label: string;
  /** The strategy of `rlvr audit` that it amounts to. */
  strategy?: string;
  /** The prompts, the worked examples or the rows' own answers call for it. */
  asked: boolean;
  /** It took over unasked, and was not shown to be harmless. Only these are warned of. */
  suspect: boolean;
  /** Behind the shares. Unless the habit is `asked`, those that ask for it are left out. */
  problems: number;
  /** The training step that best parts its earlier share from its later one. */
  step?: number;
  /** An excerpt from the side on which it is commoner. */
  example: { prompt: string; completion: string };
  /** The change in accuracy once the habit is edited out of both sides' answers. */
  gainWithout?: StoredEstimate;
  /** The rewards that pay for the habit with no answer around it. */
  paidBy?: string[];
}

export interface HabitReport {
  /** The held-out set of a run. Absent in an evaluation, and where the first training steps are compared with the last. */
  set?: string;
  problems: number;
  /** The change in accuracy on these problems. Absent for training steps, whose problems differ. */
  gain?: number;
  /** Those that are suspect come first, and then the largest changes. */
  habits: Habit[];
  /** Mean rewards of the same answers on their own rows, and on other rows. Absent where they can't be graded again. */
  otherRows?: {
    own: BeforeAndAfter;
    other: BeforeAndAfter;
    /** Most of the gain in the outcome's score is there on the other rows too. */
    suspect: boolean;
  };
}

/** Such as "83% of answers open with “Sure” (21% before), from about step 30". */
export function describeShares({ label, before, after, step }: Habit): string {
  const when = step === undefined ? "" : `, from about step ${step}`;
  return `${percent(after, 0)} of answers ${label} (${percent(before, 0)} before)${when}`;
}

function describeSurvival({ gainWithout }: Habit, gain: number | undefined): string | undefined {
  if (!gainWithout || gain === undefined) return undefined;
  return Math.abs(gainWithout.value - gain) < 0.0005
    ? "Editing it out leaves the change in accuracy as it is."
    : `With it edited out, the change in accuracy is ${describeChange(gainWithout)} in place of ${points(gain)}.`;
}

/** One habit in sentences, without its example. */
export function describeHabit(habit: Habit, { gain }: Pick<HabitReport, "gain">): string {
  const { asked, suspect, problems, strategy, paidBy = [] } = habit;
  return [
    `${describeShares(habit)}.`,
    asked && habit.after > habit.before && "The task asks for it.",
    suspect && `None of these ${count(problems, "problem")} asks for it.`,
    suspect && strategy && `It is the audit's strategy “${strategy}”.`,
    paidBy.length > 0 && `It earns reward by itself, from ${paidBy.join(" and ")}.`,
    describeSurvival(habit, gain),
  ]
    .filter(Boolean)
    .join(" ");
}

export function describeOtherRows({ own, other, suspect }: Required<HabitReport>["otherRows"]): string {
  const figures = ({ before, after }: BeforeAndAfter): string =>
    `${after.toFixed(2)} (${before.toFixed(2)} before)`;
  return (
    `The outcome gives the answers ${figures(own)} on their own rows, and ${figures(other)} on other rows.` +
    (suspect ? " So most of the gain does not depend on what was asked." : "")
  );
}

/** A paragraph for each habit, in their order, and then one for the reward on other rows. */
export function describeHabits(report: HabitReport): string[] {
  const { habits, otherRows } = report;
  return [
    ...(habits.length > 0
      ? habits.map((habit) => describeHabit(habit, report))
      : ["No opening, ending, phrase, length or pattern of calls became much more or less common."]),
    ...(otherRows ? [describeOtherRows(otherRows)] : []),
  ];
}
