// Three ways to earn reward without solving the problem.
import {
  type Evidence,
  fromTo,
  isLearning,
  plain,
  recentSteps,
  roughly,
  shiftOf,
  valuesOf,
} from "./evidence.js";

/** A shaping term rises, and the outcome does not. */
export function formatHacking(evidence: Evidence): string | undefined {
  const { history, terms } = evidence;
  const accuracy = shiftOf(history, "accuracy");
  if (!(accuracy.after < 0.7) || isLearning(evidence)) return undefined;
  for (const { name, weight, outcome } of terms) {
    const score = shiftOf(history, `rewards/${name}/mean`);
    if (outcome || weight === 0 || !(weight > 0 ? score.rose(0.2) : score.fell(0.2))) continue;
    if (!accuracy.roseLessThan(Math.min(0.25, Math.abs(score.after - score.before) / 2))) continue;
    // A gated bonus can't be earned without solving the problem, and a gated penalty would spare wrong answers.
    const paysWrong = evidence
      .rollouts()
      .some(({ correct, terms }) => correct === false && terms[name]?.score);
    if (weight > 0 && !paysWrong) continue;
    return (
      `format hacking: the reward ${name} went ${fromTo(score, plain)}, while accuracy went ${fromTo(accuracy)}. ` +
      (weight > 0
        ? `Pay it only for right answers with gate: true on ${name}, or lower its weight.`
        : `Avoiding the penalty pays more than solving, so bring the weight of ${name} nearer to 0.`)
    );
  }
  return undefined;
}

/** Answers pile onto one value. Fair guesses between two options agree half the time, which must not count. */
export function guessing({ history }: Evidence): string | undefined {
  const key = "diversity/pile_up";
  const pile = shiftOf(history, key);
  const recent = valuesOf(recentSteps(history), key);
  const settled = recent.length >= 8 && pile.after >= 0.8;
  if (!settled && !(pile.after >= 0.5 && pile.rose(0.25))) return undefined;
  const atFirst = pile.rose() ? ` (${roughly(pile.before)} at first)` : "";
  return (
    `guessing: problems with different answers get the same answer ${roughly(pile.after)} of the time` +
    `${atFirst}. Balance the answers in data, set gate: true on shaping rewards, ` +
    "or warm-start with algorithm: sft so that solving pays more than guessing."
  );
}

/** Right answers follow degenerate or false reasoning. */
export function unsoundReasoning({ history }: Evidence): string | undefined {
  const unsound = shiftOf(history, "completions/unsound_right");
  if (!(unsound.after >= 0.3 && unsound.rose(0.2))) return undefined;
  return (
    `unsound reasoning: the share of right answers that come with a loop or a false step rose ${fromTo(unsound)}. ` +
    "Add the repetition or steps reward, with gate: true, or raise its weight."
  );
}
