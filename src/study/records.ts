// What a study stores. Every later release must read these, so a change needs a new format and a migration.
// Shares are from 0 to 1. JSON has no infinity, so a bound that the data can't give is null.

import type { StoredEstimate } from "../stats/figures.js";
import type { PairedDifference } from "../stats/paired.js";
import type { Ending, RunWarning } from "../store/run-records.js";
import type { LintKind } from "../verify/lint.js";

/** An estimate with its 95% interval. A null bound is infinite, as with one seed. */
export type Interval = StoredEstimate;

export interface Prediction {
  arm: string;
  /** With this, the band is on `arm` less `against`. */
  against?: string;
  endpoint: string;
  min?: number;
  max?: number;
  because?: string;
}

export interface PlannedContrast {
  arm: string;
  against: string;
  /** Goes to fresh seeds whatever the first seeds show. */
  candidate: boolean;
}

/** All that can change a conclusion. Data, modules and weights stand in it as hashes of their content. */
export interface Design {
  question?: string;
  arms: Record<string, Record<string, unknown>>;
  seeds: number[];
  freshSeeds: number[];
  primary: string;
  endpoints: string[];
  /** What accepts a completion: one for all arms, or by arm. The default is `trace`. */
  checker: LintKind | Record<string, LintKind>;
  contrasts: PlannedContrast[];
  predictions: Prediction[];
}

export interface Registration {
  at: string;
  /** SHA-256 of `design`. */
  hash: string;
  design: Design;
}

/** study.json */
export interface StudyManifest {
  format: number;
  frozen: Registration;
  /** Each later design that the study was run under, oldest first. */
  amendments: Registration[];
  /** Release 0.1.0 began it, and all its cells keep that release's split. */
  firstReleaseSplit?: boolean;
}

export interface Deviation {
  at?: string;
  message: string;
}

/** The first seeds, the fresh seeds of a candidate, and its shuffle control on those fresh seeds. */
export type Stage = "first" | "fresh" | "shuffle";

export interface CellReport {
  /** Its number for `--cell`, from 0. */
  index: number;
  name: string;
  arm: string;
  seed: number;
  stage: Stage;
  /** An ordinary run, relative to the study's folder. It is absent while the cell is waiting. */
  folder: string;
  state: "waiting" | "started" | "finished";
  /** How its last attempt ended. Absent before the first, and while one is running. */
  ending?: Ending;
  /** What its run warned of. */
  warnings?: RunWarning[];
}

/** One arm on one endpoint: the mean over the first seeds, and Student's interval across them. */
export interface Level extends Interval {
  arm: string;
  endpoint: string;
  bySeed: number[];
  /** The same measure before training, for a held-out endpoint. */
  before?: number;
}

/** A row of a forest plot: `arm` less `against`. The interval and `p` treat seeds as random. */
export interface ContrastReport extends Interval {
  arm: string;
  against: string;
  endpoint: string;
  stage: Stage;
  p: number;
  /** `p` adjusted among the contrasts of this stage and endpoint. */
  holm: number;
  /** The smallest true effect that the design finds four times in five. Null if there is none. */
  detectable: number | null;
  bySeed: number[];
  /** Every seed's problems as independent pairs, with exact McNemar. Absent for a logged diagnostic. */
  pooled?: Omit<PairedDifference, keyof Interval> & Interval & { holm: number };
}

export interface PredictionReport extends Prediction {
  /** False if it was added or changed after the freeze. */
  frozen: boolean;
  /** Whether the estimate lies in the band. `unmeasured`: the runs gave no such figure. */
  result: "held" | "failed" | "pending" | "unmeasured";
  observed?: Interval;
  sentence: string;
}

export type Verdict = "confirmed" | "not-replicated" | "matched-by-shuffle" | "null";

/** What became of one contrast on the primary endpoint. */
export interface VerdictReport {
  arm: string;
  against: string;
  verdict: Verdict | "pending";
  /** Set for a candidate: a loss goes through the same checks as a gain. */
  direction?: "gain" | "loss";
  /** For `null`: the smallest effect that the design would have found. */
  floor?: number | null;
  sentence: string;
}

/** report.json, written again whenever a cell ends. */
export interface StudyReport {
  format: number;
  question?: string;
  frozenAt: string;
  hash: string;
  /** Every cell that is called for has finished. */
  finished: boolean;
  primary: string;
  /** The primary comes first. A `share` is shown in percent, and its differences in points. */
  endpoints: { name: string; unit: "share" | "number" }[];
  seeds: number[];
  deviations: Deviation[];
  /** Those that are called for so far. */
  cells: CellReport[];
  levels: Level[];
  contrasts: ContrastReport[];
  predictions: PredictionReport[];
  verdicts: VerdictReport[];
}
