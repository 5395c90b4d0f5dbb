// What a study can measure of a finished cell: held-out problems one by one, or a figure logged in training.

import { mean } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { resolveAlgorithm } from "../objective/algorithm.js";
import { summariseDiagnostics } from "../objective/diagnostic-summary.js";
import type { OnlineSettings } from "../objective/presets.js";
import type { ProblemTag } from "../stats/problems.js";
import { problemMeans } from "../stats/problems.js";
import type { RunReader } from "../store/run-reader.js";
import type { EvaluatedRow } from "../store/run-records.js";
import { type LintKind, lint } from "../verify/lint.js";
import type { Design } from "./records.js";

type Measure = (row: EvaluatedRow, checker: LintKind) => number | boolean | null | undefined;

/** Steps that hold nothing checkable have no error either, and have not been verified. */
function accepted({ prompt, completion }: EvaluatedRow, checker: LintKind): boolean | undefined {
  if (completion === undefined) return undefined;
  const { ok, score } = lint({ prompt, completion, as: checker });
  return ok && (checker === "trace" || score > 0);
}

const heldOut = new Map<string, Measure>([
  ["accuracy", (row) => row.correct],
  ["acceptance", accepted],
  ["verified-correct", (row, checker) => row.correct && accepted(row, checker)],
  ["length", (row) => row.tokens],
  ["loss", (row) => row.loss],
  ["agreement", (row) => row.agreement],
]);

const groupFigures = [
  "all_right",
  "all_wrong",
  "mixed",
  "no_advantage",
  "no_advantage_all_right",
  "no_advantage_all_wrong",
  "advantage_size",
];
const termFigures = ["spread", "separates", "response", "contested", "influence", "displacement", "steps"];

/** `accuracy` is on the first held-out set, and `accuracy@hard` on the set of that name. */
export function heldOutEndpoint(endpoint: string): { measure: Measure; set?: string } | undefined {
  const [name = "", set] = endpoint.split("@");
  const measure = heldOut.get(name);
  return measure && { measure, set };
}

export function isShare(endpoint: string): boolean {
  return (
    /^(accuracy|acceptance|verified-correct|agreement)(@|$)/.test(endpoint) ||
    /^(groups\/(?!advantage_size)|terms\/.*\/(separates|contested)$)/.test(endpoint) ||
    /^train\/(accuracy|frac_reward_zero_std|completions\/clipped_ratio|rewards\/.+\/(checkable_density|accepted))$/.test(
      endpoint,
    )
  );
}

/** Whether a rise is a loss. */
export function isCost(endpoint: string): boolean {
  return (
    /^((loss|length)(@|$)|(train\/)?groups\/(no_advantage|all_wrong))/.test(endpoint) ||
    /^train\/(loss|frac_reward_zero_std|frac_no_signal|completions\/(clipped_ratio|unsound_right))$/.test(
      endpoint,
    )
  );
}

export function checkEndpoint(endpoint: string, terms: readonly string[]): void {
  const logged = [
    ...groupFigures.map((figure) => `groups/${figure}`),
    ...terms.flatMap((term) => termFigures.map((figure) => `terms/${term}/${figure}`)),
  ];
  if (heldOutEndpoint(endpoint) || logged.includes(endpoint) || /^train\/./.test(endpoint)) return;
  throw new InputError(
    `no endpoint is named ${endpoint}. Use ${[...heldOut.keys()].join(", ")}; groups/ with ` +
      `${groupFigures.join(", ")}; terms/REWARD/ with ${termFigures.join(", ")}, where the rewards are ` +
      `${terms.join(", ")}; or train/ with any key of metrics.jsonl.`,
  );
}

/** One score for each held-out problem, NaN where it could not be judged or was trained on; or the one figure of a diagnostic. */
export interface Reading {
  scores: number[];
  /** Held-out endpoints only: the scores before training. */
  before?: number[];
}

export function readEndpoints(
  run: RunReader,
  design: Design,
  { arm, tags }: { arm: string; tags: Record<string, ProblemTag[]> },
): Map<string, Reading> {
  const history = run.metrics();
  // A shuffle control is named after its arm, and checked like it.
  const [parent = arm] = arm.split("+");
  const checker = typeof design.checker === "string" ? design.checker : (design.checker[parent] ?? "trace");
  const evaluations = run.evaluations();
  // The figures are pooled in the same way whatever the terms and the algorithm, which only shape the sentences.
  const { metrics } = summariseDiagnostics(history, [], resolveAlgorithm("grpo") as OnlineSettings);
  const read = (endpoint: string): Reading => {
    const wanted = heldOutEndpoint(endpoint);
    if (wanted) {
      const { measure, set = evaluations[0]?.set ?? "" } = wanted;
      const scoresAt = (step: number): number[] => {
        const rows = run.evaluatedRows(step, set).map((row, place) => ({ ...row, ...tags[set]?.[place] }));
        const spoiled = new Set(rows.filter((row) => row.trainedOn).map((row) => row.problem));
        return problemMeans(rows, (row) => (spoiled.has(row.problem) ? null : measure(row, checker)));
      };
      return { scores: scoresAt(history.at(-1)?.step ?? 0), before: scoresAt(0) };
    }
    if (!endpoint.startsWith("train/")) return { scores: [metrics[endpoint] ?? Number.NaN] };
    return { scores: [mean(history.flatMap((line) => line[endpoint.slice("train/".length)] ?? []))] };
  };
  return new Map(design.endpoints.map((endpoint) => [endpoint, read(endpoint)]));
}
