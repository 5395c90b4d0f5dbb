import { mean } from "../base/arrays.js";
import { standardDeviation } from "../stats/summary.js";

/** Added to every divisor, as in TRL. */
export const epsilon = 1e-4;

/** Differences below this are rounding: 0.1 + 0.2 and 0.3 are one reward. */
const rounding = 1e-12;

export function isConstant(values: readonly number[]): boolean {
  const [first = 0] = values;
  return values.every((value) => Math.abs(value - first) <= rounding * Math.max(1, Math.abs(first)));
}

/** Exact zeros for a constant list, where rounding over a tiny divisor would otherwise pass for signal. */
export function centred(values: readonly number[]): number[] {
  const centre = mean(values);
  return isConstant(values) ? values.map(() => 0) : values.map((value) => value - centre);
}

/** The standard deviation, and exactly 0 for a constant list or one of fewer than two. */
export function stdOf(values: readonly number[]): number {
  return isConstant(values) ? 0 : standardDeviation(values);
}

export function standardised(values: readonly number[]): number[] {
  const divisor = stdOf(values) + epsilon;
  return centred(values).map((value) => value / divisor);
}
