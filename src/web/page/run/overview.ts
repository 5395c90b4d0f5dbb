// A run's first screen: whether it improved, how sure that is, and what went wrong.

import { mean } from "../../../base/arrays.js";
import { formatNoteOf } from "../../../stats/verdict.js";
import type { Change, Entry, HeldOut, RunView } from "../../protocol.js";
import { answerCard, answerPanel, shownVerdict, unitOf } from "../answer.js";
import { changeNames, problemRow } from "../completion.js";
import { type Child, h, type Part } from "../dom.js";
import { forest } from "../forest.js";
import { count, isFigure, level, number, percent } from "../format.js";
import { habitsCard } from "../habits.js";
import { type Context, card, grid, link, notice, stack } from "../widgets.js";
import { curves, drawCurve } from "./metrics.js";

/** A lesser share of groups without signal, or of completions cut off, is not worth a line. */
const notable = { noSignal: 0.5, truncated: 0.1 };

function noAnswer({ entry }: Context, { evaluations, manifest }: RunView): Part {
  const [first] = evaluations;
  const question = `Did held-out ${first && first.metrics.accuracy === undefined ? "loss" : "accuracy"} improve?`;
  if (manifest.config.evalEvery === 0 || (entry.state === "finished" && !first)) {
    const why =
      "Nothing was held out, so no gain can be claimed. Set evalEvery above 0, or run rlvr eval on other problems.";
    return answerPanel(question, "Not measured.", "plain", h("p", "", why));
  }
  if (entry.state === "finished") {
    return answerPanel(
      question,
      "Not measured.",
      "plain",
      h("p", "", "No held-out problem could be judged."),
    );
  }
  if (entry.state === "failed")
    return answerPanel(
      question,
      "It failed before any comparison.",
      "bad",
      h("p", "", "The reason is above."),
    );
  const start =
    isFigure(first?.metrics.accuracy) && `Before training it was ${percent(first.metrics.accuracy)}. `;
  const next = Math.min(Number(manifest.config.evalEvery), Number(manifest.config.steps));
  return answerPanel(
    question,
    entry.state === "running" ? "Too early to say." : "No comparison yet.",
    "plain",
    h("p", "", start, `The first comparison comes at step ${next}.`),
  );
}

/** Over the last quarter of the steps. */
function lately({ columns }: RunView, name: string): number {
  const values = columns[name] ?? [];
  return mean(values.slice(-Math.ceil(values.length / 4)).filter(isFigure));
}

function observations(id: string, view: RunView): Child[] {
  const [main] = view.heldOut;
  const change = main?.comparisons[0];
  const { lost = 0, unjudged = 0 } = main?.changes ?? {};
  const late = (name: string): number => lately(view, name);
  const see = (verdict: string): Child => [" ", link({ id, tab: "rollouts", verdict }, "See them")];
  const { perplexity, best } = view;
  const lines: Child[] = [
    best?.step === 0 && "No step did better than the start, so the untrained weights were kept.",
    lost > 0 && [
      `It now fails ${count(lost, "problem")} that it solved before. `,
      link({ id, tab: "problems", change: "lost" }, "See them"),
    ],
    change?.format && change.format.value > 0 && formatNoteOf(change),
    unjudged > 0 &&
      main?.comparisons[0]?.measure === "accuracy" &&
      `${count(unjudged, "held-out problem")} could not be judged.`,
    late("groups/no_advantage") >= notable.noSignal && [
      `Lately ${percent(late("groups/no_advantage"))} of groups gave no signal: ${percent(late("groups/no_advantage_all_right"))} `,
      `all right and ${percent(late("groups/no_advantage_all_wrong"))} all wrong.`,
      see("no-signal"),
    ],
    late("completions/clipped_ratio") >= notable.truncated && [
      `Lately ${percent(late("completions/clipped_ratio"))} of completions were cut off at the token cap.`,
      see("truncated"),
    ],
    late("unjudged") > 0 && [
      `Lately ${percent(late("unjudged"))} of completions could not be judged.`,
      see("unjudged"),
    ],
    perplexity &&
      perplexity.ratio.low > 1 &&
      `Perplexity on general text rose from ${number(perplexity.before)} to ${number(perplexity.after)}.`,
  ];
  return lines.filter(Boolean);
}

function changeBar(id: string, { changes }: HeldOut): Child {
  const tones = { gained: "good", right: "faint", wrong: "warn", lost: "bad" };
  const parts = Object.entries(tones).map(([kind, tone]) => {
    const change = kind as Change;
    const label = link({ id, tab: "problems", change }, changeNames[change][0].toLowerCase());
    return { label, size: changes[change], figure: String(changes[change]), tone };
  });
  return parts.some(({ size }) => size > 0) && stack(parts);
}

function troubles({ id, state }: Entry, view: RunView): Part {
  const seen = observations(id, view);
  const { length } = view.warnings;
  return card(
    "What went wrong?",
    `${state === "failed" ? "The run failed. Before that, training" : "Training"} raised ${length > 0 ? count(length, "warning") : "no warning"}.`,
    view.warnings.map(({ step, message }) => notice(step > 0 ? `Step ${step}: ${message}` : message)),
    view.heldOut[0] && changeBar(id, view.heldOut[0]),
    seen.length > 0 &&
      h(
        "ul",
        "sentences",
        seen.map((line) => h("li", "", line)),
      ),
  );
}

/** The measures after each set's first. Each measure has an axis of its own. */
function otherResults({ heldOut }: RunView): Child {
  const rest = heldOut
    .flatMap(({ comparisons }) => comparisons.slice(1))
    .filter(({ measure }) => measure !== "reward");
  const plots = [...new Set(rest.map(({ measure }) => measure))].map((measure) => {
    const own = rest.filter((comparison) => comparison.measure === measure);
    const unit = own[0] ? unitOf(own[0]) : "share";
    const rows = own.map((estimate) => {
      const note = `${level(estimate.before, unit)} → ${level(estimate.after, unit)}, on ${estimate.pairs}`;
      return { label: estimate.set, estimate, tone: shownVerdict(estimate).tone, note };
    });
    return forest(rows, { unit, axis: `change in ${measure}${unit === "share" ? ", in points" : ""}` });
  });
  return (
    plots.length > 0 && card("Other held-out results", "A bar that crosses zero is no clear change.", plots)
  );
}

export function overviewTab(context: Context, view: RunView): Child {
  const { id, state } = context.entry;
  const [main] = view.heldOut;
  const draw = (key: keyof typeof curves): Child => drawCurve(curves[key], [{ name: id, view }]);
  const which = view.best
    ? ", which early stopping chose on other problems"
    : state === "running"
      ? ", the latest evaluated"
      : "";
  const answers = view.heldOut.flatMap(({ step, comparisons }) =>
    comparisons
      .filter(({ measure }, index) => index === 0 || measure === "reward")
      .map((comparison) => answerCard(comparison, `before training and at step ${step}${which}`)),
  );
  const hasPartialCredit = view.heldOut.some(({ comparisons }) =>
    comparisons.some(({ measure }) => measure === "reward"),
  );
  const names: [string, string] = ["Before", `Step ${main?.step}`];
  return [
    answers.length > 0 ? answers : noAnswer(context, view),
    troubles(context.entry, view),
    habitsCard(view.habits),
    grid(
      draw("heldOutAccuracy") ?? draw("heldOutAgreement") ?? draw("heldOutLoss"),
      hasPartialCredit && draw("heldOutReward"),
      draw("reward") ?? draw("loss"),
    ),
    otherResults(view),
    view.samples.length > 0 &&
      card(
        "Before and after",
        "The first held-out problem of each kind, not the best.",
        view.samples.map((problem) => problemRow(problem, names)),
        h("p", "", link({ id, tab: "problems" }, "See every problem")),
      ),
  ];
}
