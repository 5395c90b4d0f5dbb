// The rollout browser: each prompt's group side by side, from the newest step to the oldest.

import { useEffect } from "preact/hooks";
import { groupBy } from "../../../base/arrays.js";
import type { Prompt } from "../../../data/types.js";
import type { GroupPage, GroupQuery, Rollout, RunView, VerdictFilter } from "../../protocol.js";
import { hasSignal } from "../../search.js";
import { completionText, creditTable, findingList, promptText, verdictTags } from "../completion.js";
import { conversation } from "../conversation.js";
import { type Child, h, type Part, stateful } from "../dom.js";
import { change, count, number } from "../format.js";
import { type Changes, go, replace, route, routeNumber } from "../route.js";
import { marked, searchBox, textQuery } from "../search-box.js";
import { source } from "../source.js";
import { useAnswer } from "../use-answer.js";
import { button, type Context, empty, input, link, notice, select, tag } from "../widgets.js";

const verdicts: Record<VerdictFilter, string> = {
  right: "Right",
  wrong: "Wrong",
  truncated: "Cut off",
  unjudged: "Not judged",
  mixed: "Groups with both",
  "no-signal": "Groups with no signal",
};
const groupsAtOnce = 6;
const fromTheStart = { from: undefined, groups: undefined };
/** Once the reader has scrolled this many pixels, new steps no longer replace the list. */
const heldFrom = 200;

type Found = GroupPage & { isSearching?: boolean };

function advantageBar(advantage: number | null, scale: number): Part {
  const width = `${(50 * Math.abs(advantage ?? 0)) / (scale || 1)}%`;
  const bar = h("span", "lever", h("i", { class: (advantage ?? 0) < 0 ? "down" : "up", style: { width } }));
  const figure = advantage === null ? "none" : change(advantage, "number");
  return h("div", "advantage", h("span", "", "advantage"), bar, h("b", "", figure));
}

function termList({ terms }: Rollout, weights: RunView["terms"]): Part {
  const items = Object.entries(terms).map(([name, { score, reason, skipped, steps }]) => {
    const weight = weights.find((term) => term.name === name)?.weight ?? 1;
    return h(
      "li",
      "",
      h("b", "text", `${name}: ${skipped ? "skipped" : score === null ? "not judged" : number(score)}`),
      weight !== 1 && ` × weight ${number(weight)}`,
      reason && [" · ", h("span", "text", marked(reason, "other"))],
      steps?.length ? ` · step scores ${steps.map((step) => number(step.score)).join(", ")}` : undefined,
    );
  });
  return h("ul", "terms", items);
}

/** The sum that gave the advantage. */
function workingsOf({ workings, reward }: Rollout): Child {
  if (!workings) return undefined;
  const { penalty, rewardScale, baseline, divisor } = workings;
  const earned = `reward ${number(reward)}${penalty ? ` − overlong penalty ${number(penalty)}` : ""}`;
  const scaled = rewardScale === 1 ? earned : `${number(rewardScale)} × (${earned})`;
  if (baseline === undefined)
    return h("p", "aside", `From ${scaled}, and from the algorithm's own credit, critic, KL or masking`);
  const difference = `${scaled} − baseline ${number(baseline)}`;
  return h(
    "p",
    "aside",
    divisor === 1 ? `= ${difference}` : `= (${difference}) ÷ deviation ${number(divisor)}`,
  );
}

interface Placing {
  copies: number;
  /** The largest advantage in its group. */
  scale: number;
  matches: boolean;
  prompt: Prompt;
  terms: RunView["terms"];
}

function rolloutCard(rollout: Rollout, { copies, scale, matches, prompt, terms }: Placing): Part {
  const { completion, credit, reward, tokens, advantage, findings, episode } = rollout;
  const facts = `reward ${number(reward)} · ${count(tokens, "token")}`;
  return h(
    "div",
    matches ? "attempt" : "attempt unmatched",
    h("header", "", verdictTags(rollout), copies > 1 && tag(`×${copies}`), h("span", "aside", facts)),
    episode ? conversation(episode, prompt, scale) : completionText(completion, credit, scale),
    advantageBar(advantage, scale),
    workingsOf(rollout),
    termList(rollout, terms),
    findingList(findings),
    creditTable(rollout),
  );
}

function groupCard(id: string, group: GroupPage["groups"][number], terms: RunView["terms"]): Part {
  const { step, row, prompt, expected, rollouts, matches } = group;
  const sizes = rollouts.flatMap(({ advantage, credit = [], episode }) => [
    advantage ?? 0,
    ...[...credit, ...(episode?.turns ?? [])].map((part) => part.advantage ?? 0),
  ]);
  const scale = sizes.reduce((largest, size) => Math.max(largest, Math.abs(size)), 0);
  const cards = [...groupBy(rollouts, (rollout) => JSON.stringify(rollout)).values()]
    .flatMap(([first, ...same]) => (first ? [{ first, copies: same.length + 1 }] : []))
    .sort((a, b) => (b.first.advantage ?? 0) - (a.first.advantage ?? 0))
    .map(({ first, copies }) =>
      rolloutCard(first, {
        copies,
        scale,
        matches: matches[rollouts.indexOf(first)] === true,
        prompt,
        terms,
      }),
    );
  const right = rollouts.filter(({ correct }) => correct).length;
  const dropped = rollouts.every(({ advantage }) => advantage === null);
  const header = h(
    "header",
    "",
    h("h2", "", `Step ${step}, group ${group.group + 1}`),
    tag(`${right} of ${rollouts.length} right`),
    !hasSignal(group) && tag(dropped ? "Not trained on" : "No signal", "warn"),
    h("span", "aside", link({ id, tab: "rollouts", row }, "This problem at every step")),
  );
  return h(
    "article",
    { class: "card group", key: `${step} ${group.group}` },
    header,
    promptText(prompt, expected),
    h("div", "attempts", cards),
  );
}

function queryOf(): GroupQuery {
  const verdict = route().get("verdict") ?? "";
  return {
    step: routeNumber("step"),
    row: routeNumber("row"),
    verdict: Object.hasOwn(verdicts, verdict) ? (verdict as VerdictFilter) : undefined,
    ...textQuery(),
  };
}

/** The source answers in slices of time, so a rare match is found by asking again. */
async function search(
  id: string,
  query: GroupQuery,
  wanted: number,
  show: (found: Found) => boolean,
): Promise<Found> {
  let found: GroupPage = { groups: [], next: query.from };
  for (;;) {
    const page = await source.groups(id, { ...query, from: found.next });
    found = { groups: [...found.groups, ...page.groups], next: page.next };
    if (!found.next || found.groups.length >= wanted) return found;
    if (page.groups.length === 0 && !show({ ...found, isSearching: true })) return found;
  }
}

function footOf({ groups, next, isSearching }: Found): Child {
  if (!next) return groups.length > 0 ? "There are no more." : "No rollout matches.";
  if (isSearching) return `Searching, at step ${next.step}…`;
  // Reading on fixes the list's first step, so that new ones don't push the reader's place away.
  return button("Show more", () => replace({ groups: groups.length + groupsAtOnce, from: groups[0]?.step }));
}

function GroupList({
  context: { entry, version },
  terms,
}: {
  context: Context;
  terms: RunView["terms"];
}): Child {
  const wanted = routeNumber("groups") ?? groupsAtOnce;
  const first = routeNumber("from");
  const query = { ...queryOf(), from: first === undefined ? undefined : { step: first, group: 0 } };
  const { value, error } = useAnswer<Found>(JSON.stringify([version, query, wanted]), (show) =>
    search(entry.id, query, wanted, show),
  );
  const newest = value?.groups[0]?.step;
  useEffect(() => {
    const hold = (): void => {
      if (first === undefined && entry.state === "running" && window.scrollY > heldFrom)
        replace({ from: newest });
    };
    window.addEventListener("scroll", hold);
    return () => window.removeEventListener("scroll", hold);
  }, [first, newest, entry.state]);
  const showNewest = (): void => {
    window.scrollTo(0, 0);
    replace(fromTheStart);
  };
  const behind = first === undefined ? 0 : (entry.progress?.done ?? 0) - first;
  return [
    behind > 0 && h("div", "newer", button(`${count(behind, "newer step")}: show the newest`, showNewest)),
    h(
      "div",
      "column",
      value?.groups.map((group) => groupCard(entry.id, group, terms)),
    ),
    h("div", { class: "pager", role: "status" }, error ? notice(error, "bad") : value && footOf(value)),
  ];
}

export function rolloutsTab(context: Context, { hasRollouts, kept, steps, terms }: RunView): Child {
  if (!hasRollouts) return empty("This run has sampled no completions.");
  const { step, row, verdict } = queryOf();
  const filter = (changes: Changes): void => replace({ ...fromTheStart, ...changes });
  const controls = h(
    "div",
    "controls",
    input("Step", { type: "number", min: 1, value: step, placeholder: "All" }, (value) =>
      filter({ step: value }),
    ),
    select("Verdict", [["", "All"], ...Object.entries(verdicts)], verdict, (value) =>
      filter({ verdict: value }),
    ),
    searchBox(fromTheStart),
    row !== undefined && button(`Only training row ${row + 1} ✕`, () => go({ row: undefined })),
  );
  const how =
    "Training moves the model towards completions with a positive advantage: those that earned more than their " +
    "baseline, which is usually the group's mean. Where tokens differ in credit, blue ones are pushed up and " +
    "orange ones down. Identical completions are shown once.";
  const partial =
    kept &&
    kept.steps.length < steps.length &&
    notice(
      `This file holds the rollouts of ${kept.steps.length} of the ${count(steps.length, "step")}, spread evenly.`,
    );
  return [controls, partial, h("p", "how", how), stateful(GroupList, { context, terms })];
}
