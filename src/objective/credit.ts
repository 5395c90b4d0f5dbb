// How a term's score reaches the tokens: inside the completion's reward, or beside it.

import { z } from "zod";
import { at, mean, sum } from "../base/arrays.js";
import { Random, type SeedPart } from "../base/random.js";
import { sumReward } from "./reward.js";
import { centred, isConstant, standardised } from "./standardise.js";
import type { Completion, Credit, JudgedCompletion, StepSpan, Term } from "./types.js";

const modes = ["scalar", "unscaled", "per-token", "process", "turn"] as const;

const fullCredit = z.discriminatedUnion("mode", [
  z.strictObject({ mode: z.enum(["scalar", "unscaled", "process", "turn"]) }),
  z.strictObject({
    mode: z.literal("per-token"),
    gated: z.boolean().default(true),
    centred: z.boolean().default(true),
  }),
]);

/** A mode's name, or `{ mode }` with options. Gives the latter in full. */
export const creditSchema = z
  .union([z.enum(modes), fullCredit], `expected one of ${modes.join(", ")}, or { mode, gated, centred }`)
  .transform((credit): Credit => (typeof credit === "string" ? fullCredit.parse({ mode: credit }) : credit));

export function creditMode(term: Term): Credit["mode"] {
  return term.credit?.mode ?? "scalar";
}

export function creditsSteps(term: Term): boolean {
  return ["per-token", "process", "turn"].includes(creditMode(term));
}

export function scoreOf(completion: Completion, term: Term): number {
  return completion.scores[term.name] ?? 0;
}

/** The completion's reward under these terms, whatever weights it was first scored with. */
export function rewardOf(completion: Completion, terms: readonly Term[]): number {
  return sumReward(terms, (term) => completion.scores[term.name]);
}

export function stepsOf(completion: Completion, term: Term): readonly StepSpan[] {
  return completion.steps?.[term.name] ?? [];
}

/** Permutes one term's scores among a group, and its step scores among all of the group's steps. */
function shuffleTerm(group: readonly JudgedCompletion[], term: Term, random: Random): JudgedCompletion[] {
  const scores = random.shuffled(group.map((completion) => completion.scores[term.name] ?? null));
  const pool = random.shuffled(group.flatMap((each) => stepsOf(each, term).map((span) => span.score)));
  let taken = 0;
  return group.map((completion, index) => {
    const score = at(scores, index);
    const steps = stepsOf(completion, term).map((span) => ({ ...span, score: at(pool, taken++) }));
    return {
      ...completion,

      scores: { ...completion.scores, [term.name]: score },
      steps: { ...completion.steps, [term.name]: steps },
    };
  });
}

/** Applies the shuffle control to the terms that ask for it. The permutation depends on `key` alone. */
export function shuffleTerms(
  group: readonly JudgedCompletion[],
  terms: readonly Term[],
  key: readonly SeedPart[],
): JudgedCompletion[] {
  let shuffled = [...group];
  for (const term of terms) {
    if (term.shuffle) shuffled = shuffleTerm(shuffled, term, new Random(...key, "shuffle", term.name));
  }
  return terms.some((term) => term.shuffle)
    ? shuffled.map((completion) => ({ ...completion, reward: rewardOf(completion, terms) }))
    : shuffled;
}

/** An amount that is added to the advantages of some of a completion's tokens. */
interface TokenCredit {
  row: number;
  start: number;
  end: number;
  amount: number;
}

function stepCredits(group: readonly Completion[], term: Term): TokenCredit[] {
  return group.flatMap((completion, row) =>
    stepsOf(completion, term)
      .map(({ start, end, score }) => ({ row, start, end: Math.min(end, completion.length), amount: score }))
      .filter(({ start, end }) => start < end),
  );
}

function perTokenCredits(
  group: readonly Completion[],
  term: Term,
  gated: boolean,
  centre: boolean,
): TokenCredit[] {
  const credits = stepCredits(group, term).filter(({ row }) => !gated || at(group, row).correct !== false);
  if (!centre) return credits;
  if (isConstant(credits.map(({ amount }) => amount))) return [];
  const tokens = sum(credits.map(({ start, end }) => end - start));
  const meanScore = sum(credits.map(({ start, end, amount }) => (end - start) * amount)) / tokens;
  return credits.map((credit) => ({ ...credit, amount: credit.amount - meanScore }));
}

/**
 * Each turn gets its return-to-go, less one baseline: the group's mean return. A baseline for each turn's number
 * would be biased, since the policy chooses which episodes last that long.
 */
function turnCredits(group: readonly Completion[], term: Term): TokenCredit[] {
  const scores = group.map((completion) => stepsOf(completion, term).map(({ score }) => score));
  if (new Set(scores.map(String)).size < 2) return [];
  const baseline = mean(scores.map(sum));
  return group.flatMap((completion, row) =>
    stepsOf(completion, term).map(({ start, end }, turn) => ({
      row,
      start,
      end: Math.min(end, completion.length),
      amount: sum(at(scores, row).slice(turn)) - baseline,
    })),
  );
}

function creditsOf(group: readonly Completion[], term: Term): TokenCredit[] {
  const { credit } = term;
  switch (credit?.mode) {
    case "unscaled":
      return centred(group.map((completion) => scoreOf(completion, term))).map((amount, row) => ({
        row,
        start: 0,
        end: at(group, row).length,
        amount,
      }));
    case "per-token":
      return perTokenCredits(group, term, credit.gated, credit.centred);
    case "process": {
      // DeepSeekMath: a step's standardised score reaches every token up to that step's end.
      const credits = stepCredits(group, term);
      const amounts = standardised(credits.map(({ amount }) => amount));
      return credits.map((credit, index) => ({ ...credit, start: 0, amount: at(amounts, index) }));
    }
    case "turn":
      return turnCredits(group, term);
    default:
      return [];
  }
}

/** Whether the term, at any weight but 0, would tell some of this group's tokens from others. */
export function separates(group: readonly Completion[], term: Term): boolean {
  if (creditsSteps(term)) return creditsOf(group, term).some(({ amount }) => amount !== 0);
  return !isConstant(group.map((completion) => scoreOf(completion, term)));
}

/** Adds, in place, the credit of each term that stays out of the completion's reward. */
export function addCredit(
  advantages: readonly Float64Array[],
  group: readonly Completion[],
  terms: readonly Term[],
): void {
  for (const term of terms) {
    for (const { row, start, end, amount } of creditsOf(group, term)) {
      const tokens = at(advantages, row);
      for (let token = start; token < end; token++) tokens[token] = at(tokens, token) + term.weight * amount;
    }
  }
}
