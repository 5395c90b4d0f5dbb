// What the page is given, by the server or inside an exported file. JSON has no infinity: such a bound is null.
import type { Prompt } from "../data/types.js";
import type { EvalReport } from "../evaluate/report/types.js";
import type { Metrics, Term } from "../objective/types.js";
import type { StageResult } from "../pipeline/results.js";
import type {
  BestCheckpoint,
  Comparison,
  EvaluatedRow,
  Evaluation,
  RolloutRecord,
  RunManifest,
  RunSummary,
  RunWarning,
} from "../store/run-records.js";
import type { StudyReport } from "../study/records.js";
import type { LintFinding } from "../verify/lint.js";

export type State = "running" | "stopped" | "failed" | "finished" | "unreadable";

/** The dashboard also compares rewards, where they say more than right or wrong. */
export type Measured = Omit<Comparison, "measure"> & { measure: Comparison["measure"] | "reward" };

/** A line in the list of all that is shown. */
export interface Entry {
  /** Its path below what the given folders have in common. The server takes these, and never a path. */
  id: string;
  kind: ItemView["kind"];
  /** The id of the study or run whose folder holds it. */
  parent?: string;
  /** Changes whenever there is something new to read. */
  stamp: string;
  state: State;
  /** The method and model, the question, or why it can't be read. */
  about: string;
  /** How it ended, in a sentence, if that was not by finishing. */
  ending?: string;
  /** The command that goes on with it. */
  resume?: string;
  /** A name for the list, where its folder's is only a hash. */
  label?: string;
  /** A cell of an earlier design, which its study no longer counts. */
  superseded?: boolean;
  createdAt?: string;
  progress?: { done: number; all: number };
  /** On every set and measure. */
  comparisons?: Comparison[];
  /** The first of them, or for a cell the one on its study's primary endpoint. */
  headline?: Comparison;
  /** The result in a few words, where no one figure gives it. */
  result?: string;
  /** With those of its stages or cells. */
  warnings: number;
  deviations?: number;
}

export interface Catalog {
  entries: Entry[];
  /** Set in an exported file. */
  exportedAt?: string;
}

export type Change = "gained" | "lost" | "wrong" | "right" | "unjudged";

/** One held-out set, from before training to `step`. */
export interface HeldOut {
  set: string;
  step: number;
  comparisons: Measured[];
  changes: Record<Change, number>;
}

export interface RunView {
  kind: "run";
  manifest: RunManifest;
  /** Equal for runs whose outcome rewards are the same, so that their accuracies can be compared. */
  grader: string;
  steps: number[];
  /** Each metric at each of `steps`. */
  columns: Record<string, (number | null)[]>;
  evaluations: (Evaluation & { low?: number; high?: number })[];
  heldOut: HeldOut[];
  /** A problem gained, one lost and one still wrong, from the first set. */
  samples: Problem[];
  best?: BestCheckpoint;
  perplexity?: RunSummary["perplexity"];
  /** On general text. */
  probes: { step: number; perplexity: number }[];
  warnings: RunWarning[];
  /** What the reward terms did to the advantages, over all steps so far. */
  diagnosis: { metrics: Metrics; sentences: string[] };
  /** The rewards, once a step has stored rollouts. */
  terms: Pick<Term, "name" | "weight" | "outcome">[];
  habits?: RunSummary["habits"];
  hasRollouts: boolean;
  kept?: Kept;
}

/** Set in an exported file: the steps whose rollouts it holds, and the evaluations whose answers it holds. */
export interface Kept {
  steps: number[];
  evaluations: { step: number; set: string }[];
}

export interface EvaluationView {
  kind: "evaluation";
  report: EvalReport;
  kept?: Kept;
}

/** An evaluation's answers are asked for as a run's are: the baseline's and the model's stand as two steps. */
export const evaluationSides = { before: 0, after: 1 };

export interface StagesView {
  kind: "stages";
  /** The base, then each finished stage, with its run's id and what it added to the model before it. */
  stages: (StageResult & { run?: string; added?: Comparison[] })[];
}

export interface StudyView {
  kind: "study";
  report?: StudyReport;
  /** By the name of each cell that has started, its run's id. */
  runs: Record<string, string>;
  /** The endpoints on which lower is better. */
  costs: string[];
}

export type ItemView = RunView | EvaluationView | StagesView | StudyView;

/** `quote` is the line or step that is meant. */
export type Finding = LintFinding & { quote: string };

export interface Rollout extends Omit<RolloutRecord, "step" | "group" | "row" | "prompt" | "expected"> {
  /** Present if there is a linter among the rewards. */
  findings?: Finding[];
  /** The advantage is (rewardScale × (reward − penalty) − baseline) / divisor, if those two are given. */
  workings?: { penalty: number; rewardScale: number; baseline?: number; divisor?: number };
}

export interface Answer extends EvaluatedRow {
  findings?: Finding[];
  /** In an evaluation: how many samples were drawn, and how many of them are right. */
  samples?: number;
  solved?: number;
}

export interface Problem {
  index: number;
  change: Change;
  /** Absent in an evaluation without a baseline. */
  before?: Answer;
  after: Answer;
}

/** One prompt's completions at one step. */
export interface Group {
  step: number;
  group: number;
  row: number;
  prompt: Prompt;
  expected?: unknown;
  rollouts: Rollout[];
}

export type VerdictFilter = "right" | "wrong" | "truncated" | "unjudged" | "mixed" | "no-signal";

export interface TextQuery {
  text?: string;
  /** By default, prompts and the rewards' reasons are searched too. */
  within?: "completions";
}

export interface GroupQuery extends TextQuery {
  step?: number;
  row?: number;
  verdict?: VerdictFilter;
  /** Where the last page ended. The search runs from the newest step to the oldest. */
  from?: { step: number; group: number };
}

export interface GroupPage {
  /** `matches` says, for each rollout, whether the filters picked it. */
  groups: (Group & { matches: boolean[] })[];
  /** Absent once every step has been searched. */
  next?: GroupQuery["from"];
}

export interface ProblemQuery extends TextQuery {
  set: string;
  before: number;
  after: number;
  change?: Change;
  offset: number;
}

/** Another run's answers at `otherStep`, against this one's at `step`. */
export interface RivalQuery {
  set: string;
  step: number;
  other: string;
  otherStep: number;
}

export interface ProblemPage {
  problems: Problem[];
  /** Among the problems that match the text. */
  changes: Record<Change, number>;
  /** How many match both filters. */
  total: number;
}

/** The ids of an exported file's blocks of JSON. Each is parsed only when it is needed. */
export function blockName(...parts: (string | number)[]): string {
  return encodeURIComponent(JSON.stringify(parts));
}
