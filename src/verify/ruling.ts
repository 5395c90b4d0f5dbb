// Turns whatever a reward returned, or how it failed, into a verdict that is safe to sum and to store.
import { inspect } from "node:util";
import { isRecord } from "../base/objects.js";
import type { StepScore, Verdict } from "./types.js";

/** `throws` includes results that are no score, such as NaN. */
export type FaultKind = "nulls" | "throws" | "timeouts";

export interface Ruling {
  verdict: Verdict;
  fault?: FaultKind;
}

/** How one call of a reward ended. */
export type Attempt = { value: unknown } | { fault: "throws" | "timeouts"; message: string };

export function shown(value: unknown): string {
  return inspect(value, { depth: 1, breakLength: Infinity, maxArrayLength: 4, maxStringLength: 60 });
}

export function threw(error: unknown): Attempt {
  // Errors from another realm are no instances of this one's Error.
  const message = isRecord(error) && typeof error.message === "string" ? error.message : shown(error);
  return { fault: "throws", message: `the reward threw: ${message.slice(0, 500)}` };
}

export function timedOut(seconds: number): Attempt {
  return { fault: "timeouts", message: `the reward timed out after ${seconds} s` };
}

function failed(fault: FaultKind, reason: string): Ruling {
  return { verdict: { score: 0, reason }, fault };
}

function isStep(step: unknown): step is StepScore {
  return isRecord(step) && [step.start, step.end, step.score].every(Number.isFinite);
}

function textOf(value: unknown): string {
  return typeof value === "object" ? shown(value) : String(value);
}

function rulingOf(result: unknown): Ruling {
  const given = isRecord(result) ? result : { score: result };
  const score = typeof given.score === "boolean" ? Number(given.score) : given.score;
  // A bare null is what a failed match gives, which depends on the completion. Only a verdict may abstain.
  const abstains = score === null && isRecord(result);
  if (!abstains && !Number.isFinite(score)) {
    return failed(
      "throws",
      `the reward returned ${shown(result)}, not a finite number, a boolean or { score }`,
    );
  }
  const verdict: Verdict = { score: score as number | null };
  if (given.reason != null) verdict.reason = textOf(given.reason);
  if (given.answer != null) verdict.answer = textOf(given.answer);
  if (given.steps != null) {
    if (!Array.isArray(given.steps) || !given.steps.every(isStep)) {
      return failed(
        "throws",
        "the reward returned steps that are not a list of finite { start, end, score }",
      );
    }
    verdict.steps = given.steps.map(({ start, end, score }) => ({ start, end, score }));
  }
  if (isRecord(given.metrics)) {
    const numbers = Object.entries(given.metrics)
      .map(([name, value]) => [name, typeof value === "boolean" ? Number(value) : value])
      .filter(([, value]) => Number.isFinite(value));
    verdict.metrics = Object.fromEntries(numbers);
  }
  return abstains ? { verdict, fault: "nulls" } : { verdict };
}

/** Exactly `count` rulings from one call, which for a group form should have returned that many results. */
export function rulingsOf(attempt: Attempt, count: number, group: boolean): Ruling[] {
  const allFailed = (fault: FaultKind, reason: string): Ruling[] =>
    Array.from({ length: count }, () => failed(fault, reason));
  if ("fault" in attempt) return allFailed(attempt.fault, attempt.message);
  const { value } = attempt;
  if (!group) return [rulingOf(value)];
  const list = Array.isArray(value) || ArrayBuffer.isView(value) ? Array.from(value as unknown[]) : undefined;
  if (list?.length === count) return list.map(rulingOf);
  const got = list ? `${list.length} results` : shown(value);
  return allFailed("throws", `the group reward returned ${got} for ${count} completions`);
}
