import { compareText } from "../../evaluate/perplexity.js";
import { describeHeldOut, type Evidence, fromTo, plain, restraints, significance } from "./evidence.js";

function remedyFor(settings: Evidence["settings"]): string {
  return `${restraints(settings)}, mix such rows into data, or end with a stage of sft on general data.`;
}

/** Perplexity on the probe's text is a fifth higher. */
export function textForgetting({ probes, settings }: Evidence): string | undefined {
  const [first, last] = [probes[0], probes.at(-1)];
  if (!first || !last) return undefined;
  const loss = compareText(first.passages, last.passages);
  if (loss.value < Math.log(1.2) || loss.p >= significance) return undefined;
  const perplexity = fromTo(loss, (value) => plain(Math.exp(value)));
  return `forgetting: perplexity on general text rose ${perplexity}, over ${last.tokens} tokens. ${remedyFor(settings)}`;
}

/** Accuracy fell on held-out rows unlike those trained on. */
export function taskForgetting({ heldOut, settings }: Evidence): string | undefined {
  const worse = heldOut.find(
    ({ role, sinceStart }) => role !== "main" && sinceStart.value <= -0.05 && sinceStart.p < significance,
  );
  if (!worse) return undefined;
  return `forgetting: accuracy on ${worse.name} fell ${describeHeldOut(worse.sinceStart)}. ${remedyFor(settings)}`;
}
