// What the model does much more or less often, in the words that the terminal uses.
import { describeHabits, type HabitReport } from "../../stats/habits.js";
import { type Child, h } from "./dom.js";
import { count } from "./format.js";
import { card, tag } from "./widgets.js";

export function habitsCard(report: HabitReport | undefined): Child {
  if (!report) return undefined;
  const items = describeHabits(report).map((sentences, index) => {
    const habit = report.habits[index];
    return h(
      "li",
      "text",
      habit?.suspect && [tag("Suspect", "warn"), " "],
      sentences,
      habit && h("pre", "completion text", habit.example.completion),
    );
  });
  const where =
    report.gain === undefined
      ? "the first and last training steps"
      : count(report.problems, "held-out problem");
  return card(
    "Habits",
    `What became much more or less common, over ${where}.`,
    h("ul", "sentences habits", items),
  );
}
