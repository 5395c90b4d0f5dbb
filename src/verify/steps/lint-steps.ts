// Checks the arithmetic of ordinary reasoning, step by step.
import { attempt, budgetSpent, withBudget } from "../expression/limits.js";
import type { Span } from "../expression/spans.js";
import type { LintFinding, LintReport } from "../trace/findings.js";
import type { StepScore } from "../types.js";
import { type Ruling, ruleOnAll } from "./arithmetic.js";
import { equationsIn, MAX_STEP } from "./equations.js";

/** Enough for about 30,000 characters of steps that hold equations. */
const BUDGET = 160_000;
/** Where numerals or operators may not mean what they usually do. */
const OTHER_ARITHMETIC =
  /\bbase(?![sd]\b)[- ]?(?:\$?\\?\(?\w\b|\d|two|three|four|five|six|seven|eight|nine)|\bbinary\b|\bxor\b|\boctal\b|\bmod(?:ulo)?\b|\\[pb]mod|\\equiv|≡|\b(?:operation|operator)\b[^.]{0,60}\bdefined|\bdefine\b[^.]{0,40}(?:operation|\*)/i;
/** One column of a written sum. */
const CARRIES =
  /\bcarry(?:ing)? (?:over )?(?:the |an? )?(?:\d\b|one\b)(?! [a-z]+s\b)|\bafter borrowing\b|\bborrow (?:1|one|from)\b/i;
/** A step that tries an equation in order to reject it. */
const REJECTS =
  /contradict|\bfalse\b|\b(?:not|n't) (?:true|equal|possible|correct|valid|hold|work|satisf|a solution|match|the case)|n't (?:true|equal|hold|work|satisf|match)|\bimpossible|\bincorrect|\binvalid|\bwrong\b|\bmistake|\ban error\b|\bclaims? that\b|\bextraneous|\bno solution|\babsurd|\bwhether\b|\\stackrel|\\overset/i;

/** A process reward model's steps, both when they are labelled and when they are scored: lines that hold anything. */
export function splitLines(completion: string): Span[] {
  return [...completion.matchAll(/[^\n]+/g)]
    .map(({ 0: text, index: start }) => ({ start, end: start + text.length, text }))
    .filter(({ text }) => text.trim() !== "");
}

/** Paragraphs if the text has several, and otherwise lines. Displayed mathematics stays whole. */
export function splitSteps(completion: string): Span[] {
  const text = completion.replace(/<\/?think(?:ing)?>/gi, (tag) => " ".repeat(tag.length));
  const byParagraph = /\n[ \t\r]*\n/.test(text.trim());
  const steps: Span[] = [];
  let open = false;
  for (const { 0: line, index } of text.matchAll(/\S(?:.*\S)?/g)) {
    const last = steps.at(-1);
    const joins =
      last &&
      (open || line.startsWith("=") || (byParagraph && text.slice(last.end, index).split("\n").length < 3));
    if (last && joins && index - last.start < MAX_STEP / 2) last.end = index + line.length;
    else steps.push({ start: index, end: index + line.length, text: "" });
    open = line === "$$" ? !open : line.endsWith("\\[") || (open && !/\\\]|\$\$/.test(line));
  }
  return steps.map(({ start, end }) => ({ start, end, text: text.slice(start, end) }));
}

function rulingsOn(step: string, next: string): Ruling[] {
  const equations = budgetSpent() ? [] : attempt(() => equationsIn(step));
  const rulings = ruleOnAll(equations ?? []);
  if (rulings.every(({ holds }) => holds)) return rulings;
  const unsure =
    [OTHER_ARITHMETIC, CARRIES, REJECTS].some((pattern) => pattern.test(step)) ||
    REJECTS.test(next.slice(0, 80));
  return unsure ? rulings.filter(({ holds }) => holds) : rulings;
}

/**
 * The score is 1 if something could be checked and nothing is false, and otherwise 0. A share of true steps
 * would pay for burying a false one under `1 + 1 = 2`.
 */
export function lintSteps(spans: Span[], problem: string): LintReport {
  const findings: LintFinding[] = [];
  const steps: StepScore[] = [];
  const usual = !OTHER_ARITHMETIC.test(problem);
  const seen = new Set<string>();
  let checkable = 0;
  withBudget(() => {
    for (const [index, { start, end, text }] of spans.entries()) {
      const rulings = rulingsOn(text, spans[index + 1]?.text ?? "").filter(({ holds }) => holds || usual);
      if (rulings.length === 0) continue;
      checkable++;
      const wrong = rulings.find((ruling) => !ruling.holds);
      // A step that is said again earns no second credit.
      if (wrong || !seen.has(text)) steps.push({ start, end, score: wrong ? 0 : 1 });
      seen.add(text);
      if (wrong && findings.length === 0)
        findings.push({ rule: "false-equality", severity: "error", message: wrong.message, step: index + 1 });
    }
    if (budgetSpent()) {
      const step = spans.findLastIndex(({ start }) => start === steps.at(-1)?.start) + 2;
      findings.push({
        rule: "unverifiable",
        severity: "warning",
        message: "there is too much to work out from here on",
        step: Math.min(step, spans.length),
      });
    }
  }, BUDGET);
  const ok = steps.every(({ score }) => score === 1);
  return {
    ok,
    score: Number(findings.length === 0 && checkable > 0),
    findings,
    steps,
    checkableDensity: checkable / Math.max(1, spans.length),
  };
}

/** Where each of `steps` lies, once they are joined by line breaks. */
export function spansOf(steps: readonly string[]): Span[] {
  let start = 0;
  return steps.map((text) => {
    start += text.length + 1;
    return { start: start - text.length - 1, end: start - 1, text };
  });
}
