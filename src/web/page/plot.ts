// A chart's canvas: its axes, its lines and its cursor.

import uPlot from "uplot";
import { h, type Part } from "./dom.js";
import { type Figure, isFigure, type Unit } from "./format.js";
import type { Series } from "./marks.js";
import { drawIntervals } from "./marks.js";

export interface ChartSpec {
  title: string;
  how: string;
  x: { label: string; unit?: Unit; log?: boolean; range?: [number, number] };
  y: { label: string; unit?: Unit };
  series: Series[];
  /** The series' last points don't belong together, so the key shows values only under the cursor. */
  unaligned?: boolean;
}

export const paletteSize = 8;
export const height = 220;
const dashes = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
const font = "12px system-ui, sans-serif";

export type Zoom = { min: number; max: number };

function colourOf({ colour }: Pick<Series, "colour">): string {
  return `var(--${colour === "grey" ? "muted" : `series-${colour % paletteSize}`})`;
}

export function swatch({ colour, dash = 0 }: Pick<Series, "colour" | "dash">): Part {
  return h("i", { class: `swatch dash-${dash % dashes.length}`, style: { color: colourOf({ colour }) } });
}

/** A canvas needs the colour itself, which depends on the theme. */
function resolveColour(value: string, opacity = 1): string {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = value;
  const channels = getComputedStyle(probe).color.match(/[\d.]+/g) ?? [];
  probe.remove();
  return `rgb(${channels.slice(0, 3).join(" ")} / ${opacity})`;
}

function axisOf({ label, unit }: ChartSpec["y"], options: uPlot.Axis): uPlot.Axis {
  const write = (tick: number | null): string => {
    if (tick === null) return "";
    const value = Number((unit === "share" ? 100 * tick : tick).toPrecision(6));
    if (unit === "share") return `${value}%`;
    return value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6)
      ? value.toExponential(1)
      : value.toLocaleString("en", { maximumFractionDigits: 6 });
  };
  return {
    label,
    font,
    labelFont: font,
    labelSize: 18,
    stroke: resolveColour("var(--muted)"),
    grid: { stroke: resolveColour("var(--grid)"), width: 1 },
    ticks: { show: false },
    values: (_, ticks) => ticks.map(write),
    ...options,
  };
}

function scalesOf(current: () => ChartSpec): uPlot.Scales {
  const { x, y } = current();
  const vertical: uPlot.Range.Function = (_, least, most) => {
    const edges = current().series.flatMap(({ low = [], high = [] }) => [...low, ...high].filter(isFigure));
    const [min, max] = edges.reduce(([a, b], edge) => [Math.min(a, edge), Math.max(b, edge)], [least, most]);
    const margin = (max - min) * 0.08 || Math.abs(max) * 0.1 || 0.1;
    const top = y.unit === "share" && max <= 1 ? Math.min(1, max + margin) : max + margin;
    return [min >= 0 ? Math.max(0, min - margin) : min - margin, top];
  };
  const horizontal: uPlot.Range.Function = (_, min, max) =>
    x.range ?? (max > min ? [min, max] : x.log ? [min / 2, min * 2] : [Math.max(0, min - 1), min + 1]);
  return {
    x: { time: false, range: horizontal, ...(x.log && { distr: 3, log: 2 }) },
    y: { range: vertical },
  };
}

/** `means` are what the key reads: a noisy series' moving mean, and any other's own values. */
export type Smoothed = ChartSpec & { means: (readonly Figure[])[] };

export function linesOf({
  series,
  means,
}: Smoothed): { one: Series; y: readonly Figure[]; style: uPlot.Series }[] {
  const lines = series.flatMap((one, index) => {
    const color = colourOf(one);
    const mean = means[index] ?? one.y;
    const stroke = resolveColour(color);
    const dash = dashes[(one.dash ?? 0) % dashes.length]?.map((length) => length * devicePixelRatio);
    const show = !one.guide && (one.x.length === 1 || (!one.smooth && one.x.length <= 40));
    const points = { show, size: 7, fill: stroke };
    const main = { one, y: mean, style: { stroke, dash, points, width: one.guide ? 1 : 2 } };
    if (mean === one.y) return [main];
    const faint = resolveColour(color, series.length > 2 ? 0.12 : 0.25);
    return [{ one, y: one.y, style: { stroke: faint, width: 1, points: { show: false } } }, main];
  });
  // The faint lines lie under all the others.
  return lines.sort((a, b) => Number("dash" in a.style) - Number("dash" in b.style));
}

export function dataOf(lines: ReturnType<typeof linesOf>): uPlot.AlignedData {
  return uPlot.join(lines.map(({ one, y }) => [[...one.x], [...y]]));
}

/** `state` holds the newest data and the zoom, for a plot that lasts while they change. */
export function createPlot(
  state: { spec: Smoothed; zoom?: Zoom },
  lines: ReturnType<typeof linesOf>,
  box: HTMLElement,
  read: (x?: number) => void,
): uPlot {
  const { spec } = state;
  const whole =
    spec.x.unit === "share"
      ? {}
      : { incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((n) => [1, 2, 5].map((m) => m * 10 ** n)) };
  const colours = spec.series.map((one) => resolveColour(colourOf(one), 0.6));
  const options: uPlot.Options = {
    width: box.clientWidth,
    height,
    padding: [10, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: !spec.x.range, y: false } },
    scales: scalesOf(() => state.spec),
    axes: [
      axisOf(spec.x, {
        size: 26,
        gap: 8,
        space: 55,
        ...(spec.x.log ? { filter: (_, ticks) => ticks } : whole),
      }),
      axisOf(spec.y, { size: 54, gap: 8, space: 32 }),
    ],
    series: [{}, ...lines.map(({ style }) => ({ ...style, spanGaps: true }))],
    hooks: {
      draw: [(plot) => drawIntervals(plot, state.spec.series, colours)],
      setCursor: [({ cursor, data }) => read(data[0][cursor.idx ?? -1])],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width > 0)
            state.zoom = { min: plot.posToVal(left, "x"), max: plot.posToVal(left + width, "x") };
        },
      ],
    },
  };
  return new uPlot(options, dataOf(lines), box);
}

/** Arrows move by a point, Page Up and Page Down by a tenth of the chart, and Home and End to its ends. */
export function moveCursor(plot: uPlot, key: string, from: number | undefined): boolean {
  const { min = -Infinity, max = Infinity } = plot.scales.x ?? {};
  const xs = Array.from(plot.data[0]).filter((x) => x >= min && x <= max);
  const leap = Math.ceil(xs.length / 10);
  const moves = {
    ArrowLeft: -1,
    ArrowRight: 1,
    PageUp: -leap,
    PageDown: leap,
    Home: -xs.length,
    End: xs.length,
  };
  if (!Object.hasOwn(moves, key)) return false;
  const now = from === undefined ? xs.length - 1 : xs.indexOf(from);
  const x = xs[Math.max(0, Math.min(xs.length - 1, now + moves[key as keyof typeof moves]))];
  if (x !== undefined) plot.setCursor({ left: plot.valToPos(x, "x"), top: 0 });
  return true;
}
