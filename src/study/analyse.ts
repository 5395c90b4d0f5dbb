// From the cells that have finished to levels, contrasts, predictions and verdicts, and to the cells that these
// call for next. It reads no files, so a simulation can stand in for the runs.
import { isDeepStrictEqual } from "node:util";
import { adjusted, contrastOf, levelOf } from "./compare.js";
import { isCost, type Reading } from "./endpoints.js";
import type { StudyContrast } from "./plan.js";
import type {
  ContrastReport,
  Design,
  Prediction,
  PredictionReport,
  Stage,
  StudyReport,
  VerdictReport,
} from "./records.js";
import { type Evidence, predictionSentence, verdictSentence } from "./sentences.js";

export interface Observations {
  /** Its primary endpoint and its first predictions are the frozen ones. */
  design: Design;
  frozenPredictions: readonly Prediction[];
  studyContrasts: readonly StudyContrast[];
  /** Undefined until that cell has finished. */
  read(arm: string, seed: number, endpoint: string): Reading | undefined;
}

export interface Analysis extends Pick<StudyReport, "levels" | "contrasts" | "predictions" | "verdicts"> {
  /** The arms that must be run on the fresh seeds. */
  followed: Set<string>;
}

const level = 0.05;

class Analyser {
  readonly #seen: Observations;

  constructor(seen: Observations) {
    this.#seen = seen;
  }

  /** Undefined until every seed of the stage has finished: looking sooner would let a study stop on luck. */
  readings(arm: string, stage: Stage, endpoint: string): Reading[] | undefined {
    const { design, read } = this.#seen;
    const all = (stage === "first" ? design.seeds : design.freshSeeds).map((seed) =>
      read(arm, seed, endpoint),
    );
    return all.every((reading) => reading !== undefined) ? all : undefined;
  }

  contrast(arm: string, against: string, stage: Stage, endpoint: string): ContrastReport | undefined {
    const [control, treatment] = [against, arm].map((name) => this.readings(name, stage, endpoint));
    return control && treatment && contrastOf({ arm, against, endpoint, stage }, control, treatment);
  }

  /** The contrasts of one stage, on every endpoint. Each endpoint is one family for Holm's adjustment. */
  stage(stage: Stage, pairs: readonly { arm: string; against: string }[]): ContrastReport[] {
    return this.#seen.design.endpoints.flatMap((endpoint) =>
      adjusted(
        pairs.flatMap(({ arm, against }) => this.contrast(arm, against, stage, endpoint) ?? []),
        pairs.length,
      ),
    );
  }

  prediction(prediction: Prediction): PredictionReport {
    const { design, frozenPredictions } = this.#seen;
    const { arm, against, endpoint, min = -Infinity, max = Infinity } = prediction;
    const readings = this.readings(arm, "first", endpoint);
    const found =
      against === undefined
        ? readings && levelOf(arm, endpoint, readings)
        : this.contrast(arm, against, "first", endpoint);
    const isAwaited = [arm, against ?? arm].some(
      (name) => Object.hasOwn(design.arms, name) && !this.readings(name, "first", endpoint),
    );
    // An estimate on the band's edge is inside it, whatever its last bits.
    const isInside = found && found.value >= min - 1e-12 && found.value <= max + 1e-12;
    const report = {
      ...prediction,
      frozen: frozenPredictions.some((each) => isDeepStrictEqual(each, prediction)),
      result: found ? (isInside ? "held" : "failed") : isAwaited ? "pending" : "unmeasured",
      ...(found && { observed: { value: found.value, low: found.low, high: found.high } }),
    } as const;
    return { ...report, sentence: predictionSentence(report) };
  }
}

/** The sign of the effect that fresh seeds must confirm, or 0. A candidate named in advance is expected to be a gain. */
function signOf({ candidate }: StudyContrast, { first }: Evidence): number {
  if (!first) return 0;
  if (first.p < level) return Math.sign(first.value);
  return candidate ? (isCost(first.endpoint) ? -1 : 1) : 0;
}

function holds(contrast: ContrastReport | undefined, sign: number): boolean {
  return contrast !== undefined && contrast.holm < level && Math.sign(contrast.value) === sign;
}

function decide(planned: StudyContrast, evidence: Evidence, isSettled: boolean): VerdictReport["verdict"] {
  const { first, fresh, shuffle } = evidence;
  const sign = signOf(planned, evidence);
  if (!first) return "pending";
  if (sign === 0) return "null";
  if (!fresh || !isSettled) return "pending";
  if (!holds(fresh, sign)) return first.p < level || fresh.holm < level ? "not-replicated" : "null";
  if (planned.shuffle === undefined) return "confirmed";
  if (!shuffle) return "pending";
  // Only candidates that passed Holm's test come this far, so this one adds no false claims and needs none.
  return shuffle.p < level && Math.sign(shuffle.value) === sign ? "confirmed" : "matched-by-shuffle";
}

function verdictOf(planned: StudyContrast, evidence: Evidence, isSettled: boolean): VerdictReport {
  const { first, fresh } = evidence;
  const verdict = decide(planned, evidence, isSettled);
  const sign = signOf(planned, evidence) * (first && isCost(first.endpoint) ? -1 : 1);
  const report = {
    arm: planned.arm,
    against: planned.against,
    verdict,
    ...(sign !== 0 && ({ direction: sign > 0 ? "gain" : "loss" } as const)),
    ...(verdict === "null" && { floor: (fresh ?? first)?.detectable ?? null }),
  };
  return { ...report, sentence: verdictSentence(report, evidence) };
}

/**
 * The first seeds only screen: an interval that excludes zero makes a candidate. Claims rest on the fresh seeds,
 * under Holm's adjustment over all the candidates, so a whole study of identical arms makes one at most 5% of the time.
 */
export function analyse(seen: Observations): Analysis {
  const { design, studyContrasts } = seen;
  const analyser = new Analyser(seen);
  const contrasts = analyser.stage("first", studyContrasts);
  const evidenceOf = ({ arm, against, shuffle }: StudyContrast): Evidence => {
    const find = (stage: Stage, other: string | undefined): ContrastReport | undefined =>
      contrasts.find(
        (each) =>
          each.stage === stage &&
          each.endpoint === design.primary &&
          each.arm === arm &&
          each.against === other,
      );
    return {
      first: find("first", against),
      fresh: find("fresh", against),
      shuffle: find("shuffle", shuffle),
    };
  };
  const haveRun = (pairs: readonly StudyContrast[], stage: Stage): boolean =>
    pairs.every(({ arm, against }) =>
      [arm, against].every((name) => analyser.readings(name, stage, design.primary)),
    );

  const candidates = studyContrasts.filter((planned) => signOf(planned, evidenceOf(planned)) !== 0);
  contrasts.push(...analyser.stage("fresh", candidates));
  // Holm's adjustment depends on the whole family, so no candidate is judged before all are in.
  const isSettled = haveRun(studyContrasts, "first") && haveRun(candidates, "fresh");
  const controls = candidates.flatMap((planned) => {
    const { arm, shuffle } = planned;
    const evidence = evidenceOf(planned);
    return isSettled && shuffle && holds(evidence.fresh, signOf(planned, evidence))
      ? { arm, against: shuffle }
      : [];
  });
  const distinct = [...new Map(controls.map((pair) => [pair.against, pair])).values()];
  contrasts.push(...analyser.stage("shuffle", distinct));

  return {
    levels: Object.keys(design.arms).flatMap((arm) =>
      design.endpoints.flatMap((endpoint) => {
        const readings = analyser.readings(arm, "first", endpoint);
        return (readings && levelOf(arm, endpoint, readings)) ?? [];
      }),
    ),
    contrasts,
    predictions: design.predictions.map((prediction) => analyser.prediction(prediction)),
    verdicts: studyContrasts.map((planned) => verdictOf(planned, evidenceOf(planned), isSettled)),
    followed: new Set([...candidates, ...controls].flatMap(({ arm, against }) => [arm, against])),
  };
}
