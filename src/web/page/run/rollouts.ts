// The rollout browser: each prompt's group side by side, from the newest step to the oldest.
import { groupBy } from "../../../base/arrays.js";
import { messageOf } from "../../../base/errors.js";
import type { Prompt } from "../../../data/types.js";
import type { GroupPage, GroupQuery, Rollout, RunView, VerdictFilter } from "../../protocol.js";
import { hasSignal } from "../../search.js";
import { completionText, creditTable, findingList, promptText, verdictTags } from "../completion.js";
import { conversation } from "../conversation.js";
import { type Child, fill, h } from "../dom.js";
import { change, count, number } from "../format.js";
import { type Changes, go, remember, route, routeNumber } from "../route.js";
import { source } from "../source.js";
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

function advantageBar(advantage: number | null, scale: number): HTMLElement {
  const width = `${(50 * Math.abs(advantage ?? 0)) / (scale || 1)}%`;
  const bar = h("span", "lever", h("i", { class: (advantage ?? 0) < 0 ? "down" : "up", style: { width } }));
  const figure = advantage === null ? "none" : change(advantage, "number");
  return h("div", "advantage", h("span", "", "advantage"), bar, h("b", "", figure));
}

function termList({ terms }: Rollout): HTMLElement {
  const items = Object.entries(terms).map(([name, { score, reason, skipped, steps }]) =>
    h(
      "li",
      "",
      h("b", "text", `${name}: ${skipped ? "skipped" : score === null ? "not judged" : number(score)}`),
      reason && [" · ", h("span", "text", reason)],
      steps?.length ? ` · step scores ${steps.map((step) => number(step.score)).join(", ")}` : undefined,
    ),
  );
  return h("ul", "terms", items);
}

function rolloutCard(
  rollout: Rollout,
  copies: number,
  scale: number,
  matches: boolean,
  prompt: Prompt,
): HTMLElement {
  const { completion, credit, reward, tokens, advantage, findings, episode } = rollout;
  const facts = `reward ${number(reward)} · ${count(tokens, "token")}`;
  return h(
    "div",
    matches ? "attempt" : "attempt unmatched",
    h("header", "", verdictTags(rollout), copies > 1 && tag(`×${copies}`), h("span", "aside", facts)),
    episode ? conversation(episode, prompt, scale) : completionText(completion, credit, scale),
    advantageBar(advantage, scale),
    termList(rollout),
    findingList(findings),
    creditTable(rollout),
  );
}

function groupCard(id: string, group: GroupPage["groups"][number]): HTMLElement {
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
      rolloutCard(first, copies, scale, matches[rollouts.indexOf(first)] === true, prompt),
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
    { class: "card group", tabindex: -1 },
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
    text: route().get("text") ?? undefined,
  };
}

export function rolloutsTab({ entry: { id, state } }: Context, { hasRollouts, kept, steps }: RunView): Child {
  if (!hasRollouts) return empty("This run has sampled no completions.");
  const list = h("div", "column");
  const foot = h("div", { class: "pager", role: "status" });
  let latest = 0;

  /** The source answers in slices of time, so a rare match is found by asking again. */
  const load = async (from?: GroupQuery["from"]): Promise<void> => {
    const ticket = ++latest;
    const start = from ? list.children.length : 0;
    let next = from;
    try {
      do {
        const page = await source.groups(id, { ...queryOf(), from: next });
        if (ticket !== latest) return;
        if (!next) fill(list);
        list.append(...page.groups.map((group) => groupCard(id, group)));
        next = page.next;
        fill(foot, next && `Searching, at step ${next.step}…`);
      } while (next && list.isConnected && list.children.length < start + groupsAtOnce);
      if (from) (list.children[start] as HTMLElement | undefined)?.focus();
      if (next)
        fill(
          foot,
          button("Show more", () => load(next)),
        );
      else fill(foot, list.children.length > 0 ? "There are no more." : "No rollout matches.");
    } catch (error) {
      if (ticket === latest) fill(foot, notice(messageOf(error), "bad"));
    }
  };
  const filter = (changes: Changes): void => {
    remember(changes);
    void load();
  };

  const { step, row, verdict, text } = queryOf();
  const controls = h(
    "div",
    "controls",
    input("Step", { type: "number", min: 1, value: step, placeholder: "All" }, (value) =>
      filter({ step: value }),
    ),
    select("Verdict", [["", "All"], ...Object.entries(verdicts)], verdict, (value) =>
      filter({ verdict: value }),
    ),
    input("Text", { value: text, placeholder: "Prompt, completion or reason" }, (value) =>
      filter({ text: value }),
    ),
    row !== undefined && button(`Only training row ${row + 1} ✕`, () => go({ row: undefined })),
    state === "running" && button("Show the newest", () => filter({})),
  );
  const how =
    "Training moves the model towards completions with a positive advantage. Where tokens differ in credit, " +
    "blue ones are pushed up and orange ones down. Identical completions are shown once.";
  const partial =
    kept &&
    kept.steps.length < steps.length &&
    notice(
      `This file holds the rollouts of ${kept.steps.length} of the ${count(steps.length, "step")}, spread evenly.`,
    );
  void load();
  return [controls, partial, h("p", "how", how), list, foot];
}
