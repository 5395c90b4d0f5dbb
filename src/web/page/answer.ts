// What every view opens on: did it improve, and how sure is that?

import { pValue, testName } from "../../stats/figures.js";
import type { ChangeVerdict } from "../../stats/verdict.js";
import { caveatOf, verdictOf, verdictSentences } from "../../stats/verdict.js";
import type { Entry, Measured } from "../protocol.js";
import { type Child, h, type Part } from "./dom.js";
import { forest } from "./forest.js";
import type { Unit } from "./format.js";
import { bounds, change, count, isFigure, level } from "./format.js";
import type { Tone } from "./widgets.js";

type Difference = Omit<Measured, "set" | "measure" | "verdict"> & Partial<Measured>;

export function unitOf({ measure }: Difference): Unit {
  return measure === "loss" || measure === "reward" ? "number" : "share";
}

const tones: Record<ChangeVerdict, Tone> = {
  improved: "good",
  worse: "bad",
  unclear: "plain",
  invalid: "warn",
};
const labels: Record<ChangeVerdict, string> = {
  improved: "Improved",
  worse: "Worse",
  unclear: "No clear change",
  invalid: "Invalid",
};

export function shownVerdict(difference: Difference): { words: string; short: string; tone: Tone } {
  const verdict = verdictOf(difference);
  // A reward can rise because it is gamed, so its rise is never called an improvement.
  if (difference.measure === "reward" && (verdict === "improved" || verdict === "worse")) {
    const way = verdict === "improved" ? "rose" : "fell";
    return {
      words: `The reward ${way}.`,
      short: `Reward ${way}`,
      tone: verdict === "improved" ? "live" : "bad",
    };
  }
  return { words: verdictSentences[verdict], short: labels[verdict], tone: tones[verdict] };
}

/** The headline's measure on every set, since no set speaks for another. */
export function headlinesOf({ headline, comparisons = [] }: Entry): Measured[] {
  const alike = comparisons.filter(({ measure }) => measure === headline?.measure);
  return alike.length > 0 ? alike : headline ? [headline] : [];
}

export function shownChange(difference: Difference): string {
  const unit = unitOf(difference);
  return `${change(difference.value, unit)}${unit === "share" ? " points" : ""}`;
}

export function answerPanel(question: string, words: string, tone: Tone, left: Child, right?: Child): Part {
  const answer = h("div", "", h("h2", "", question), h("p", `verdict ${tone}`, words), left);
  return h("section", "card answer", answer, right ? h("div", "", right) : undefined);
}

/** `when` names the two sides, as in "from before training to step 40". */
export function answerCard(comparison: Measured, when: string): Part {
  const { measure, set, before, after, pairs, p } = comparison;
  const unit = unitOf(comparison);
  const { words, tone } = shownVerdict(comparison);
  const interval = bounds(comparison, (value) => change(value, unit));
  const axis = `change in ${measure}${unit === "share" ? ", in points" : measure === "loss" ? " (lower is better)" : ""}`;
  const caveat = caveatOf(comparison);
  const named = set === "held-out" ? "held-out problem" : "problem";
  return answerPanel(
    `Did held-out ${measure} improve${set === "held-out" ? "" : ` on ${set}`}?`,
    words,
    tone,
    [
      h(
        "p",
        "figures",
        h("span", "before", level(before, unit)),
        h("span", { class: "arrow", role: "img", "aria-label": "to" }, "→"),
        h("span", "", level(after, unit)),
        h("span", `tag ${tone}`, shownChange(comparison)),
      ),
      h("p", "how", `The same ${count(pairs, named)}${set === "held-out" ? "" : ` of ${set}`}, ${when}.`),
      caveat && h("p", "", caveat),
      measure === "reward" &&
        h("p", "how", "A reward can rise without better answers. Read some, and see Habits."),
    ],
    [
      h("h2", "", "How sure is that?"),
      h(
        "p",
        "",
        isFigure(comparison.low)
          ? ["The 95% interval runs from ", h("b", "", interval)]
          : "There are too few for an interval",
        isFigure(p) && ` (${testName(comparison)}, ${pValue(p)})`,
        ".",
      ),
      forest([{ label: "", estimate: comparison, tone }], { axis, unit, bare: true }),
      h("p", "how", "A bar clear of zero is unlikely to be chance. Another seed may still differ."),
    ],
  );
}
