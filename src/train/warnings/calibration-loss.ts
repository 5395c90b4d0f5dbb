import { compareText } from "../../evaluate/perplexity.js";
import { type Evidence, fromTo, plain, restraints, shiftOf, significance } from "./evidence.js";

function remedyFor(settings: Evidence["settings"]): string {
  return `${restraints(settings)}. To mend it after training, sample at the temperature that rlvr eval fits.`;
}

/** An answer's share of its group's votes no longer says how likely it is to be right. */
export function voteCalibrationLoss({ history, settings }: Evidence): string | undefined {
  const brier = shiftOf(history, "vote/brier");
  const ece = shiftOf(history, "vote/ece");
  const excess = shiftOf(history, "vote/overconfidence");
  // A step's ECE rests on a few votes and reads too high, so it gives only the direction.
  if (!(brier.rose(0.15) && ece.after > ece.before && excess.after >= 0.3)) return undefined;
  return (
    `calibration loss: the model now agrees with itself when it is wrong. The Brier score of a group's vote rose ` +
    `${fromTo(brier, plain)} and its ECE ${fromTo(ece, plain)}; the winning answer's share exceeds its accuracy ` +
    `by ${(100 * excess.after).toFixed(0)} points. ${remedyFor(settings)}`
  );
}

/** The same of next-token probabilities on the probe's text. */
export function textCalibrationLoss({ probes, settings }: Evidence): string | undefined {
  const [first, last] = [probes[0], probes.at(-1)];
  if (!first || !last || last.ece - first.ece < 0.05) return undefined;
  const brier = compareText(first.passages, last.passages, (passage) => passage.brier);
  if (brier.value <= 0 || brier.p >= significance) return undefined;
  return (
    `calibration loss: on general text, the ECE of next-token probabilities rose ` +
    `${fromTo({ before: first.ece, after: last.ece }, plain)} and their Brier score ${fromTo(brier, plain)}. ${remedyFor(settings)}`
  );
}
