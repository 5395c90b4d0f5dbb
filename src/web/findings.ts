// A stored verdict keeps only the linter's first finding, so all of them are found again for what is shown.

import { type LintKind, lint } from "../verify/lint.js";
import { splitSteps } from "../verify/steps/lint-steps.js";
import { leavesOf } from "../verify/stored-spec.js";
import type { Linter } from "./item.js";
import type { Answer, Group } from "./protocol.js";

/** The linters among a config's rewards, also inside ensembles and routes. */
function kindsIn(rewards: unknown): LintKind[] {
  return [rewards]
    .flat()
    .flatMap(leavesOf)
    .map(({ use }) => use)
    .filter((use) => use === "trace" || use === "steps");
}

export function linterOf(rewards: unknown): Linter | undefined {
  const kinds = [...new Set(kindsIn(rewards))];
  if (kinds.length === 0) return undefined;
  return (prompt, completion) =>
    kinds.flatMap((as) => {
      const parts = as === "trace" ? completion.split("\n") : splitSteps(completion).map(({ text }) => text);
      return lint({ prompt, completion, as }).findings.map((finding) => ({
        ...finding,
        quote: parts[(finding.line ?? finding.step ?? 0) - 1] ?? "",
      }));
    });
}

export function lintGroups<Each extends Group>(groups: Each[], linter?: Linter): Each[] {
  if (!linter) return groups;
  return groups.map((group) => ({
    ...group,
    rollouts: group.rollouts.map((one) => ({ ...one, findings: linter(group.prompt, one.completion) })),
  }));
}

export function lintAnswer<Each extends Answer | null | undefined>(answer: Each, linter?: Linter): Each {
  if (!linter || answer?.completion === undefined) return answer;
  return { ...answer, findings: linter(answer.prompt, answer.completion) };
}
