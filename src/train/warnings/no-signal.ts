// Groups whose advantages are all zero teach nothing.

import { mean, sum } from "../../base/arrays.js";
import { shortened } from "../../evaluate/habits/answers.js";
import { wilsonInterval } from "../../stats/intervals.js";
import type { RolloutRecord, StepMetrics } from "../../store/run-records.js";
import { decide } from "../dry-run/readiness.js";
import { type Evidence, hasStalled, recentSteps, roughly, valuesOf } from "./evidence.js";

/** A healthy run may have no signal in this share of its groups. */
const mostIdle = 0.7;
/** The fewest groups to warn on. A healthy run begins with 16 idle groups only once in 300 times (0.7¹⁶). */
const leastGroups = 16;

/** Whether no step so far has given any signal. */
export function isSilent(history: readonly StepMetrics[]): boolean {
  return history.length > 0 && history.every((step) => step.frac_no_signal === 1);
}

function causeOf({ history, settings }: Evidence, rollouts: readonly RolloutRecord[]): [string, string] {
  const level = (key: string): number => mean(valuesOf(history, key)) || 0;
  const accuracy = level("accuracy");
  const cutOff = Math.min(level("completions/clipped_ratio"), 1 - accuracy);
  const { kind, advice = "" } = decide({ unjudged: level("unjudged"), accuracy, signal: 0, cutOff }, {});
  const wrong = `${accuracy === 0 ? "Every" : "Nearly every"} completion was wrong`;
  if (kind === "check-rewards")
    return [`${roughly(level("unjudged"))} of the completions got no score`, advice];
  if (kind === "too-easy")
    return [`${accuracy === 1 ? "Every" : "Nearly every"} completion was right`, advice];
  if (kind === "raise-temperature") return [`${roughly(accuracy)} of the completions were right`, advice];
  if (kind === "raise-max-tokens")
    return [
      `${roughly(cutOff)} were cut off at maxTokens (${settings.maxTokens}) with no right answer`,
      advice,
    ];
  const unread = rollouts.filter(({ answer, terms }) =>
    Object.values(terms).some(
      ({ reason = "" }) =>
        answer === undefined &&
        /\b(no|not|n't)\b.*\b(answer|json|code|option|choice|expression)\b/i.test(reason),
    ),
  );
  if (unread.length >= 0.9 * rollouts.length) {
    return [
      "No completion was right, and the reward could read no answer in them",
      "Show the format with system and examples, or warm-start with algorithm: sft.",
    ];
  }
  return [wrong, advice];
}

/** Why nothing was learned, with an example, and what to do. */
export function explainSilence(evidence: Evidence): string {
  const rollouts = evidence.rollouts();
  const [cause, remedy] = causeOf(evidence, rollouts);
  const example = rollouts[0];
  const outcome = evidence.terms.find((term) => term.outcome)?.name ?? "";
  const reason = example?.terms[outcome]?.reason;
  const shown = example
    ? ` For example, "${shortened(example.completion, 120)}" scored ${example.reward}${reason ? ` (${shortened(reason, 120)})` : ""}.`
    : "";
  return `${cause}.${shown} ${remedy}`;
}

/** Nothing at all to learn from, since the first step. */
export function noSignal(evidence: Evidence): string | undefined {
  const { history } = evidence;
  if (history.length < 2 || !isSilent(history)) return undefined;
  const groups = sum(valuesOf(history, "groups/judged"));
  if (groups < leastGroups) return undefined;
  return `no signal: none of the first ${groups} groups gave an advantage, so nothing is being learned. ${explainSilence(evidence)}`;
}

/** Most of the sampling is wasted. A run that has learned its way to solving nearly everything is not at fault. */
export function littleSignal(evidence: Evidence): string | undefined {
  const { history, settings } = evidence;
  const recent = recentSteps(history);
  if (recent.length === 0 || isSilent(history) || !hasStalled(evidence, recent.length)) return undefined;
  const level = (key: string, steps = recent): number => mean(valuesOf(steps, key));
  const [idle, groups] = [level("frac_no_signal"), sum(valuesOf(recent, "groups/judged"))];
  const [right, wrong] = [level("groups/no_advantage_all_right"), level("groups/no_advantage_all_wrong")];
  const fromTheStart = level("frac_no_signal", history.slice(0, 5)) > mostIdle;
  if (!(wilsonInterval(idle * groups, groups).low > mostIdle) || !(fromTheStart || wrong >= 0.25))
    return undefined;
  const remedies = [
    !settings.curriculum && "Set curriculum: true to prefer prompts that are sometimes solved.",
    level("diversity/ngrams") < 0.1 && "A group's completions hardly differ, so raise temperature.",
    wrong > right
      ? "For those never solved, raise groupSize or warm-start with algorithm: sft."
      : "Use harder data.",
  ];
  return (
    `little signal: ${roughly(idle)} of the last ${groups} groups gave no advantage ` +
    `(${roughly(right)} all right, ${roughly(wrong)} all wrong). ${remedies.filter(Boolean).join(" ")}`
  );
}
