import { at, sum } from "../base/arrays.js";
import type { OfflineSettings, StepReduction } from "./presets.js";
import { required } from "./records.js";
import type { Metrics, OfflineObjective, OfflineSequence, Outputs } from "./types.js";

export function sigmoid(x: number): number {
  return 1 / (1 + Math.exp(-x));
}

/** −log σ(margin) and its derivative, without overflow. */
function logisticLoss(margin: number): { loss: number; slope: number } {
  return { loss: Math.max(-margin, 0) + Math.log1p(Math.exp(-Math.abs(margin))), slope: -sigmoid(-margin) };
}

function maskOf({ length, mask }: OfflineSequence): Float64Array {
  return mask ? required(Float64Array.from(mask), "mask", length) : new Float64Array(length).fill(1);
}

/** Masked positions are skipped rather than multiplied, since they may hold anything. */
function maskedSum(values: Float64Array | undefined, name: string, mask: Float64Array): number {
  return sum(required(values, name, mask.length).filter((_, token) => mask[token] !== 0));
}

const sft: OfflineObjective = {
  layout: "completion",
  needs: { reference: false, value: false },
  total: (examples) => sum(examples.map((example) => sum(maskOf(at(example, 0))))),
  loss(example, outputs, total) {
    const mask = maskOf(at(example, 0));
    const share = total > 0 ? 1 / total : 0;
    const loss = -share * maskedSum(at(outputs, 0).logp, "logp", mask);
    return { loss, gradients: [{ logp: mask.map((trained) => (trained ? -share : 0)) }], metrics: {} };
  },
};

/** One side of a pair: its implicit or explicit reward, and that reward's derivative by the outputs. */
interface Side {
  reward: number;
  gradient(scale: number): Partial<Outputs>;
  /** The summed log-prob, where there is one. */
  logp?: number;
}

/** −log σ(chosen − rejected − margin), for any way of scoring a side. */
function pairwise(
  needs: OfflineObjective["needs"],
  margin: number,
  score: (sequence: OfflineSequence, outputs: Partial<Outputs>) => Side,
  describe: (chosen: Side, rejected: Side) => Metrics,
): OfflineObjective {
  return {
    layout: "pair",
    needs,
    total: (examples) => examples.length,
    loss(example, outputs, total) {
      const chosen = score(at(example, 0), at(outputs, 0));
      const rejected = score(at(example, 1), at(outputs, 1));
      const { loss, slope } = logisticLoss(chosen.reward - rejected.reward - margin);
      const metrics = Object.entries(describe(chosen, rejected)).map(([name, value]) => [
        name,
        value / total,
      ]);
      return {
        loss: loss / total,
        gradients: [chosen.gradient(slope / total), rejected.gradient(-slope / total)],
        metrics: Object.fromEntries(metrics),
      };
    },
  };
}

/** DPO and its kin: a side's reward is β times its log-prob, less the reference's, over its length. */
function preference(options: {
  beta: number;
  margin: number;
  reference: boolean;
  perToken: boolean;
}): OfflineObjective {
  const { beta, margin, reference, perToken } = options;
  const score = (sequence: OfflineSequence, outputs: Partial<Outputs>): Side => {
    const mask = maskOf(sequence);
    const logp = maskedSum(outputs.logp, "logp", mask);
    const factor = beta / (perToken ? Math.max(1, sum(mask)) : 1);
    return {
      reward: factor * (logp - (reference ? maskedSum(sequence.reference, "reference", mask) : 0)),
      gradient: (scale) => ({ logp: mask.map((trained) => (trained ? scale * factor : 0)) }),
      logp,
    };
  };
  return pairwise({ reference, value: false }, margin, score, (chosen, rejected) => ({
    "rewards/chosen": chosen.reward,
    "rewards/rejected": rejected.reward,
    "rewards/margins": chosen.reward - rejected.reward,
    "rewards/accuracies": Number(chosen.reward > rejected.reward),
    "logps/chosen": chosen.logp ?? 0,
    "logps/rejected": rejected.logp ?? 0,
  }));
}

const rewardModel = pairwise(
  { reference: false, value: true },
  0,
  ({ length }, { value }) => ({
    reward: at(required(value, "value", length), -1),
    gradient: (scale) => ({ value: new Float64Array(length).with(-1, scale) }),
  }),
  (chosen, rejected) => ({
    accuracy: Number(chosen.reward > rejected.reward),
    margin: chosen.reward - rejected.reward,
    mean_reward: (chosen.reward + rejected.reward) / 2,
  }),
);

/** Binary cross-entropy at labelled positions: one for an outcome model, one a step for a process model. */
const labelled: OfflineObjective = {
  layout: "labelled",
  needs: { reference: false, value: true },
  total: (examples) => sum(examples.map((example) => at(example, 0).labels?.length ?? 0)),
  loss(example, outputs, total) {
    const { length, labels = [] } = at(example, 0);
    const logits = required(at(outputs, 0).value, "value", length);
    const value = new Float64Array(length);
    const result = { loss: 0, gradients: [{ value }], metrics: { accuracy: 0 } };
    for (const { position, correct } of labels) {
      const sign = correct ? 1 : -1;
      const margin = sign * at(logits, position);
      const { loss, slope } = logisticLoss(margin);
      result.loss += loss / total;
      result.metrics.accuracy += Number(margin > 0) / total;
      value[position] = at(value, position) + (sign * slope) / total;
    }
    return result;
  },
};

/** The log-probability of each stretch of a completion, where `ends` are the stretches' last tokens. */
function stretchLogps(logp: Float64Array | undefined, ends: readonly number[]): number[] {
  return ends.map((end, place) => sum(logp?.subarray((ends[place - 1] ?? -1) + 1, end + 1) ?? []));
}

/**
 * A scorer's chance that each stretch of a completion is right, where `ends` are the stretches' last tokens. It is
 * read from the scalar head there, or without one is the probability of the stretch's own tokens.
 */
export function chancesAt({ value, logp }: Partial<Outputs>, ends: readonly number[]): number[] {
  if (value) return ends.map((end) => sigmoid(at(value, end)));
  return stretchLogps(logp, ends).map(Math.exp);
}

/** Keeps the loss of a wrong text finite when the scorer is certain of it. */
const leastDoubt = 1e-6;

/** What follows a wrong step may be written quite rightly, so only the steps up to it are labels of a text's worth. */
export function untilWrong({ labels = [] }: OfflineSequence): NonNullable<OfflineSequence["labels"]> {
  return labels.slice(0, labels.findIndex(({ correct }) => !correct) + 1 || undefined);
}

/** The same cross-entropy with no head: SFT on what is right, and −log(1 − p) on what is wrong. */
const labelledText: OfflineObjective = {
  layout: "labelled",
  needs: { reference: false, value: false },
  total: (examples) => sum(examples.map((example) => untilWrong(at(example, 0)).length)),
  loss(example, outputs, total) {
    const { length } = at(example, 0);
    const labels = untilWrong(at(example, 0));
    const logChances = stretchLogps(
      required(at(outputs, 0).logp, "logp", length),
      labels.map(({ position }) => position),
    );
    const logp = new Float64Array(length);
    const result = { loss: 0, gradients: [{ logp }], metrics: { accuracy: 0 } };
    let start = 0;
    for (const [place, { position, correct }] of labels.entries()) {
      const logChance = at(logChances, place);
      const chance = (1 - leastDoubt) * Math.exp(logChance);
      result.loss -= (correct ? logChance : Math.log1p(-chance)) / total;
      result.metrics.accuracy += Number(chance > 0.5 === correct) / total;
      logp.fill((correct ? -1 : chance / (1 - chance)) / total, start, position + 1);
      start = position + 1;
    }
    return result;
  },
};

export function createOfflineObjective(settings: OfflineSettings): OfflineObjective {
  switch (settings.use) {
    case "sft":
      return sft;
    case "dpo":
    case "ln-dpo":
      return preference({
        beta: settings.beta,
        margin: 0,
        reference: true,
        perToken: settings.use === "ln-dpo",
      });
    case "simpo":
      return preference({ beta: settings.beta, margin: settings.gamma, reference: false, perToken: true });
    case "reward-model":
      return rewardModel;
    case "orm":
    case "prm":
      return settings.head === false ? labelledText : labelled;
  }
}

/** A solution's score from the probability that each of its steps is right. It is 0 when there is no step. */
export function solutionScore(steps: readonly number[], reduce: StepReduction): number {
  if (steps.length === 0) return 0;
  if (reduce === "last") return at(steps, -1);
  return steps.reduce((score, step) => (reduce === "min" ? Math.min(score, step) : score * step));
}
