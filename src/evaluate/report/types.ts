// What an evaluation stores. Every later release must read these, so a change needs a new format.
// Shares run from 0 to 1. In JSON, a bound that the data are too few to give is null.

import type { Prompt } from "../../data/types.js";
import type { Calibration } from "../../stats/calibration.js";
import type { HabitReport } from "../../stats/habits.js";
import type { Estimate } from "../../stats/intervals.js";
import type { Novelty } from "../../stats/novelty.js";
import type { PairedDifference } from "../../stats/paired.js";
import type { ProblemComparison, ProblemTag } from "../../stats/problems.js";
import type { Judged } from "../judge.js";

/** Over a set of completions. */
export interface CompletionTraits {
  meanLength: number;
  /** The share that reached the token cap. */
  truncated: number;
  /** The share from which an answer could be read. */
  readable: number;
  /** The share that goes back over its own work. */
  selfChecking: Estimate;
}

export interface GreedyMeasures extends CompletionTraits {
  accuracy: Estimate;
  /** The share of problems that got the commonest answer. A high one is a sign of guessing. */
  commonestAnswer?: { answer: string; share: number };
}

/** `pass` is pass@k. `verifier` takes the highest reward. `orm-vote` and `prm-vote` weigh votes by a score. */
export type SelectionMethod = "pass" | "vote" | "verifier" | "orm" | "prm" | "orm-vote" | "prm-vote";

export interface Selection {
  method: SelectionMethod;
  /** `cost` is the length that k samples of one problem add up to. */
  points: { k: number; accuracy: Estimate; cost: number }[];
  /** At the largest k, for a method that uses a learned score. */
  againstVote?: PairedDifference;
}

export interface SampledMeasures extends CompletionTraits {
  problems: number;
  /** For each problem. */
  samples: number;
  selection: Selection[];
  /**
   * Of the majority answer's share of the votes. `temperature` divides its log-odds; above 1 is overconfidence.
   * This, the votes and `diversity.answers` need an outcome reward that says what answer it read.
   */
  calibration?: Calibration & { temperature: number };
  /** Means over problems: the count of different answers, and the shares of texts and word pairs that differ. */
  diversity: { answers?: number; completions: number; bigrams: number };
}

export interface BudgetPoint {
  budget: number;
  /** With an answer forced from every completion that was still going. */
  accuracy: Estimate;
  /** Counting those completions as wrong. */
  unforced: number;
  /** The share that had to be forced. */
  forced: number;
  cost: number;
}

/** One model on one set of problems. */
export interface Measures {
  /** Those that could be judged. */
  problems: number;
  /** Of every length and cost: characters where the source counts no tokens. */
  unit: "tokens" | "characters";
  greedy: GreedyMeasures;
  sampled?: SampledMeasures;
  budgets?: BudgetPoint[];
  /** From the easiest problems to the hardest, by how often this model solves them. */
  lengthByDifficulty: { difficulty: string; problems: number; length: Estimate }[];
}

/** Two parts that add up to a change in accuracy. */
export interface FormatSplit {
  /** From problems on which one of the two models gave no readable answer. */
  format: Estimate;
  /** From problems that both answered. */
  substance: Estimate;
}

export interface SampledComparison {
  samples: number;
  /** Whether the gain in pass@1 comes from problems that the baseline solves at least once in 100 tries. */
  novelty: Novelty;
  /**
   * The part of that gain from problems out of its reach. The baseline had up to `tries` samples of each, and solved
   * none of `unsolved` problems that the model did. Absent in format 1.
   */
  outOfReach?: Estimate & { tries: number; unsolved: number };
  /** Problems that at least one sample solved: only the model's, both models', only the baseline's, neither's. */
  coverage: { gained: number; kept: number; lost: number; never: number };
  /** The change in pass@1, from problems that the baseline missed in these samples and from the rest. `novelty` says what is new. */
  gain: { fromNew: number; fromSharpening: number };
  passAtK: (PairedDifference & { k: number })[];
  /** The first k at which the model that led at k = 1 is behind. */
  crossing: number | null;
  /** The model's best of k against the baseline's best of as many as cost the same, by a perfect verifier. */
  equalCost: (PairedDifference & { k: number; baselineK: number; cost: number })[];
  /** The fewest baseline samples whose best matches the model's greedy answer. Null if all of them fall short. */
  toMatchGreedy: { k: number; accuracy: number; cost: number } | null;
  /** The model's greedy answers to the sampled problems. */
  greedy: { accuracy: number; cost: number };
  /** Of the vote share. */
  brier?: PairedDifference;
}

/** `before` is the baseline and `after` the model, on the problems that both were judged on. */
export interface BaselineComparison extends FormatSplit {
  accuracy: ProblemComparison;
  /** The same when both may go on to a larger cap. Absent if no completion was cut off. */
  longer?: FormatSplit & { maxTokens: number; accuracy: PairedDifference };
  sampled?: SampledComparison;
}

export interface Section {
  model: Measures;
  baseline?: Measures;
  comparison?: BaselineComparison;
}

export interface TextSummary {
  perplexity: number;
  /** Of the likeliest next token. */
  ece: number;
  brier: number;
  /** The sampling temperature under which the text is likeliest. Above 1 is overconfidence. */
  temperature: number;
}

/** report.json. Its own `model`, `baseline` and `comparison` are those of `data`. */
export interface EvalReport extends Section {
  format: number;
  createdAt: string;
  /** The evaluation's folder. */
  out: string;
  /** Greedy, over the rows of `data` that could be judged. */
  accuracy: number;
  rows: number;
  unjudged: number;
  source: "model" | "endpoint" | "file";
  names: { model: string; baseline?: string; data: string };
  settings: { maxTokens: number; temperature: number; seed: number; rewards: string[] };
  /** The rows of `data`, divided by a column. */
  by: (Section & { column: string; value: string })[];
  /** The further sets of `evalData`, greedy only. */
  sets: (Section & { name: string })[];
  /** `loss` is in nats per token, and absent if the two models' tokenizers differ. */
  generalText?: { model: TextSummary; baseline?: TextSummary; loss?: PairedDifference };
  /** What the model's greedy answers to `data` do much more or less often than the baseline's. */
  habits?: HabitReport;
  /** The comparison with the baseline, in sentences. */
  findings: { question: string; answer: string }[];
  /** What this call generated. The rest came from the store. */
  generated: { completions: number; tokens: number };
  warnings: string[];
}

export interface ProblemResult {
  greedy: Judged;
  /** How many samples there are, and how many of them are right. */
  samples: number;
  solved: number;
}

/** A line of problems.jsonl: one row of `data`, in order, and then those of each further set. */
export interface ProblemRecord extends Partial<ProblemTag> {
  /** Absent for `data`. */
  set?: string;
  /** From 0. */
  row: number;
  prompt: Prompt;
  expected?: unknown;
  model: ProblemResult;
  baseline?: ProblemResult;
}
