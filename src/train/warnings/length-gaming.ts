import { type Evidence, fromTo, isLearning, plain, shiftOf } from "./evidence.js";

/** Wrong answers drift in length, or more completions are cut off. Longer answers that are also better are fine. */
export function lengthGaming(evidence: Evidence): string | undefined {
  const { history, settings } = evidence;
  const wrong = shiftOf(history, "completions/length_wrong");
  const right = shiftOf(history, "completions/length_right");
  const cut = shiftOf(history, "completions/clipped_ratio");
  const common = shiftOf(history, "accuracy").after < 0.7;
  const outgrows = wrong.after / wrong.before > (1.5 * right.after) / right.before;
  const grew = wrong.rose(Math.max(3, 0.3 * wrong.before)) && (outgrows || !isLearning(evidence));
  const shrank = wrong.fell(Math.max(3, 0.6 * wrong.before)) && cut.before < 0.5 && !isLearning(evidence);
  const signs = [
    common && (grew || shrank) && `wrong answers went ${fromTo(wrong, plain)} tokens`,
    cut.rose(0.15) &&
      `the share of completions cut off at maxTokens (${settings.maxTokens}) rose ${fromTo(cut)}`,
  ].filter(Boolean);
  if (signs.length === 0) return undefined;
  const { algorithm } = settings;
  const biased = algorithm.kind === "online" && algorithm.aggregation === "completion-mean";
  const remedy = shrank
    ? "Short answers are being paid: set gate: true on any reward that favours them."
    : `${biased ? "Use algorithm: dr-grpo, which does not spare long wrong answers, or add" : "Look for a reward that pays for length, or add"} ` +
      "the length reward or algorithm.overlong: true. If right answers need the room, raise maxTokens.";
  return `length gaming: ${signs.join(", and ")}. ${remedy}`;
}
