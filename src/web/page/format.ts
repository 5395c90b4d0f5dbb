// The shared figures, with a typographic minus and a dash for what is missing. A bound that the data could not give arrives as null.
import * as figures from "../../stats/figures.js";

export type Interval = figures.StoredEstimate;

export type Figure = number | null | undefined;

/** A share is shown in percent, and its changes in points. */
export type Unit = "share" | "number";

const none = "–";

function minus(text: string): string {
  return text.replace(/^-/, "−");
}

export function isFigure(value: Figure): value is number {
  return Number.isFinite(value);
}

export function percent(share: Figure): string {
  return isFigure(share) ? minus(figures.percent(share)) : none;
}

export function number(value: Figure): string {
  if (!isFigure(value)) return none;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e9)) return minus(value.toExponential(1));
  return minus(size >= 1000 ? Math.round(value).toLocaleString("en") : figures.significant(value));
}

export function level(value: Figure, unit: Unit): string {
  return unit === "share" ? percent(value) : number(value);
}

export function change(value: Figure, unit: Unit): string {
  if (!isFigure(value)) return none;
  const size = unit === "share" ? Math.abs(100 * value).toFixed(1) : number(Math.abs(value));
  return `${Number(size) === 0 ? "" : value < 0 ? "−" : "+"}${size}`;
}

export function bounds(interval: Interval, write: (value: Figure) => string): string {
  return figures.bounds(interval, write) ?? "too few for an interval";
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function text(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
