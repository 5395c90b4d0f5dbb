import { describeHeldOut, type Evidence, fromTo, restraints, shiftOf, significance } from "./evidence.js";
import { leastRewardRise, rewardUnit } from "./over-optimisation.js";

/** The model gets worse at its own task, and not because some reward pays for that. */
export function divergence({ history, heldOut, terms, settings }: Evidence): string | undefined {
  const reward = shiftOf(history, "reward");
  const isPaid = !(reward.after - reward.before < leastRewardRise * rewardUnit(terms));
  if (settings.algorithm.kind === "online" && isPaid) return undefined;
  const main = heldOut.find(({ role }) => role === "main");
  const accuracy = shiftOf(history, "accuracy");
  // A curriculum moves training accuracy by choosing other rows.
  const sign =
    main && main.sinceStart.value <= -0.1 && main.sinceStart.p < significance
      ? `accuracy on ${main.name} fell ${describeHeldOut(main.sinceStart)}`
      : !settings.curriculum &&
        accuracy.fell(0.25) &&
        `accuracy on the training rows fell ${fromTo(accuracy)}`;
  return sign
    ? `divergence: ${sign}. Training is making the model worse. ${restraints(settings)}.`
    : undefined;
}
