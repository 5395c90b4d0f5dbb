// Habits as `rlvr train` and `rlvr eval` print them.

import { count } from "../stats/figures.js";
import type { HabitReport } from "../stats/habits.js";
import { describeHabits } from "../stats/habits.js";
import { excerpt, printable, wrapped } from "./terminal.js";

export function habitSection(report: HabitReport | undefined): string {
  if (!report) return "";
  const { set, problems, gain, habits } = report;
  const where =
    gain === undefined
      ? "the last training steps against the first"
      : `${count(problems, "problem")}${set ? ` of ${set}` : ""}`;
  const paragraphs = describeHabits(report).map((text, index) => {
    const habit = habits[index];
    const example =
      habit && !habit.asked && habit.after > habit.before
        ? `\n    prompt: ${excerpt(habit.example.prompt, 88)}\n    answer: ${excerpt(habit.example.completion, 88) || "(empty)"}`
        : "";
    return wrapped(printable(`${habit?.suspect ? "Suspect: " : ""}${text}`)) + example;
  });
  return `Habits (${where}):\n${paragraphs.join("\n")}`;
}
