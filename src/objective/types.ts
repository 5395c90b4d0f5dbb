// This layer turns rewards and log-probs into a loss and its derivative per token, in float64.
// It never sees a tensor: the trainer backpropagates the coefficients that it returns.

export type Metrics = Record<string, number>;

/** What the model gives for each token of a sequence. A gradient has the same shape. */
export interface Outputs {
  logp: Float64Array;
  entropy?: Float64Array;
  value?: Float64Array;
}

/** How a term's score reaches the tokens. */
export type Credit =
  | { mode: "scalar" | "unscaled" | "process" | "turn" }
  | { mode: "per-token"; gated: boolean; centred: boolean };

/** One of the run's rewards. Names are unique; each data set of a mix may have its own outcome. */
export interface Term {
  name: string;
  weight: number;
  outcome: boolean;
  /** By default the score is added to the completion's reward. */
  credit?: Credit | undefined;
  /** The control: permute this term's values within each group. */
  shuffle?: boolean | undefined;
}

/** The score of the reasoning step that takes up tokens `start` to `end`, the latter excluded. */
export interface StepSpan {
  start: number;
  end: number;
  score: number;
}

export interface Completion {
  /** Sampled tokens, of all the calls of an episode. Every array below has this length. */
  length: number;
  /** The tokens of an episode's longest reply, which is what `maxTokens` caps. Default: `length`. */
  longestReply?: number | undefined;
  truncated: boolean;
  /** The weighted sum of `scores`. Null is unjudged: out of the baseline and the denominators. */
  reward: number | null;
  /** Null where the outcome does not apply to this row. */
  correct: boolean | null;
  /** By term name. A term that does not apply to this row is absent or null. */
  scores: Readonly<Record<string, number | null>>;
  /** By term name. */
  steps?: Readonly<Record<string, readonly StepSpan[]>> | undefined;
  /** The sampler's log-probs, only where the sampler differs from the policy (8-bit or remote). */
  sampled?: Float64Array | undefined;
  /** Log-probs before this batch's updates. Absent when the update is on-policy, so that the ratio is 1. */
  old?: Float64Array | undefined;
  reference?: Float64Array | undefined;
  /** The critic's estimate, before this batch's updates, of the state from which each token was drawn. */
  value?: Float64Array | undefined;
}

export type JudgedCompletion = Completion & { reward: number };

export interface Advantages {
  /** One for each token. */
  advantages: Float64Array;
  /** Their mean, for logs. */
  advantage: number;
  valueTargets?: Float64Array | undefined;
  /** In the denominators: judged, and not masked. */
  counted: boolean;
  /** False where every coefficient is sure to be zero, so that the row needs no training pass. */
  active: boolean;
}

export type CompletionWithAdvantages = Completion & Advantages;

/** The denominators of one update. Add them up across ranks. */
export interface Totals {
  completions: number;
  tokens: number;
  activeTokens: number;
}

export interface LossShare {
  loss: number;
  gradient: Outputs;
  /** Like `loss`, already divided by the totals: the sum over an update's completions is the figure to log. */
  metrics: Metrics;
}

export interface Needs {
  reference: boolean;
  old: boolean;
  entropy: boolean;
  value: boolean;
  /** Those that `advantages` reads, of every judged row. The rest can be added later, to active rows only. */
  forAdvantages: { reference: boolean; old: boolean; value: boolean };
}

export interface OnlineObjective {
  needs: Needs;
  /** False for a group that dynamic sampling drops. */
  keeps(group: readonly Completion[]): boolean;
  /** Takes the whole batch, of all ranks. Returns copies of its completions with their advantages added. */
  advantages<C extends Completion>(
    groups: readonly (readonly C[])[],
    step: number,
  ): { groups: (C & Advantages)[][]; metrics: Metrics };
  /** Takes all of one update's completions, inactive ones too. */
  totals(completions: readonly CompletionWithAdvantages[]): Totals;
  loss(completion: CompletionWithAdvantages, outputs: Outputs, totals: Totals): LossShare;
}

/** One completion, as a user's loss sees it. Each array has one number for each token. */
export interface LossInput {
  /** Log-probs now: the variable to differentiate by. */
  logp: Float64Array;
  /** The same numbers as a constant. Read these wherever a formula says stop-gradient. */
  detached: Float64Array;
  /** Log-probs before this batch's updates. */
  old: Float64Array;
  advantages: Float64Array;
  /** Costs a pass through the reference model, which is made only for a loss that reads it. */
  reference: Float64Array;
  /** A second variable, computed only for a loss that reads it. */
  entropy: Float64Array;
}

export interface LossResult {
  loss: ArrayLike<number>;
  /** The derivative of the sum of `loss` by each token's `logp`. */
  gradient: ArrayLike<number>;
  /** The same by each token's `entropy`, if the loss depends on it. */
  entropyGradient?: ArrayLike<number>;
  /** Logged as means over completions. */
  metrics?: Metrics;
}

export type LossFunction = (input: LossInput) => LossResult;

/** One prompt's judged completions, as a user's advantage sees them. */
export interface AdvantageInput {
  /** After the algorithm's penalties, scaling and KL. */
  rewards: number[];
  completions: readonly Completion[];
  /** `rewards` of every group in the batch. */
  batchRewards: number[][];
  step: number;
}

/** For each completion, one number or one for each token. */
export type OwnAdvantages = readonly (number | ArrayLike<number>)[];

/** Metrics are logged as means over groups. */
export type AdvantageFunction = (
  input: AdvantageInput,
) => OwnAdvantages | { advantages: OwnAdvantages; metrics?: Metrics };

export interface OfflineSequence {
  /** The length of this sequence's outputs. */
  length: number;
  /** The frozen model's log-probs. */
  reference?: Float64Array | undefined;
  /** 0 at tokens that are not the assistant's. By default every token is trained. */
  mask?: ArrayLike<number> | undefined;
  /** For `orm` and `prm`. `position` indexes `value`: the last token of the solution, or of a step. */
  labels?: readonly { position: number; correct: boolean }[] | undefined;
}

/** One sequence, or a chosen and a rejected one in that order. */
export type OfflineExample = readonly OfflineSequence[];

export interface OfflineObjective {
  /** What an example is: one sequence, a pair, or one sequence with `labels`. */
  layout: "completion" | "pair" | "labelled";
  /** A scorer reads only `value`: the head's output once it has seen each token. The rest read only `logp`. */
  needs: { reference: boolean; value: boolean };
  /** The denominator of one update: its tokens, pairs or labels. Add it up across ranks. */
  total(examples: readonly OfflineExample[]): number;
  /** `outputs` and `gradients` hold one entry for each of the example's sequences. The rest is as `LossShare`. */
  loss(
    example: OfflineExample,
    outputs: readonly Partial<Outputs>[],
    total: number,
  ): { loss: number; gradients: Partial<Outputs>[]; metrics: Metrics };
}
