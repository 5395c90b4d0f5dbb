// Prompts and completions. They come from models and data sets, so they are only ever text.
import type { Prompt } from "../../data/types.js";
import type { Answer, Change, Finding, Problem, Rollout } from "../protocol.js";
import { conversation } from "./conversation.js";
import { type Child, h } from "./dom.js";
import { change, count, number, percent, text } from "./format.js";
import { type Tone, table, tag } from "./widgets.js";

export const changeNames: Record<Change, [name: string, tone: Tone]> = {
  gained: ["Gained", "good"],
  lost: ["Lost", "bad"],
  wrong: ["Still wrong", "warn"],
  right: ["Still right", "plain"],
  unjudged: ["Not judged", "plain"],
};

export function promptText(prompt: Prompt, expected: unknown): HTMLElement {
  const turns = typeof prompt === "string" ? [{ role: "", content: prompt }] : prompt;
  const lines = turns.map(({ role, content }) => h("p", "text", turns.length > 1 && tag(role), content));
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
export function completionText(completion: string, credit: Rollout["credit"] = [], scale = 1): HTMLElement {
  if (completion === "") return h("pre", "completion none", "(empty)");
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
    parts.push(completion.slice(done, start), h("mark", props, completion.slice(Math.max(start, done), end)));
    done = end;
  }
  return h("pre", "completion text", parts, completion.slice(done));
}

export function creditTable({ completion, credit }: Rollout): Child {
  if (!credit) return undefined;
  const details = h("details", "", h("summary", "", "Credit by span"));
  // A critic gives every token its own, so the table is made only when it is asked for.
  const draw = (): void => {
    const rows = credit.map(({ start, end, advantage }) => [
      h("code", "text", completion.slice(start, end).trim() || "(space)"),
      change(advantage, "number"),
    ]);
    details.append(table(["Text", "Advantage"], rows));
  };
  details.addEventListener("toggle", draw, { once: true });
  return details;
}

export function findingList(findings: readonly Finding[] | undefined): Child {
  if (!findings?.length) return undefined;
  const item = ({ severity, rule, line, step, message, quote }: Finding): HTMLElement =>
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

function side(name: string, answer: Answer): HTMLElement {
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
    reason && h("p", "reason text", reason),
    findingList(findings),
  );
}

/** One problem, before and after. */
export function problemRow({ index, change, before, after }: Problem, names: [string, string]): HTMLElement {
  const [name, tone] = changeNames[change];
  return h(
    "article",
    "problem",
    h(
      "div",
      "",
      h(
        "header",
        "",
        h("h3", "", `Problem ${index + 1}`),
        before && after.correct !== undefined && tag(name, tone),
      ),
      promptText(after.prompt, after.expected),
    ),
    before && side(names[0], before),
    side(names[1], after),
  );
}
