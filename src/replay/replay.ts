// What other weights, scalings and credit would have done to the advantages of stored rewards. Nothing is
// trained, so it shows each step's push under another scheme, and not where that scheme would have led.
import { statSync } from "node:fs";
import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { creditMode, creditSchema, creditsSteps } from "../objective/credit.js";
import type { Diagnosis } from "../objective/diagnostic-summary.js";
import { estimatorOf } from "../objective/diagnostics.js";
import type { Estimator, OnlineSettings } from "../objective/presets.js";
import type { Credit, Metrics, Term } from "../objective/types.js";
import { replay as replaySteps, type Scheme, type StoredStep } from "./compare-schemes.js";
import {
  checkTermNames,
  type LogDescription,
  rewardsOfLog,
  rewardsOfRun,
  type StoredRewards,
} from "./stored-rewards.js";

const scaleNames = ["group", "batch", "none", "per-term"] as const;
type Scale = (typeof scaleNames)[number];

const count = z.int().min(2);
const optionsSchema = z.strictObject({
  /** A run's folder, or a file of another trainer's rewards. */
  source: z.string().min(1),
  /** Weights to try, by reward. Default: 0, a tenth, a half, twice and ten times the weight of each but the outcome. */
  weights: z.record(z.string(), z.array(z.number()).min(1)).default({}),
  /** What advantages are divided by. Default: the original's, the group's deviation, and nothing. */
  scales: z.array(z.enum(scaleNames)).min(1).optional(),
  /** Credit to try, by reward. */
  credit: z.record(z.string(), z.array(creditSchema).min(1)).default({}),
  algorithm: z.custom<LogDescription["algorithm"]>().optional(),
  trainedWith: z.record(z.string(), z.number()).optional(),
  outcome: z.string().optional(),
  threshold: z.number().optional(),
  terms: z.array(z.string()).min(1).optional(),
  groupBy: z.string().optional(),
  groupSize: count.optional(),
});

export type ReplayOptions = z.input<typeof optionsSchema>;

/** One reward changed, and the rest as they were. */
export interface Alternative {
  term: string;
  weight: number;
  credit: Credit;
  scale: Scale;
  isOriginal: boolean;
  /** The diagnostics that a run logs, over all the steps. */
  metrics: Metrics;
  /** The mean distance of an advantage from the original's. */
  shift: number;
  /** The share of completions pushed up where they were pushed down, or the reverse. */
  flipped: number;
  warnings: Diagnosis["warnings"];
}

export interface ReplayResult {
  notes: string[];
  original: Diagnosis;
  alternatives: Alternative[];
}

const mostAlternatives = 500;

function scaleOf(settings: OnlineSettings): Scale {
  const { perTerm, scale } = estimatorOf(settings);
  return perTerm ? "per-term" : scale;
}

function withScale(settings: OnlineSettings, scale: Scale): OnlineSettings {
  if (scale === scaleOf(settings)) return settings;
  const { baseline } = estimatorOf(settings);
  // A divisor from within the group goes with the group's baseline.
  const advantage: Estimator =
    scale === "per-term"
      ? { baseline: "group", scale: "batch", perTerm: true }
      : { baseline: scale === "group" && baseline === "batch" ? "group" : baseline, scale, perTerm: false };
  return { ...settings, advantage };
}

function usualWeights({ weight }: Term): number[] {
  const tried = weight === 0 ? [0, 0.1, 0.5, 1] : [0, 0.1, 0.5, 1, 2, 10].map((factor) => factor * weight);
  return tried.map((value) => (value === weight ? weight : Number(value.toPrecision(6)) || 0));
}

/** Unless some credit goes to single steps, a completion's tokens share one advantage, and one can stand for all. */
function condensed(steps: StoredStep[]): StoredStep[] {
  return steps.map(({ groups, ...step }) => ({
    ...step,
    groups: groups.map((group) => group.map((each) => ({ ...each, length: Math.min(1, each.length) }))),
  }));
}

async function readSource(source: string, log: LogDescription): Promise<StoredRewards> {
  if (!statSync(source, { throwIfNoEntry: false })?.isDirectory()) return rewardsOfLog(source, log);
  const given = Object.entries(log).find(([, value]) => value !== undefined);
  if (given)
    throw new InputError(
      `${given[0]} describes another trainer's log. A run records its own, so leave it out.`,
    );
  return rewardsOfRun(source);
}

export async function replay(options: ReplayOptions): Promise<ReplayResult> {
  const { source, weights, scales, credit, ...log } = parseInput(optionsSchema, options, "replay");
  const { steps, original, seed, notes } = await readSource(source, log);
  const named = Object.keys({ ...weights, ...credit });
  checkTermNames(named, original.terms);
  const isVaried = ({ name, outcome }: Term): boolean =>
    named.length > 0 ? named.includes(name) : !outcome || original.terms.length === 1;
  const usualScales = new Set<Scale>([scaleOf(original.settings), "group", "none"]);
  const choices = original.terms.filter(isVaried).flatMap((term) =>
    (scales ?? [...usualScales]).flatMap((scale) =>
      (credit[term.name] ?? [term.credit]).flatMap((credit) =>
        (weights[term.name] ?? usualWeights(term)).map((weight) => ({
          term,
          scale,
          changed: { ...term, weight, credit },
        })),
      ),
    ),
  );
  if (choices.length > mostAlternatives) {
    throw new InputError(
      `that makes ${choices.length} alternatives, and the most is ${mostAlternatives}. Name fewer rewards or weights with --weight.`,
    );
  }
  for (const { term, changed } of choices.filter(({ changed }) => creditsSteps(changed))) {
    const hasSteps = steps.some(({ groups }) =>
      groups.flat().some((each) => each.steps?.[term.name]?.length),
    );
    if (hasSteps || creditsSteps(term)) continue;
    throw new InputError(
      `${creditMode(changed)} credit needs step scores, and none are stored for ${term.name}`,
    );
  }

  const short = condensed(steps);
  const under = (scheme: Scheme): ReturnType<typeof replaySteps> =>
    replaySteps([...original.terms, ...scheme.terms].some(creditsSteps) ? steps : short, {
      original,
      scheme,
      seed,
    });
  const alternatives = choices.map(({ term, scale, changed }): Alternative => {
    const terms = original.terms.map((each) => (each === term ? changed : each));
    const { metrics, shift, flipped, warnings } = under({
      terms,
      settings: withScale(original.settings, scale),
    });
    const [before, after] = [term, changed].map(({ weight, credit = { mode: "scalar" } }) =>
      JSON.stringify([weight, credit]),
    );
    const isOriginal = before === after && scale === scaleOf(original.settings);
    const { name, weight, credit = { mode: "scalar" } } = changed;
    return { term: name, weight, credit, scale, isOriginal, metrics, shift, flipped, warnings };
  });
  const { metrics, sentences, warnings } = under(original);
  return { notes, original: { metrics, sentences, warnings }, alternatives };
}
