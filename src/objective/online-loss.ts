// One completion's share of an update's loss. It depends on the rest of the update only through `totals`,
// so the sum is the same however completions are cut into micro-batches or spread over ranks.
import { at, sum } from "../base/arrays.js";
import { valueLoss } from "./critic.js";
import type { CheckedLoss } from "./custom.js";
import { clippedLoss, klEstimate } from "./policy-loss.js";
import type { CriticSettings, OnlineSettings } from "./presets.js";
import { addMetrics, required } from "./records.js";
import type { CompletionWithAdvantages, LossShare, Metrics, Outputs, Totals } from "./types.js";

export interface LossOptions {
  settings: OnlineSettings;
  maxTokens: number;
  custom: CheckedLoss | undefined;
}

/** A term of the loss, summed over tokens and not yet aggregated. Its metrics are divided by their totals. */
interface Part {
  loss: number;
  gradient: Partial<Outputs>;
  metrics: Metrics;
}

interface Row {
  completion: CompletionWithAdvantages;
  outputs: Outputs;
  old: Float64Array;
  totals: Totals;
}

export function totalsOf(completions: readonly CompletionWithAdvantages[]): Totals {
  const counted = completions.filter((completion) => completion.counted);
  return {
    completions: counted.length,
    tokens: sum(counted.map(({ length }) => length)),
    activeTokens: sum(counted.map(({ length, active }) => (active ? length : 0))),
  };
}

function divisorOf({ completion, totals }: Row, { settings, maxTokens }: LossOptions): number {
  switch (settings.aggregation) {
    case "completion-mean":
      return totals.completions * completion.length;
    case "token-mean":
      return totals.tokens;
    case "constant":
      return totals.completions * maxTokens;
    case "completion-sum":
      return totals.completions;
  }
}

/** Truncated importance weights for tokens that were drawn from something other than the old policy. */
function samplerCorrection(
  row: Row,
  settings: OnlineSettings,
): { importance: Float64Array; metrics: Metrics } {
  const { completion, old, totals } = row;
  if (!completion.sampled) return { importance: old.map(() => 1), metrics: {} };
  // A server may give no log-prob for a token, which then goes uncorrected.
  const gaps = required(completion.sampled, "sampled", old.length).map((sampled, token) =>
    Number.isFinite(sampled) ? at(old, token) - sampled : 0,
  );
  const correction = settings.samplerCorrection;
  const importance = gaps.map((gap) => (correction ? Math.min(Math.exp(gap), correction.cap) : 1));
  const share = completion.active ? 1 / totals.activeTokens : 0;
  const metrics = {
    "sampling/sampling_logp_difference/mean": share * sum(gaps.map(Math.abs)),
    "sampling/importance_sampling_ratio/mean": share * sum(importance),
  };
  return { importance, metrics };
}

function policyPart(row: Row, { settings, custom }: LossOptions): Part {
  const { completion, outputs, old, totals } = row;
  const { advantages, reference } = completion;
  const { importance, metrics } = samplerCorrection(row, settings);
  if (!custom) {
    const result = clippedLoss({ logp: outputs.logp, old, advantages, correction: importance }, settings);
    addMetrics(metrics, result.counts, 1 / totals.tokens);
    return { loss: result.loss, gradient: { logp: result.gradient }, metrics };
  }
  const { logp, entropy } = outputs;
  const result = custom.call({ logp, detached: logp, old, advantages, reference, entropy });
  const corrected = (values: Float64Array): Float64Array =>
    values.map((value, token) => value * at(importance, token));
  addMetrics(metrics, result.metrics, 1 / totals.completions);
  const gradient: Partial<Outputs> = { logp: corrected(result.gradient) };
  if (custom.reads.entropy) gradient.entropy = corrected(result.entropyGradient);
  return { loss: sum(corrected(result.loss)), gradient, metrics };
}

function klPart({ completion, outputs, old, totals }: Row, { kl }: OnlineSettings): Part {
  const anchor = kl.against === "old" ? old : required(completion.reference, "reference", old.length);
  let total = 0;
  const logp = outputs.logp.map((now, token) => {
    const [value, slope] = klEstimate(kl.estimator, now - at(anchor, token), Math.exp(now - at(old, token)));
    total += value;
    return kl.weight * slope;
  });
  return { loss: kl.weight * total, gradient: { logp }, metrics: { kl: total / totals.tokens } };
}

function entropyPart({ completion, outputs }: Row, bonus: number): Part {
  const entropy = required(outputs.entropy, "entropy", completion.length);
  return { loss: -bonus * sum(entropy), gradient: { entropy: entropy.map(() => -bonus) }, metrics: {} };
}

function valuePart({ completion, outputs, totals }: Row, critic: CriticSettings): Part {
  const before = required(completion.value, "the old value", completion.length);
  const targets = required(completion.valueTargets, "value targets", completion.length);
  const tokens = Array.from(required(outputs.value, "value", completion.length), (value, token) =>
    valueLoss({ value, old: at(before, token), target: at(targets, token) }, critic.clip),
  );
  const total = sum(tokens.map(({ loss }) => loss));
  return {
    loss: critic.weight * total,
    gradient: { value: Float64Array.from(tokens, ({ gradient }) => critic.weight * gradient) },
    metrics: {
      "loss/value_avg": total / totals.tokens,
      "val/clipfrac_avg": tokens.filter(({ clipped }) => clipped).length / totals.tokens,
    },
  };
}

export function completionLoss(
  completion: CompletionWithAdvantages,
  outputs: Outputs,
  totals: Totals,
  options: LossOptions,
): LossShare {
  const { settings } = options;
  const { length } = completion;
  const share: LossShare = { loss: 0, gradient: { logp: new Float64Array(length) }, metrics: {} };
  if (!completion.counted) return share;

  const logp = required(outputs.logp, "logp", length);
  const row = { completion, outputs, totals, old: required(completion.old ?? logp, "old", length) };
  const parts = [policyPart(row, options)];
  if (settings.kl.weight > 0 && settings.kl.in === "loss") parts.push(klPart(row, settings));
  if (settings.entropyBonus > 0) parts.push(entropyPart(row, settings.entropyBonus));
  if (settings.critic) parts.push(valuePart(row, settings.critic));

  const divisor = divisorOf(row, options);
  for (const { loss, gradient, metrics } of parts) {
    share.loss += loss / divisor;
    addMetrics(share.metrics, metrics);
    for (const output of ["logp", "entropy", "value"] as const) {
      const before = share.gradient[output];
      const after = gradient[output]?.map((slope, token) => (before?.[token] ?? 0) + slope / divisor);
      if (after) share.gradient[output] = after;
    }
  }
  return share;
}
