// What a chart draws besides the values themselves.
import type uPlot from "uplot";
import { type Figure, isFigure } from "./format.js";

/** An odd number of steps, which grows more slowly than the run. */
export function smoothingWindow(steps: number): number {
  return steps < 15 ? 1 : 2 * Math.round(Math.max(Math.sqrt(steps) / 3, steps / 100)) + 1;
}

/** Centred, so that it does not lag. Near an end it takes the values that there are. */
export function movingMean(values: readonly Figure[], window: number): readonly Figure[] {
  if (window === 1) return values;
  const [sums, counts] = [[0], [0]];
  let [sum, count] = [0, 0];
  for (const value of values) {
    if (isFigure(value)) [sum, count] = [sum + value, count + 1];
    sums.push(sum);
    counts.push(count);
  }
  const half = (window - 1) / 2;
  return values.map((value, index) => {
    const within = (totals: number[]): number =>
      (totals[Math.min(values.length, index + half + 1)] ?? 0) - (totals[Math.max(0, index - half)] ?? 0);
    return isFigure(value) ? within(sums) / within(counts) : null;
  });
}

/** Whiskers where the points are few, and a band where they are many. */
export function drawIntervals(plot: uPlot, series: readonly Series[], colours: readonly string[]): void {
  const { ctx, bbox } = plot;
  const cap = 3 * devicePixelRatio;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left - 2 * cap, bbox.top - cap, bbox.width + 4 * cap, bbox.height + 2 * cap);
  ctx.clip();
  ctx.setLineDash([]);
  ctx.lineWidth = 1.25 * devicePixelRatio;
  series.forEach(({ x, low, high }, index) => {
    const spans = x.flatMap((at, point) => {
      const [from, to] = [low?.[point], high?.[point]];
      if (!isFigure(from) || !isFigure(to)) return [];
      const [bottom, top] = [plot.valToPos(from, "y", true), plot.valToPos(to, "y", true)];
      return [{ left: plot.valToPos(at, "x", true), bottom, top }];
    });
    ctx.strokeStyle = ctx.fillStyle = colours[index] ?? "";
    ctx.beginPath();
    if (spans.length > 40) {
      for (const { left, top } of spans) ctx.lineTo(left, top);
      for (const { left, bottom } of spans.toReversed()) ctx.lineTo(left, bottom);
      ctx.globalAlpha = 0.3;
      ctx.fill();
      ctx.globalAlpha = 1;
      return;
    }
    for (const { left, bottom, top } of spans) {
      ctx.moveTo(left, bottom);
      ctx.lineTo(left, top);
      for (const end of [bottom, top]) {
        ctx.moveTo(left - cap, end);
        ctx.lineTo(left + cap, end);
      }
    }
    ctx.stroke();
  });
  ctx.restore();
}

export interface Series {
  label: string;
  /** Rising. */
  x: readonly number[];
  y: readonly Figure[];
  low?: readonly Figure[];
  high?: readonly Figure[];
  /** A place in the palette. The grey is for what a result is set against. */
  colour: number | "grey";
  /** A place among the kinds of line, of which the first is solid. */
  dash?: number;
  /** Noisy, so it is drawn faintly, under its moving mean. */
  smooth?: boolean;
  /** A line to judge by, with no values of its own to read. */
  guide?: boolean;
}
