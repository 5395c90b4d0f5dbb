// Turns a response (a function body, a whole function, or chat with fenced code) into programs to try.
import { chooseCode } from "./blocks.js";
import { CODE_START, dedent, definedNames, definitions } from "./source.js";
import { hasSolutionClass } from "./starter.js";
import type { Language, Problem } from "./types.js";

const STEP = "    ";

/** The starter code before the entry point. */
export function helpersOf({ starter, entry, method, language }: Problem): string {
  const begun = method ? "Solution" : entry;
  const start = definitions(starter, language).findLast(({ name }) => name === begun)?.index ?? 0;
  return starter.slice(0, start).replace(/(?:^@.*\n)+$(?!\n|.)/m, "");
}

/** The code without its last top-level statement, which may be prose or cut off by the token cap. */
function withoutTail(code: string): string {
  const starts = [...code.matchAll(/^[^\s)\]}]/gm)];
  return code.slice(0, starts.at(-1)?.index);
}

function trimmings(code: string): string[] {
  const fromCode = code.slice(CODE_START.exec(code)?.index ?? 0);
  return [code, fromCode, withoutTail(fromCode), withoutTail(withoutTail(fromCode))].filter((form) =>
    form.trim(),
  );
}

/** `margin` is the indentation that a Python body should have. */
function bodies(code: string, language: Language, margin: string): string[] {
  if (language !== "python") {
    const closed = /^\}/m.exec(code);
    return [code, `${code}\n}`, ...(closed ? [code.slice(0, closed.index + 1)] : [])];
  }
  if (/^\n*(?: {2}|\t)/.test(code)) {
    const untilProse = code.split(/^(?=[^\s#])/m, 1).join("");
    return [code, untilProse, dedent(untilProse).replace(/^/gm, margin)];
  }
  // Trimming a body takes the indentation from its first line alone; a chat reply may drop it from all.
  const trimmed = margin + code.trimStart();
  const indented = code.trimStart().replace(/^/gm, margin);
  return /^\S/m.test(trimmed) ? [indented, trimmed] : [trimmed, indented];
}

/** Puts methods that came without their class into one. Imports stay outside it. */
function inSolutionClass(code: string): string {
  const imports = /^(?:import|from) .*\n/gm;
  const methods = dedent(code.replace(imports, "")).replace(/^/gm, STEP);
  return `${code.match(imports)?.join("") ?? ""}class Solution:\n${methods}`;
}

/** Readings of the response, likeliest first. Empty if it holds no code. */
export function programsOf(response: string, problem: Problem): string[] {
  const { language, entry, method, starter } = problem;
  const code = chooseCode(response, problem);
  if (!code.trim()) return [];
  const whole = dedent(code);
  const helpers = helpersOf(problem);
  if (method && !hasSolutionClass(whole) && new RegExp(`\\bdef ${method} ?\\(\\s*self\\b`).test(whole))
    return [...new Set(trimmings(whole).map((form) => `${helpers}\n${inSolutionClass(form)}`))];
  if (!starter) return [...new Set(trimmings(whole))];
  const wanted = method ? ["Solution", method] : [entry];
  // A body may have a local variable or function of the entry point's own name.
  const isBody = whole !== code && /^return\b/m.test(whole);
  if (isBody || !definedNames(whole, language).some((name) => wanted.includes(name))) {
    const margin = method ? STEP + STEP : STEP;
    return [...new Set(bodies(code, language, margin).map((body) => `${starter.trimEnd()}\n${body}`))];
  }
  // Where the completion repeats the helpers, or starts with a `__future__` import, it must stand alone.
  return [...new Set(trimmings(whole).flatMap((form) => [`${helpers}\n${form}`, form]))];
}
