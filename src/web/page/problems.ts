// Held-out problems, each before and after: for a run's evaluations, and for a model against its baseline.
import { sum } from "../../base/arrays.js";
import type { Change, ProblemPage, ProblemQuery } from "../protocol.js";
import { problemsPerPage } from "../search.js";
import { changeNames, problemRow } from "./completion.js";
import { type Child, h, stateful } from "./dom.js";
import { go, replace, route, routeNumber } from "./route.js";
import { searchBox, textQuery } from "./search-box.js";
import { source } from "./source.js";
import { useAnswer } from "./use-answer.js";
import { button, type Context, empty, notice, select } from "./widgets.js";

export interface ProblemSet {
  set: string;
  label: string;
  /** Those whose answers can be shown. */
  steps: number[];
  /** The step to show against the first. By default the last. */
  after?: number;
}

/** The two sides. The first is empty if there is only one. */
type Names = [before: string, after: string];

function chips({ changes }: ProblemPage, chosen: Change | undefined, names: Names): Child {
  const all = sum(Object.values(changes));
  // Under SFT or DPO with no reward, no answer is right or wrong.
  if (changes.unjudged === all && !chosen) return undefined;
  const chip = (value: Change | undefined, name: string, amount: number): Child => {
    const on = { click: () => replace({ change: value, offset: undefined }) };
    const props = { type: "button", key: name, "aria-pressed": String(value === chosen), on };
    return h("button", props, `${name} `, h("b", "", amount));
  };
  const nameOf = (kind: Change): string =>
    names[0] ? changeNames[kind][0] : changeNames[kind][0].replace("Still w", "W").replace("Still r", "R");
  const kinds = (Object.keys(changeNames) as Change[]).filter((kind) => changes[kind] > 0 || kind === chosen);
  return h("div", "chips", [
    chip(undefined, "All", all),
    ...kinds.map((kind) => chip(kind, nameOf(kind), changes[kind])),
  ]);
}

function rows({ problems, total }: ProblemPage, offset: number, names: Names): Child {
  if (problems.length === 0) return empty("No problem matches.");
  const turn = (label: string, to: number): Child =>
    to > -problemsPerPage && to < total && button(label, () => go({ offset: Math.max(0, to) || undefined }));
  const place = h("span", "", `${offset + 1} to ${offset + problems.length} of ${total}`);
  return [
    h(
      "section",
      "card",
      problems.map((problem) => problemRow(problem, names)),
    ),
    h(
      "div",
      "pager",
      turn("Previous", offset - problemsPerPage),
      place,
      turn("Next", offset + problemsPerPage),
    ),
  ];
}

function ProblemList(props: { context: Context; query: ProblemQuery; names: Names; controls: Child }): Child {
  const { context, query, names, controls } = props;
  // The names and the offset travel with the answer, so that an earlier answer is never shown under new names.
  const { value, error } = useAnswer(JSON.stringify([context.version, query]), async () => ({
    page: await source.problems(context.entry.id, query),
    offset: query.offset,
    names,
  }));
  return [
    h("div", "controls", controls, value && chips(value.page, query.change, names)),
    error && notice(error, "bad"),
    value && rows(value.page, value.offset, value.names),
  ];
}

/** `sides` names a fixed pair. Without it, the reader picks two steps. */
export function problemsTab(context: Context, sets: readonly ProblemSet[], sides?: Names): Child {
  const chosen = sets.find(({ set }) => set === (route().get("set") ?? "")) ?? sets[0];
  if (!chosen?.steps.length) return empty("There are no held-out answers to show.");
  const { set, steps } = chosen;
  const stepAt = (key: string, usual: number | undefined): number =>
    [routeNumber(key), usual, steps.at(-1)].find((step) => step !== undefined && steps.includes(step)) ?? 0;
  const [before, after] = [stepAt("before", steps[0]), stepAt("after", chosen.after)];
  const stepName = (step: number): string => (step === 0 ? "Before training" : `Step ${step}`);
  const names: Names = sides ?? [before === after ? "" : stepName(before), stepName(after)];
  const given = route().get("change") ?? "";
  const change = Object.hasOwn(changeNames, given) ? (given as Change) : undefined;
  const query = { set, before, after, change, ...textQuery(), offset: routeNumber("offset") ?? 0 };

  const stepOptions = steps.map((step) => [step, stepName(step)] as const);
  const setOptions = sets.map((each) => [each.set, each.label] as const);
  const picksSteps = !sides && steps.length > 1;
  const controls = [
    sets.length > 1 && select("Set", setOptions, set, (value) => go({ set: value, offset: undefined })),
    picksSteps && select("From", stepOptions, before, (value) => go({ before: value, offset: undefined })),
    picksSteps && select("To", stepOptions, after, (value) => go({ after: value, offset: undefined })),
    searchBox({ offset: undefined }),
  ];
  return [
    !sides && !picksSteps && notice("No comparison yet: these are the answers of one evaluation.", "plain"),
    stateful(ProblemList, { context, query, names, controls }),
  ];
}
