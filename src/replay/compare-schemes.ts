// What other weights, credit and scaling would have done to the advantages of rewards that are already stored.
import { at, mean, sum } from "../base/arrays.js";
import { type Diagnosis, summariseDiagnostics } from "../objective/diagnostic-summary.js";
import { advantagesUnder, diagnose, distances, estimatorOf } from "../objective/diagnostics.js";
import { judgedGroups } from "../objective/estimators.js";
import type { OnlineSettings } from "../objective/presets.js";
import type { Completion, Metrics, Term } from "../objective/types.js";

/** One way of turning term scores into advantages. */
export interface Scheme {
  terms: readonly Term[];
  settings: OnlineSettings;
}

/** Where token counts were not stored, a `length` of 1 serves every credit but the step-wise ones. */
export interface StoredStep {
  step: number;
  groups: readonly (readonly Completion[])[];
  /** Figures that the step logged and that no scheme changes. */
  logged?: Metrics;
}

export interface Replay extends Diagnosis {
  /** The mean over completions of how far the advantage lies from the original scheme's. */
  shift: number;
  /** The share of completions that are pushed up where they were pushed down, or the reverse. */
  flipped: number;
}

/** A completion at its group's mean is not pushed, whatever the last bits of its advantage. */
function directionOf(advantages: Float64Array): number {
  const push = mean(advantages);
  return Math.abs(push) > 1e-9 ? Math.sign(push) : 0;
}

/** Diagnoses the steps under `scheme`, and compares its advantages with those under `original`. */
export function replay(
  steps: Iterable<StoredStep>,
  { original, scheme, seed }: { original: Scheme; scheme: Scheme; seed: number },
): Replay {
  const history: Metrics[] = [];
  const totals = { completions: 0, shift: 0, flipped: 0 };
  for (const { step, groups, logged } of steps) {
    history.push({ ...logged, ...diagnose(groups, scheme.terms, scheme.settings, { seed, step }) });
    const under = ({ terms, settings }: Scheme): Float64Array[][] =>
      advantagesUnder(judgedGroups(groups, terms, [seed, step]), terms, estimatorOf(settings));
    const [before, after] = [under(original), under(scheme)];
    const pushes = before.flat().map(directionOf);
    totals.completions += pushes.length;
    totals.shift += sum(distances(after, before).flat());
    totals.flipped += after.flat().filter((tokens, row) => directionOf(tokens) * at(pushes, row) < 0).length;
  }
  const completions = Math.max(1, totals.completions);
  return {
    ...summariseDiagnostics(history, scheme.terms, scheme.settings),
    shift: totals.shift / completions,
    flipped: totals.flipped / completions,
  };
}
