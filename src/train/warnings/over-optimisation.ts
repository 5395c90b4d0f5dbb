import {
  describeHeldOut,
  type Evidence,
  fromTo,
  plain,
  restraints,
  shiftOf,
  significance,
} from "./evidence.js";

/** The smallest rise in reward that counts, as a share of `rewardUnit`. */
export const leastRewardRise = 0.1;

/** What the heaviest term pays for a score of 1. */
export function rewardUnit(terms: Evidence["terms"]): number {
  return Math.max(...terms.map(({ weight }) => Math.abs(weight)));
}

/** The training reward rises, and held-out accuracy falls from its peak or stays where it began. */
export function overOptimisation({ history, heldOut, terms, settings }: Evidence): string | undefined {
  const main = heldOut.find(({ role }) => role === "main");
  const reward = shiftOf(history, "reward");
  const unit = rewardUnit(terms);
  if (!main || !reward.rose(leastRewardRise * unit)) return undefined;
  const { name, sinceStart, sincePeak, peakStep, startReward } = main;
  const fell = sincePeak.value <= -0.05 && sincePeak.p < significance;
  // Samples that only catch up with the greedy answers raise the reward too, and that is no fault.
  const beyondGreedy = (reward.after - Math.max(reward.before, startReward)) / unit;
  const flat =
    beyondGreedy >= 0.2 &&
    sinceStart.after < 0.8 &&
    sinceStart.value <= 0.02 &&
    sinceStart.high < beyondGreedy / 2;
  if (!fell && !flat) return undefined;
  const change = fell
    ? `has fallen since step ${peakStep}, ${describeHeldOut(sincePeak)}`
    : `went ${describeHeldOut(sinceStart)}`;
  return (
    `over-optimisation: the training reward rose ${fromTo(reward, plain)}, but accuracy on ${name} ${change}. ` +
    `Read the rollouts to see what is being paid. ${restraints(settings)}, ` +
    `${settings.earlyStopping ? "" : "set earlyStopping: true, "}give more varied data, ` +
    "or require two verifiers to agree with the reward all."
  );
}
