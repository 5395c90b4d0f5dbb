import type { EvaluationView, RunView } from "../../protocol.js";
import { type Child, h } from "../dom.js";
import { evaluationReport } from "../evaluation.js";
import { problemsTab } from "../problems.js";
import { go, route } from "../route.js";
import { viewOf } from "../source.js";
import { type Context, empty, link, notice, select, type Tab } from "../widgets.js";
import { curvesTab } from "./curves.js";
import { overviewTab } from "./overview.js";
import { rewardsTab } from "./rewards.js";
import { rolloutsTab } from "./rollouts.js";
import { settingsTab } from "./settings.js";

function heldOutTab(context: Context, { evaluations, kept, heldOut }: RunView): Child {
  const held = kept?.evaluations ?? evaluations;
  const sets = [...new Set(held.map(({ set }) => set))].map((set) => ({
    set,
    label: set,
    steps: held.filter((each) => each.set === set).map(({ step }) => step),
    after: heldOut.find((each) => each.set === set)?.step,
  }));
  const partial = `This file holds the answers of ${held.length} of the ${evaluations.length} evaluations.`;
  return [held.length < evaluations.length && notice(partial), problemsTab(context, sets)];
}

/** The newest of the evaluations that lie in the run's folder. */
async function evaluationTab({ entry, entries }: Context): Promise<Child> {
  const own = entries
    .filter(
      ({ parent, kind, state }) => parent === entry.id && kind === "evaluation" && state !== "unreadable",
    )
    .sort((a, b) => (b.createdAt ?? "").localeCompare(a.createdAt ?? ""));
  const chosen = own.find(({ id }) => id === route().get("evaluation")) ?? own[0];
  if (!chosen) {
    const command = h("code", "", "rlvr eval RUN --samples 16");
    return empty(
      "For pass@k against the base model, voting and the reliability diagram, run ",
      command,
      ". The results will appear here.",
    );
  }
  const options = own.map(
    ({ id, label, createdAt = "" }) => [id, `${label}, ${new Date(createdAt).toLocaleString()}`] as const,
  );
  const controls = h(
    "div",
    "controls",
    own.length > 1 && select("Evaluation", options, chosen.id, (evaluation) => go({ evaluation })),
    link({ id: chosen.id, tab: "problems" }, "See this evaluation's problems"),
  );
  return [evaluationReport(((await viewOf(chosen)) as EvaluationView).report), controls];
}

export function runTabs(context: Context, view: RunView): Tab[] {
  const online = view.hasRollouts
    ? [
        { name: "Rollouts", draw: () => rolloutsTab(context, view) },
        { name: "Rewards", draw: () => rewardsTab(context, view) },
      ]
    : [];
  return [
    { name: "Overview", draw: () => overviewTab(context, view) },
    { name: "Curves", draw: () => curvesTab(context, view) },
    ...online,
    { name: "Problems", draw: () => heldOutTab(context, view) },
    { name: "Evaluation", draw: () => evaluationTab(context) },
    { name: "Config", draw: () => settingsTab(view) },
  ];
}
