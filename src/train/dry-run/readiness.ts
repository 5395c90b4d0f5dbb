// Whether RL can learn from a model's attempts at some problems, and what to do first if it can't.
import { groupBy, mean } from "../../base/arrays.js";
import type { Judged } from "../../evaluate/judge.js";
import { count, percent } from "../../stats/figures.js";

/** `reward` is the outcome's own score. */
export type Attempt = Pick<Judged, "text" | "truncated" | "correct" | "reward" | "reason">;

export interface Readiness {
  kind:
    | "ready"
    | "warm-start"
    | "try-sft"
    | "raise-max-tokens"
    | "too-easy"
    | "raise-temperature"
    | "check-rewards";
  /** The verdict in a few words. */
  summary: string;
  /** What was seen, in sentences. */
  evidence: string[];
  advice?: string;
}

/** A column whose text, given as a completion, earns the outcome reward on nearly every row tried. */
export interface PassingColumn {
  column: string;
  passed: number;
  tried: number;
}

export interface Circumstances {
  /** Undefined where the completions were made elsewhere. */
  maxTokens?: number;
  passing?: PassingColumn;
}

/** With fewer of its groups showing a difference, most of a run's sampling is wasted. */
const leastSignal = 0.2;
const tooEasy = 0.9;

interface Shares {
  unjudged: number;
  accuracy: number;
  /** Of the groups, those whose attempts did not all score alike. */
  signal: number;
  /** Of the attempts, those that were cut off and are not right. */
  cutOff: number;
}

function varies(group: readonly Attempt[]): boolean {
  return new Set(group.flatMap(({ reward }) => reward ?? [])).size > 1;
}

function sharesOf(groups: readonly Attempt[][]): Shares {
  const all = groups.flat();
  // With one attempt at each problem, a baseline comes from the other problems.
  const compared = groups.some(({ length }) => length > 1) ? groups : [all];
  return {
    unjudged: mean(all.map(({ correct }) => Number(correct === null))),
    accuracy: mean(all.flatMap(({ correct }) => correct ?? []).map(Number)) || 0,
    signal: mean(compared.map((group) => Number(varies(group)))),
    cutOff: mean(all.map(({ truncated, correct }) => Number(truncated && !correct))),
  };
}

/** Of the attempts that are not right, if at least a third of them share it. */
function commonestReason(attempts: readonly Attempt[]): string | undefined {
  const missed = attempts.filter(({ correct }) => !correct);
  const [top] = [...groupBy(missed, ({ reason }) => reason)].sort(([, a], [, b]) => b.length - a.length);
  if (!top?.[0] || top[1].length < missed.length / 3) return undefined;
  return `The reward's commonest reason, for ${top[1].length} of them: ${top[0].slice(0, 200)}`;
}

function evidenceOf(groups: readonly Attempt[][], shares: Shares, { maxTokens }: Circumstances): string[] {
  const all = groups.flat();
  const right = all.filter(({ correct }) => correct).length;
  const cap = maxTokens === undefined ? "" : ` at maxTokens (${maxTokens})`;
  const sentences = [
    `${right} of ${count(all.length, "completion")} were right.`,
    all.length > groups.length &&
      `Scores differed within ${groups.filter(varies).length} of the ${groups.length} groups, and only those teach anything.`,
    shares.unjudged > 0 && `${percent(shares.unjudged, 0)} could not be judged.`,
    shares.cutOff > 0 && `${percent(shares.cutOff, 0)} were cut off${cap} with no right answer.`,
    commonestReason(all),
  ];
  return sentences.filter((sentence) => typeof sentence === "string");
}

function warmStart(passing: PassingColumn | undefined): Omit<Readiness, "evidence"> {
  if (!passing) {
    return {
      kind: "warm-start",
      summary: "warm-start first",
      advice:
        "Check that the reward accepts a right answer (rlvr grade). Then train on worked answers with algorithm: sft, " +
        "show the format with system and examples, or use easier data or a larger model.",
    };
  }
  const { column, passed, tried } = passing;
  const setting = column === "completion" ? "" : ` --set columns.completion=${column}`;
  return {
    kind: "try-sft",
    summary: "your rows have answers that pass: try SFT first",
    advice:
      `The column "${column}" earned the reward on ${passed} of ${count(tried, "row")} tried. ` +
      `Train on it with --algorithm sft${setting}, and then give that run as the model.`,
  };
}

/** The one reading of why a model's attempts teach nothing, for a dry run and for a run that has no signal. */
export function decide(
  { unjudged, accuracy, signal, cutOff }: Shares,
  { passing }: Circumstances,
): Omit<Readiness, "evidence"> {
  if (unjudged > 0.5) {
    const advice = "The rewards could not judge most rows. Mend the rows' answers, or the reward.";
    return { kind: "check-rewards", summary: "check the rewards", advice };
  }
  if (accuracy >= tooEasy)
    return {
      kind: "too-easy",
      summary: "too easy",
      advice: "There is little left to learn. Use harder data.",
    };
  if (signal >= leastSignal) {
    const advice =
      "Many completions are cut off, so much of what RL teaches will be to stop sooner. If that is not the aim, raise maxTokens.";
    return { kind: "ready", summary: "ready for RL", ...(cutOff >= 0.5 && { advice }) };
  }
  if (cutOff >= 0.5) {
    const advice = `Raise maxTokens, or set stop. If the completions are nonsense and not just unfinished, warm-start instead. ${warmStart(passing).advice}`;
    return { kind: "raise-max-tokens", summary: "raise maxTokens", advice };
  }
  if (accuracy < leastSignal) return warmStart(passing);
  const advice =
    "Each problem's completions score alike, some right and some wrong. Raise temperature or groupSize, so that they differ.";
  return { kind: "raise-temperature", summary: "raise temperature", advice };
}

/** `groups` holds each problem's attempts. */
export function readinessOf(groups: readonly Attempt[][], circumstances: Circumstances): Readiness {
  const shares = sharesOf(groups);
  return { ...decide(shares, circumstances), evidence: evidenceOf(groups, shares, circumstances) };
}
