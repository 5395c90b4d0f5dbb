// Figures as people read them, for the terminal, the dashboard and the model card alike.

/** An estimate as JSON holds it, where a bound that the data can't give is null. */
export interface StoredEstimate {
  value: number;
  low: number | null;
  high: number | null;
}

export function percent(share: number, digits = 1): string {
  return `${(100 * share).toFixed(digits)}%`;
}

/** With its sign, which is + for whatever rounds to zero. */
export function signed(value: number, digits: number): string {
  const size = Math.abs(value).toFixed(digits);
  return `${value < 0 && Number(size) !== 0 ? "-" : "+"}${size}`;
}

/** A change in a share, in percentage points. */
export function points(change: number): string {
  return signed(100 * change, 1);
}

/** Rounded to three significant digits, with no trailing zeros. */
export function significant(value: number): string {
  return String(Number(value.toPrecision(3)));
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

export function pValue(p: number): string {
  return p < 0.001 ? "p < 0.001" : `p = ${p.toFixed(3)}`;
}

/** Such as "+1.2 to +4.8". Undefined where the data are too few for an interval. */
export function bounds(
  { low, high }: StoredEstimate,
  write: (value: number) => string = points,
): string | undefined {
  return low !== null && high !== null && Number.isFinite(low + high)
    ? `${write(low)} to ${write(high)}`
    : undefined;
}

/** Such as "+3.0 points (95% interval +1.2 to +4.8)". */
export function describeChange(change: StoredEstimate, write: (value: number) => string = points): string {
  const interval = bounds(change, write);
  const unit = write === points ? " points" : "";
  return `${write(change.value)}${unit} (${interval ? `95% interval ${interval}` : "too few for an interval"})`;
}

export function testName({ test }: { test: "mcnemar" | "t" }): string {
  return test === "mcnemar" ? "exact McNemar" : "paired t-test";
}
