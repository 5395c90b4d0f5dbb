import type { AdvantageFunction, LossFunction } from "./types.js";

/** A function given in code. JSON keeps its name only, so a stored run cannot go on without it unnoticed. */
export interface InlineFunction<F> {
  function: string;
  call?: F | undefined;
}

export interface Estimator {
  baseline: "group" | "leave-one-out" | "batch" | "critic";
  scale: "group" | "batch" | "none";
  /** Standardise each term within its group before summing by weight (GDPO). */
  perTerm: boolean;
}

export interface KlSettings {
  weight: number;
  estimator: "k1" | "k2" | "k3" | "plain-k3";
  in: "loss" | "reward";
  against: "reference" | "old";
}

export interface CriticSettings {
  /** A trained reward model to start from. By default the critic starts from the policy's model. */
  from?: string | undefined;
  discount: number;
  lambda: number;
  clip: number;
  weight: number;
}

export interface OnlineSettings {
  kind: "online";
  use: keyof typeof onlinePresets;
  /** A string is the path of the user's module. */
  advantage: Estimator | string | InlineFunction<AdvantageFunction>;
  /** `clipped`, or the path of the user's module. */
  loss: string | InlineFunction<LossFunction>;
  ratio: "token" | "sequence" | "sequence-product";
  clip: { low: number; high: number } | false;
  aggregation: "completion-mean" | "token-mean" | "constant" | "completion-sum";
  kl: KlSettings;
  entropyBonus: number;
  /** A batch is passed over `epochs` times, each time cut into `minibatches` optimiser steps. */
  updates: { epochs: number; minibatches: number };
  /** `maxRounds` bounds the rounds of sampling in one step, the first included. */
  dynamicSampling: { maxRounds: number } | false;
  overlong: { tokens: number | "auto"; penalty: number } | false;
  maskTruncated: boolean;
  samplerCorrection: { cap: number } | false;
  rewardScale: number;
  critic: CriticSettings | false;
}

export type StepReduction = "min" | "product" | "last";

export type OfflineSettings = { kind: "offline" } & (
  | { use: "sft" | "reward-model" }
  | { use: "orm"; byProblem?: boolean; head?: boolean }
  | { use: "dpo" | "ln-dpo"; beta: number }
  | { use: "simpo"; beta: number; gamma: number }
  | { use: "prm"; reduce: StepReduction; byProblem?: boolean; head?: boolean }
);

export type AlgorithmSettings = OnlineSettings | OfflineSettings;

type Preset = Omit<OnlineSettings, "kind" | "use" | "advantage"> & { advantage: Estimator };

/** What an optional part holds when it is switched on without details. */
export const partDefaults = {
  clip: { low: 0.2, high: 0.2 },
  dynamicSampling: { maxRounds: 4 },
  overlong: { tokens: "auto", penalty: 1 },
  samplerCorrection: { cap: 2 },
  critic: { discount: 1, lambda: 0.95, clip: 0.2, weight: 0.1 },
} as const;

const plain: Preset = {
  advantage: { baseline: "group", scale: "group", perTerm: false },
  loss: "clipped",
  ratio: "token",
  clip: partDefaults.clip,
  aggregation: "completion-mean",
  kl: { weight: 0, estimator: "k3", in: "loss", against: "reference" },
  entropyBonus: 0,
  updates: { epochs: 1, minibatches: 1 },
  dynamicSampling: false,
  overlong: false,
  maskTruncated: false,
  samplerCorrection: partDefaults.samplerCorrection,
  rewardScale: 1,
  critic: false,
};

// With one update per batch the ratio is 1 and no clip acts, so presets that are known by their clip take two.
const twoUpdates = { epochs: 1, minibatches: 2 };

function unscaled(baseline: Estimator["baseline"]): Estimator {
  return { baseline, scale: "none", perTerm: false };
}

export const onlinePresets = {
  grpo: { ...plain, kl: { ...plain.kl, weight: 0.04 } },
  "dr-grpo": { ...plain, advantage: unscaled("group"), aggregation: "constant" },
  dapo: {
    ...plain,
    clip: { low: 0.2, high: 0.28 },
    aggregation: "token-mean",
    updates: twoUpdates,
    dynamicSampling: partDefaults.dynamicSampling,
    overlong: partDefaults.overlong,
  },
  gspo: { ...plain, ratio: "sequence", clip: { low: 3e-4, high: 4e-4 }, updates: twoUpdates },
  rloo: {
    ...plain,
    advantage: unscaled("leave-one-out"),
    ratio: "sequence-product",
    aggregation: "completion-sum",
  },
  reinforce: { ...plain, advantage: unscaled("batch"), aggregation: "completion-sum" },
  ppo: {
    ...plain,
    advantage: { baseline: "critic", scale: "batch", perTerm: false },
    aggregation: "token-mean",
    kl: { weight: 0.05, estimator: "k1", in: "reward", against: "reference" },
    updates: twoUpdates,
    rewardScale: 10,
    critic: partDefaults.critic,
  },
} satisfies Record<string, Preset>;

export function isEstimator(advantage: OnlineSettings["advantage"]): advantage is Estimator {
  return typeof advantage === "object" && "baseline" in advantage;
}

export function isOnPolicy({ updates }: OnlineSettings): boolean {
  return updates.epochs * updates.minibatches === 1;
}

/** Whether the algorithm trains a model that scores answers, and writes none. */
export function trainsScorer(algorithm: string | undefined): boolean {
  return algorithm === "reward-model" || algorithm === "orm" || algorithm === "prm";
}
