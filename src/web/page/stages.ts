// A run of several stages: each stage's model against the base, on problems that none of them trained on.
import type { StagesView } from "../protocol.js";
import { answerCard, answerPanel, shownVerdict } from "./answer.js";
import { type Child, h } from "./dom.js";
import { forest } from "./forest.js";
import { count, number, percent } from "./format.js";
import { type Context, card, link, notice, stateTag, type Tab, table } from "./widgets.js";

type Stage = StagesView["stages"][number];

function nameOf({ name, run }: Stage): Child {
  return run === undefined ? name : link({ id: run }, name);
}

function workOf({ method, steps, files }: Stage): string {
  if (files) return `sampled ${files.map(({ format, rows }) => count(rows, `${format} row`)).join(", ")}`;
  return steps === undefined ? "" : `${method}, ${count(steps, "step")}`;
}

function setPlot(set: string, stages: readonly Stage[]): Child {
  const rows = stages.flatMap((stage) => {
    const estimate = stage.heldOut?.find((one) => one.set === set)?.change;
    if (!estimate) return [];
    const note = `${percent(estimate.before)} → ${percent(estimate.after)}`;
    return [{ label: nameOf(stage), estimate, tone: shownVerdict(estimate).tone, note }];
  });
  const how =
    "Each stage's model less the base, with its 95% interval. A bar that crosses zero is no clear change.";
  return (
    rows.length > 0 &&
    card(
      `Stage by stage, on ${set}`,
      how,
      forest(rows, { unit: "share", axis: "change in accuracy, in points" }),
    )
  );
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
  const none = entry.state === "finished" ? "Not measured." : "Too early to say.";
  return [
    entry.headline
      ? answerCard(entry.headline, `for the base and after the stage ${last?.name}`)
      : answerPanel(
          "Did held-out accuracy improve?",
          none,
          "plain",
          h("p", "", "No stage has been set against the base."),
        ),
    unfinished.map((run) => h("p", "", link({ id: run.id }, nameIn(run.id)), " ", stateTag(run))),
    runs.map(
      ({ id, warnings }) =>
        warnings > 0 &&
        notice(`${nameIn(id)} raised ${count(warnings, "warning")}. Open that stage to read more.`),
    ),
    sets.map((set) => setPlot(set, stages)),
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
