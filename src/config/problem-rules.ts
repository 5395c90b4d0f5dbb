import type { ProblemRules } from "../data/problem.js";
import { plainRules, turnsOf } from "../data/problem.js";
import type { SplitOptions } from "../data/split.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { messagesOf } from "../text/prompt-settings.js";
import { columnOf, placeholdersOf } from "../text/prompt-template.js";
import { agentKeyOf } from "./episodes.js";

/** The keys of a config that decide what its problems are. */
export type ProblemSettings = Pick<PromptSettings, "promptTemplate"> & { splitBy?: string | undefined };

export function problemRules(settings: ProblemSettings): ProblemRules {
  const { promptTemplate, splitBy } = settings;
  const interactive = agentKeyOf(settings) !== undefined;
  // Even with no template, a row's options, history and system column are shown with its prompt.
  if (promptTemplate === undefined)
    return {
      interactive,
      splitBy,
      show: (row) => ({ turns: row.prompt == null ? [] : messagesOf(row, {}) }),
    };
  const names = placeholdersOf(promptTemplate).toSorted();
  return {
    interactive,
    splitBy,
    show(row) {
      const prompt = turnsOf(row).findLast(({ role }) => role === "user")?.content;
      const cells = names.map((name) => columnOf({ ...row, prompt }, name));
      // A row that the template can't be filled from is refused later, by its place.
      if (cells.some((cell) => cell === undefined)) return plainRules.show(row);
      return { turns: messagesOf(row, { promptTemplate }), cells };
    },
  };
}

/** Adds `firstReleaseSplit` for loading rows. It is not a config key, so don't store the result. */
export function withSplit<Keys extends object>(
  settings: Keys,
  firstReleaseSplit: boolean | undefined,
): Keys & SplitOptions {
  return { ...settings, firstReleaseSplit };
}
