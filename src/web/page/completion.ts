// Prompts and completions. They come from models and data sets, so they are only ever text.
import { useState } from "preact/hooks";
import type { Prompt } from "../../data/types.js";
import type { Answer, Change, Finding, Problem, Rollout } from "../protocol.js";
import { conversation } from "./conversation.js";
import { type Child, h, type Part, stateful } from "./dom.js";
import { change, count, number, percent, text } from "./format.js";
import { marked } from "./search-box.js";
import { type Tone, table, tag } from "./widgets.js";

export const changeNames: Record<Change, [name: string, tone: Tone]> = {
  gained: ["Gained", "good"],
  lost: ["Lost", "bad"],
  wrong: ["Still wrong", "warn"],
  right: ["Still right", "plain"],
  unjudged: ["Not judged", "plain"],
};

export function promptText(prompt: Prompt, expected: unknown): Part {
  const turns = typeof prompt === "string" ? [{ role: "", content: prompt }] : prompt;
  const lines = turns.map(({ role, content }) =>
    h("p", "text", turns.length > 1 && tag(role), marked(content, "other")),
  );
  const gold =
    expected !== undefined &&
    expected !== null &&
    h("p", "expected text", h("span", "", "Expected "), text(expected));
  return h("div", "prompt", lines, gold);
}

export function verdictTags({ correct, truncated }: Pick<Answer, "correct" | "truncated">): Child {
  const verdict =
    correct === null ? tag("Not judged") : correct ? tag("✓ Right", "good") : tag("✗ Wrong", "bad");
  return [correct !== undefined && verdict, truncated && tag("Cut off", "warn")];
}

/** With `credit`, each span is tinted by its advantage, the largest of which is `scale`. */
export function completionText(completion: string, credit: Rollout["credit"] = [], scale = 1): Part {
  if (completion === "") return h("pre", "completion none", "(empty)");
  const piece = (from: number, to?: number): Child => marked(completion.slice(from, to), "completion");
  const parts: Child[] = [];
  let done = 0;
  for (const { start, end, advantage } of credit) {
    // The tokens of one character may share its span.
    if (end <= done) continue;
    const style = { "--strength": `${Math.round((42 * Math.abs(advantage)) / (scale || 1))}%` };
    const props = {
      class: advantage < 0 ? "down" : "up",
      title: `advantage ${change(advantage, "number")}`,
      style,
    };
    parts.push(piece(done, start), h("mark", props, piece(Math.max(start, done), end)));
    done = end;
  }
  return h("pre", "completion text", parts, piece(done));
}

/** A critic gives every token its own credit, so the table is made only when it is asked for. */
function CreditTable({ completion, credit = [] }: Rollout): Child {
  const [isOpen, setOpen] = useState(false);
  const row = ({ start, end, advantage }: (typeof credit)[number]): Child[] => [
    h("code", "text", completion.slice(start, end).trim() || "(space)"),
    change(advantage, "number"),
  ];
  return h(
    "details",
    { on: { toggle: () => setOpen(true) } },
    h("summary", "", "Credit by span"),
    isOpen && table(["Text", "Advantage"], credit.map(row)),
  );
}

export function creditTable(rollout: Rollout): Child {
  return rollout.credit && stateful(CreditTable, rollout);
}

export function findingList(findings: readonly Finding[] | undefined): Child {
  if (!findings?.length) return undefined;
  const item = ({ severity, rule, line, step, message, quote }: Finding): Part =>
    h(
      "li",
      severity,
      h(
        "b",
        "",
        `${severity === "error" ? "Error" : "Warning"}, ${line ? `line ${line}` : `step ${step}`}: ${rule}`,
      ),
      quote && h("code", "text", quote),
      h("span", "text", message),
    );
  return h("ul", { class: "findings", "aria-label": "Linter findings" }, findings.map(item));
}

function side(name: string, answer: Answer): Part {
  const { completion, reason, findings, loss, agreement, samples, solved, episode, prompt } = answer;
  const facts = [
    loss !== undefined && `loss ${number(loss)}`,
    agreement !== undefined && `agreement ${percent(agreement)}`,
    samples ? `${solved} of ${count(samples, "sample")} right` : false,
  ].filter(Boolean);
  return h(
    "div",
    "attempt",
    h("header", "", h("b", "", name), verdictTags(answer), h("span", "aside", facts.join(", "))),
    episode ? conversation(episode, prompt) : completion !== undefined && completionText(completion),
    reason && h("p", "reason text", marked(reason, "other")),
    findingList(findings),
  );
}

/** One problem, before and after. */
export function problemRow({ index, change, before, after }: Problem, names: [string, string]): Part {
  const [name, tone] = changeNames[change];
  const earlier = names[0] ? before : undefined;
  const target = typeof after.target === "object" ? after.target?.at(-1)?.content : after.target;
  return h(
    "article",
    { class: "problem", key: index },
    h(
      "div",
      "",
      h(
        "header",
        "",
        h("h3", "", `Row ${index + 1}`),
        earlier && after.correct !== undefined && tag(name, tone),
      ),
      promptText(after.prompt, target ?? after.expected),
    ),
    earlier && side(names[0], earlier),
    side(names[1], after),
  );
}
