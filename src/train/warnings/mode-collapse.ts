import { mean } from "../../base/arrays.js";
import {
  type Evidence,
  fromTo,
  hasStalled,
  isLearning,
  plain,
  restraints,
  roughly,
  shiftOf,
  valuesOf,
} from "./evidence.js";

/** Steps in each half of a plateau. */
const plateau = 30;

/** Diversity is gone while much is still unsolved. Entropy that falls as accuracy rises is only learning. */
export function modeCollapse(evidence: Evidence): string | undefined {
  const { history, settings } = evidence;
  // A collapse can be over within a few steps, so only the very first show what was lost.
  const lost = (key: string): { before: number; after: number } => ({
    before: mean(valuesOf(history.slice(0, 2), key)),
    after: shiftOf(history, key).after,
  });
  const [entropy, grams, answers] = [lost("entropy"), lost("diversity/ngrams"), lost("diversity/answers")];
  const accuracy = shiftOf(history, "accuracy");
  const narrowed = entropy.after < entropy.before / 4 && grams.after < grams.before / 4 && grams.after < 0.1;
  if (!narrowed || !(accuracy.after < 0.6)) return undefined;
  if (isLearning(evidence) && !(grams.after < 0.03 && hasStalled(evidence, plateau))) return undefined;
  return (
    `mode collapse: entropy fell ${fromTo(entropy, plain)}, the share of distinct n-grams in a group ${fromTo(grams)}, and ` +
    `its distinct answers went ${fromTo(answers, plain)}, with accuracy stuck at ${roughly(accuracy.after)}. ` +
    `${restraints(settings)}, or try algorithm.entropyBonus: 0.01. With several updates a batch, raise algorithm.clip.high.`
  );
}
