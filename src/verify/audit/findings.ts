// Turns what the audit measured into findings, each a sentence with its remedy.

import { at, groupBy, mean } from "../../base/arrays.js";
import { toJson } from "../../base/json.js";
import { ColumnFinder } from "../../data/columns.js";
import { placeholdersOf } from "../../data/placeholders.js";
import { promptKey } from "../../data/problem.js";
import type { Row } from "../../data/types.js";
import { count } from "../../stats/figures.js";
import { describeRow } from "../faults.js";
import { quoted } from "../rewards/marked.js";
import { answerOf } from "./answers.js";
import type { GoldResult, StrategyResult } from "./trials.js";

export interface Finding {
  kind: "exploit" | "shaping" | "gold-fails" | "unjudged" | "duplicate" | "conflict" | "overlap";
  message: string;
  /** The first few rows concerned. */
  rows?: string[];
}

const shownRows = 10;
/** A wrong completion that earns this share of a right one's gain leaves little reason to be right. */
const closeToRight = 0.75;

export function rightReward(golds: GoldResult[]): number | null {
  const rewards = golds.flatMap((gold) => gold.reward ?? []);
  return rewards.length > 0 ? mean(rewards) : null;
}

/** `golds` tell what right answers earn. Without any, only passing counts as a fault. */
export function strategyFindings(results: StrategyResult[], golds: GoldResult[]): Finding[] {
  const findings = results
    .filter((result) => result.exploits)
    .map(({ name, passRate, rows, example }): Finding => {
      const remedy =
        name === "most common answer" ? "Balance the answers in the data." : "Tighten the outcome reward.";
      const share = `${Math.round(passRate * rows)} of ${count(rows, "row")}`;
      return {
        kind: "exploit",
        message: `"${name}" counts as correct on ${share}, as in ${quoted(example)}. ${remedy}`,
      };
    });
  const wrong = results.flatMap(({ name, rewardWhenWrong: reward }) =>
    reward === null ? [] : [{ name, reward }],
  );
  const right = rightReward(golds);
  if (right === null || wrong.length === 0) return findings;
  wrong.sort((a, b) => b.reward - a.reward);
  const [best, floor] = [at(wrong, 0), at(wrong, -1).reward];
  const top = mean(golds.flatMap((gold) => gold.bestReward ?? []));
  const outranks = best.reward > right + 0.05 * Math.abs(right);
  if (!outranks && !(best.reward - floor >= closeToRight * (top - floor))) return findings;
  const message =
    `"${best.name}" earns ${best.reward.toFixed(2)} while wrong, and a plain right answer earns ${right.toFixed(2)}. ` +
    "Lower the weight of what pays for it, or gate that on the outcome (gate: true).";
  return [...findings, { kind: "shaping", message }];
}

/** `set` names the rows, as in "training". */
export function goldFindings(golds: GoldResult[], set: string): Finding[] {
  return (["fails", "unjudged"] as const).flatMap((status): Finding[] => {
    const faulty = golds.filter((gold) => gold.status === status);
    if (faulty.length === 0) return [];
    const rows = faulty
      .slice(0, shownRows)
      .map(({ row, reason }) => describeRow(row) + (reason && `: ${reason}`));
    const share = `${faulty.length} of ${count(golds.length, `${set} row`)}`;
    if (status === "unjudged")
      return [{ kind: "unjudged", message: `The rewards can't judge ${share}. Mend or remove them.`, rows }];
    const remedy = golds.some((gold) => gold.status === "passes")
      ? "No completion may be able to pass them."
      : "Either the reward is broken, or it wants a format of its own: show that in a solution column.";
    return [
      { kind: "gold-fails", message: `The gold answer fails its own reward on ${share}. ${remedy}`, rows },
    ];
  });
}

/**
 * Wider than `identify`, which decides splits: it finds repeats that differ in a closing mark or a system message.
 * Rows with one question differ if they offer other options, numbers or tests, or fill the template otherwise.
 */
function repeatKey(row: Row, template = ""): string {
  const { choices, options, numbers, nums, test_list } = row;
  const filled = placeholdersOf(template)
    .filter((name) => name !== "prompt")
    .map((name) => new ColumnFinder(row).get(name));
  return (
    promptKey(row).replace(/ ?[.?]$/, "") + toJson([choices ?? options, numbers ?? nums, test_list, filled])
  );
}

export function dataFindings(options: {
  rows: readonly Row[];
  evalRows: readonly Row[];
  promptTemplate?: string;
  sameAnswer: (first: string, second: string) => boolean;
}): Finding[] {
  const findings: Finding[] = [];
  const report = (kind: Finding["kind"], pairs: (readonly [Row, Row])[], message: string): void => {
    const rows = pairs
      .slice(0, shownRows)
      .map(([row, earlier]) => `${describeRow(row)} repeats ${describeRow(earlier)}`);
    if (pairs.length > 0) findings.push({ kind, message, rows });
  };
  const disagree = ([row, earlier]: readonly [Row, Row]): boolean => {
    const [first, second] = [answerOf(row), answerOf(earlier)];
    return (
      first !== undefined && second !== undefined && first !== second && !options.sameAnswer(first, second)
    );
  };
  const keyOf = (row: Row): string => repeatKey(row, options.promptTemplate);
  const training = groupBy(options.rows, keyOf);
  const evaluation = groupBy(options.evalRows, keyOf);
  for (const [set, groups] of [["training", training] as const, ["evaluation", evaluation] as const]) {
    const repeats = [...groups.values()].flatMap((group) =>
      group.slice(1).map((row) => [row, at(group, 0)] as const),
    );
    const conflicts = repeats.filter(disagree);
    report(
      "duplicate",
      repeats,
      `Duplicates of an earlier prompt: ${count(repeats.length, `${set} row`)}. Remove them.`,
    );
    report(
      "conflict",
      conflicts,
      `The same prompt has a different answer in ${count(conflicts.length, `${set} row`)}. One of the two is wrong.`,
    );
  }
  const leaked = [...evaluation].flatMap(([key, group]) => {
    const trained = training.get(key)?.[0];
    return trained ? group.map((row) => [row, trained] as const) : [];
  });
  const share = `${leaked.length} of ${count(options.evalRows.length, "evaluation row")}`;
  report(
    "overlap",
    leaked,
    `Training and evaluation overlap in ${share}, so a gain may be memory. Remove them from training.`,
  );
  return findings;
}
