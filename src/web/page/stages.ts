// A run of several stages: each stage's model against the base, on problems that none of them trained on.
import type { ProblemComparison } from "../../stats/problems.js";
import { formatNoteOf } from "../../stats/verdict.js";
import type { StagesView } from "../protocol.js";
import { answerCard, answerPanel, headlinesOf, shownVerdict } from "./answer.js";
import { type Child, h } from "./dom.js";
import { forest } from "./forest.js";
import { count, number, percent } from "./format.js";
import { type Context, card, link, notice, stateTag, type Tab, table, tag } from "./widgets.js";

type Stage = StagesView["stages"][number];

function nameOf({ name, run }: Stage): Child {
  return run === undefined ? name : link({ id: run }, name);
}

function workOf({ method, steps, files }: Stage): string {
  if (files) return `sampled ${files.map(({ format, rows }) => count(rows, `${format} row`)).join(", ")}`;
  return steps === undefined ? "" : `${method}, ${count(steps, "step")}`;
}

function setPlots(set: string, stages: readonly Stage[]): Child {
  const plot = (
    title: string,
    how: string,
    changeOf: (stage: Stage) => ProblemComparison | undefined,
  ): Child => {
    const rows = stages.flatMap((stage) => {
      const estimate = changeOf(stage);
      if (!estimate) return [];
      const { short, tone } = shownVerdict(estimate);
      const note = [`${percent(estimate.before)} → ${percent(estimate.after)} `, tag(short, tone)];
      return [{ label: nameOf(stage), estimate, tone, note }];
    });
    const marks = forest(rows, { unit: "share", axis: "change in accuracy, in points" });
    return (
      rows.length > 0 &&
      card(title, `${how}, with its 95% interval. A bar that crosses zero is no clear change.`, marks)
    );
  };
  return [
    plot(`What each stage added, on ${set}`, "Each stage's model less the one before it", ({ added }) =>
      added?.find((one) => one.set === set),
    ),
    plot(
      `Against the base, on ${set}`,
      "Each stage's model less the base",
      ({ heldOut }) => heldOut?.find((one) => one.set === set)?.change,
    ),
  ];
}

function overview({ entry, entries }: Context, { stages }: StagesView): Child {
  const runs = entries.filter(({ parent, kind }) => parent === entry.id && kind === "run");
  const last = stages.findLast(({ heldOut }) => heldOut?.[0]?.change);
  const sets = stages.find(({ heldOut }) => heldOut)?.heldOut?.map(({ set }) => set) ?? [];
  const rows = stages.map((stage) => [
    nameOf(stage),
    workOf(stage),
    ...sets.map((set) => percent(stage.heldOut?.find((one) => one.set === set)?.accuracy.value)),
    number(stage.heldOut?.[0]?.meanLength),
    number(stage.perplexity),
  ]);
  const unfinished = runs.filter(({ id }) => !stages.some(({ run }) => run === id));
  const nameIn = (id: string): string => id.slice(entry.id.length + 1);
  const none =
    entry.state === "running"
      ? "Too early to say."
      : entry.state === "failed"
        ? "It failed before any comparison."
        : "Not measured.";
  const evaluations = entries.filter(
    ({ id, kind }) => kind === "evaluation" && id.startsWith(`${entry.id}/`),
  );
  return [
    entry.headline
      ? headlinesOf(entry).map((one) => answerCard(one, `for the base and after the stage ${last?.name}`))
      : answerPanel(
          "Did held-out accuracy improve?",
          none,
          "plain",
          h("p", "", "No stage has been set against the base."),
        ),
    last?.heldOut?.map(({ set, change }) => {
      const note = change && formatNoteOf(change);
      return note && notice(sets.length > 1 ? `${set}: ${note}` : note, "plain");
    }),
    unfinished.map((run) => h("p", "", link({ id: run.id }, nameIn(run.id)), " ", stateTag(run))),
    runs.map(
      ({ id, warnings }) =>
        warnings > 0 &&
        notice(`${nameIn(id)} raised ${count(warnings, "warning")}. Open that stage to read more.`),
    ),
    evaluations.map(({ id, label, about }) =>
      h("p", "", link({ id }, `See the ${label}`), " ", h("span", "aside", about)),
    ),
    sets.map((set) => setPlots(set, stages)),
    card(
      "Stages",
      "Accuracy is greedy. Perplexity is on general text, where a rise is forgetting.",
      table(["Stage", "Work", ...sets, "Mean tokens", "Perplexity"], rows, "words"),
    ),
  ];
}

export function stagesTabs(context: Context, view: StagesView): Tab[] {
  return [{ name: "Overview", draw: () => overview(context, view) }];
}
