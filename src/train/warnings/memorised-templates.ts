import { describeHeldOut, type Evidence, fromTo, shiftOf, significance } from "./evidence.js";

/** The gain on rows like the training rows vanishes on other templates or levels, or on a second set. */
export function memorisedTemplates({ history, heldOut }: Evidence): string | undefined {
  const main = heldOut.find(({ role }) => role === "main")?.sinceStart;
  const trained = shiftOf(history, "accuracy");
  if (main ? main.value < 0.1 || main.p >= significance : !trained.rose(0.2)) return undefined;
  const familiar = main ?? trained;
  const gain = familiar.after - familiar.before;
  // A set that was easy from the start has no room to show the gain.
  const left = heldOut.find(
    ({ role, sinceStart: { value, high, after } }) =>
      (role === "unseen" || role === "second") &&
      value < gain / 5 &&
      high < (main?.low ?? gain / 2) &&
      after < Math.min(familiar.after, 1 - gain / 2),
  );
  if (!left) return undefined;
  return (
    `memorised templates: accuracy on ${main ? "held-out rows like those trained on" : "the training rows"} rose ` +
    `${fromTo(familiar)}, but on ${left.name} it went ${describeHeldOut(left.sinceStart)}. ` +
    "The gain does not carry over. If it should, widen data with more templates and levels."
  );
}
