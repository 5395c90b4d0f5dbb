import { at } from "../base/arrays.js";
import type { CriticSettings } from "./presets.js";
import { standardised } from "./standardise.js";

/** Generalised advantage estimation over one completion. The state after its last token is worth 0. */
export function generalisedAdvantages(
  rewards: Float64Array,
  values: Float64Array,
  { discount, lambda }: CriticSettings,
): Float64Array {
  const advantages = new Float64Array(rewards.length);
  for (let token = rewards.length - 1; token >= 0; token--) {
    const tdError = at(rewards, token) + discount * (values[token + 1] ?? 0) - at(values, token);
    advantages[token] = tdError + discount * lambda * (advantages[token + 1] ?? 0);
  }
  return advantages;
}

/** Standardises, in place, over all tokens of all rows. */
export function whiten(rows: readonly Float64Array[]): void {
  const flat = standardised(rows.flatMap((row) => Array.from(row)));
  let taken = 0;
  for (const row of rows) {
    row.set(flat.slice(taken, taken + row.length));
    taken += row.length;
  }
}

/** PPO's value loss at one token: half the larger squared error, of the value and of its clipped form. */
export function valueLoss(
  { value, old, target }: { value: number; old: number; target: number },
  clip: number,
): { loss: number; gradient: number; clipped: boolean } {
  const error = value - target;
  const clippedError = Math.min(Math.max(value, old - clip), old + clip) - target;
  const clipped = clippedError ** 2 > error ** 2;
  return { loss: (clipped ? clippedError : error) ** 2 / 2, gradient: clipped ? 0 : error, clipped };
}
