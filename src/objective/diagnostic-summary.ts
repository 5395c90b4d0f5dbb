// A run's per-step diagnostics, summed up in figures, sentences and warnings.

import { sum } from "../base/arrays.js";
import { percent } from "../stats/figures.js";
import { median } from "../stats/summary.js";
import { creditMode, creditsSteps } from "./credit.js";
import { estimatorOf } from "./diagnostics.js";
import type { Estimator, OnlineSettings } from "./presets.js";
import type { Metrics, Term } from "./types.js";

export interface TermWarning {
  term: string;
  kind: "cancels" | "swamped" | "no-steps";
  /** The evidence, then the fix. */
  message: string;
}

export interface Diagnosis {
  /** The keys of `diagnose`, over the whole run. */
  metrics: Metrics;
  sentences: string[];
  warnings: TermWarning[];
}

/** A warning rests on at least this many groups, so that it does not come from a few odd ones. */
const leastGroups = 10;
/** Doubling a weight that is a true dial gives a response of 1. */
const cancelledResponse = 0.1;
const swampedInfluence = 0.05;

/** A line of `metrics.jsonl`, which holds more than diagnostics. */
type StepRecord = Readonly<Record<string, unknown>>;

/** A reward reports the share of a completion's lines that it could check as its metric `checkable_density`. */
export function isDensity(key: string): boolean {
  return /^rewards\/.+\/checkable_density$/.test(key);
}

/** Means weighted by the groups behind each step's figure. Displacement is the median of the steps' medians. */
function accumulate(history: readonly StepRecord[]): Metrics {
  const read = (step: StepRecord, key: string): number => (typeof step[key] === "number" ? step[key] : 0);
  const keys = new Set<string>();
  for (const step of history) for (const key in step) keys.add(key);
  const metrics: Metrics = {};
  for (const key of [...keys].filter((name) => /^(groups|terms)\//.test(name) || isDensity(name))) {
    const share = key.replace(/\/response$/, "/separates").replace(/\/influence$/, "/contested");
    const groupsBehind = (step: StepRecord): number =>
      read(step, "groups/judged") * (share === key ? 1 : read(step, share));
    const steps = history.filter((step) => typeof step[key] === "number");
    const groups = sum(steps.map(groupsBehind));
    if (groups === 0) continue;
    if (key === "groups/judged") metrics[key] = groups;
    else if (key.endsWith("/displacement")) metrics[key] = median(steps.map((step) => read(step, key)));
    else metrics[key] = sum(steps.map((step) => read(step, key) * groupsBehind(step))) / groups;
  }
  return metrics;
}

function figuresOf(metrics: Metrics, term: Term): Metrics {
  const prefix = `terms/${term.name}/`;
  const own = Object.entries(metrics).filter(([key]) => key.startsWith(prefix));
  return Object.fromEntries(own.map(([key, value]) => [key.slice(prefix.length), value]));
}

function describeTerm(
  term: Term,
  { spread = 0, separates = 0, contested = 0, displacement }: Metrics,
): string {
  const name = `${term.name} (weight ${term.weight}${term.shuffle ? ", shuffled" : ""})`;
  if (separates + contested === 0) return `${name} never differed within a group, so it gave no gradient.`;
  const deviation = `${name} had a deviation of ${spread.toFixed(3)} within groups`;
  if (term.outcome) return `${deviation}, and told completions apart in ${percent(separates)} of them.`;
  const moved =
    displacement === undefined
      ? ""
      : ` Where outcomes differed, it moved an advantage by a median of ${displacement.toFixed(3)}.`;
  return `${deviation}. In ${percent(separates)} of groups it differed while the outcomes agreed.${moved}`;
}

function describeSteps(term: Term, metrics: Metrics): string {
  const steps = metrics[`terms/${term.name}/steps`];
  const density = metrics[`rewards/${term.name}/checkable_density`];
  const parts = [
    ...(steps ? [`scored ${steps.toFixed(1)} steps in a completion`] : []),
    ...(density === undefined ? [] : [`could check ${percent(density)} of the lines`]),
  ];
  return parts.length > 0 ? ` It ${parts.join(", and ")}.` : "";
}

function warnOf(
  term: Term,
  { separates = 0, contested = 0, response = 1, influence = 1, steps }: Metrics,
  run: { groups: number; terms: readonly Term[]; estimator: Estimator },
): TermWarning[] {
  const { name, weight } = term;
  if (weight === 0 || run.groups < leastGroups) return [];
  const warnings: TermWarning[] = [];
  const warn = (kind: TermWarning["kind"], message: string): void => {
    warnings.push({ term: name, kind, message });
  };
  const isScaled = run.estimator.scale !== "none" && creditMode(term) === "scalar";
  const dial = `set credit: unscaled on ${name}, or drop the divisor with the algorithm dr-grpo`;
  const doubling = `doubling it changes its effect by ${percent(response)}`;
  const cancels = isScaled && separates * run.groups >= leastGroups && response < cancelledResponse;

  if (creditsSteps(term) && steps === 0) {
    warn(
      "no-steps",
      `${name} has credit: ${creditMode(term)} but scored no step in ${run.groups} groups, so it does nothing. ` +
        "Return `steps` in its verdict and check that completions have steps it can read, or set credit: scalar.",
    );
  }
  if (cancels && !term.outcome) {
    warn(
      "cancels",
      `The weight of ${name} (${weight}) cancels. In the ${percent(separates)} of groups where it differs and ` +
        `the outcomes agree, advantages are divided by its own spread, so it acts at full strength and ` +
        `${doubling}. To make the weight a dial, ${dial}.`,
    );
  }
  if (cancels && term.outcome && run.terms.length === 1 && Math.abs(weight) !== 1) {
    warn(
      "cancels",
      `The weight of ${name} (${weight}) cancels: it is the only reward, and advantages are divided by its ` +
        `spread, so ${doubling}. To change the size of updates, set learningRate.`,
    );
  }
  if (contested * run.groups >= leastGroups && influence < swampedInfluence) {
    warn(
      "swamped",
      `${name} (weight ${weight}) is swamped. Where it differs along with the outcome, it accounts for ` +
        `${percent(influence)} of the advantages. Raise its weight` +
        (isScaled && !run.estimator.perTerm
          ? ", or give the terms equal spread with algorithm.advantage.perTerm: true."
          : "."),
    );
  }
  return warnings;
}

/** `history` holds what `diagnose` gave at each step so far. Other keys in it are ignored. */
export function summariseDiagnostics(
  history: readonly StepRecord[],
  terms: readonly Term[],
  settings: OnlineSettings,
): Diagnosis {
  const metrics = accumulate(history);
  const groups = metrics["groups/judged"] ?? 0;
  if (groups === 0) return { metrics, sentences: ["No group was judged."], warnings: [] };
  const share = (name: string): string => percent(metrics[`groups/${name}`] ?? 0);
  const run = { groups, terms, estimator: estimatorOf(settings) };
  return {
    metrics,
    sentences: [
      `Of ${groups} groups, ${share("all_right")} were all right, ${share("all_wrong")} all wrong and ` +
        `${share("mixed")} mixed. The rewards gave no advantage in ${share("no_advantage")}.`,
      ...terms.map((term) => describeTerm(term, figuresOf(metrics, term)) + describeSteps(term, metrics)),
    ],
    warnings: terms.flatMap((term) => warnOf(term, figuresOf(metrics, term), run)),
  };
}
