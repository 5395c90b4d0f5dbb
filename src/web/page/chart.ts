// A line chart with labelled axes and a key that reads out the values under the pointer or the arrow keys.

import uPlot from "uplot";
import { h } from "./dom.js";
import { type Figure, isFigure, level, number, type Unit } from "./format.js";
import type { Series } from "./marks.js";
import { drawIntervals, movingMean, smoothingWindow } from "./marks.js";
import { card } from "./widgets.js";

export interface ChartSpec {
  title: string;
  how: string;
  x: { label: string; unit?: Unit; log?: boolean; range?: [number, number] };
  y: { label: string; unit?: Unit };
  series: Series[];
}

export const paletteSize = 8;
const height = 220;
const dashes = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
const font = "12px system-ui, sans-serif";

/** By title, so that new data leaves a chart zoomed in. */
const zooms = new Map<string, { min: number; max: number }>();
const mounted = new Map<HTMLElement, () => void>();

export function forgetZoom(): void {
  zooms.clear();
}

/** Frees the charts that are no longer on the page. */
export function sweepCharts(): void {
  for (const [element, dispose] of mounted) {
    if (element.isConnected) continue;
    dispose();
    mounted.delete(element);
  }
}

export function swatch({ colour, dash = 0 }: Pick<Series, "colour" | "dash">): HTMLElement {
  const name = colour === "grey" ? "muted" : `series-${colour % paletteSize}`;
  return h("i", { class: `swatch dash-${dash % dashes.length}`, style: { color: `var(--${name})` } });
}

/** A canvas needs the colour itself, which depends on the theme. */
function resolveColour(value: string, opacity = 1): string {
  const probe = document.body.appendChild(h("i", { style: { color: value } }));
  const channels = getComputedStyle(probe).color.match(/[\d.]+/g) ?? [];
  probe.remove();
  return `rgb(${channels.slice(0, 3).join(" ")} / ${opacity})`;
}

function axisOf({ label, unit }: ChartSpec["y"], options: uPlot.Axis): uPlot.Axis {
  const write = (tick: number | null): string => {
    if (tick === null) return "";
    const value = Number((unit === "share" ? 100 * tick : tick).toPrecision(6));
    if (unit === "share") return `${value}%`;
    return value !== 0 && Math.abs(value) < 1e-3
      ? number(value)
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

function scalesOf({ x, y, series }: ChartSpec): uPlot.Scales {
  const edges = series.flatMap(({ low = [], high = [] }) => [...low, ...high].filter(isFigure));
  const vertical: uPlot.Range.Function = (_, least, most) => {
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
function linesOf(series: readonly Series[], means: readonly (readonly Figure[])[]) {
  const lines = series.flatMap((one, index) => {
    const { color } = swatch(one).style;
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

function createPlot(
  spec: ChartSpec,
  means: (readonly Figure[])[],
  box: HTMLElement,
  read: (x?: number) => void,
) {
  const lines = linesOf(spec.series, means);
  const data = uPlot.join(lines.map(({ one, y }) => [[...one.x], [...y]]));
  const whole =
    spec.x.unit === "share"
      ? {}
      : { incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((n) => [1, 2, 5].map((m) => m * 10 ** n)) };
  const colours = spec.series.map((one) => resolveColour(swatch(one).style.color, 0.6));
  const options: uPlot.Options = {
    width: box.clientWidth,
    height,
    padding: [10, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: !spec.x.range, y: false } },
    scales: scalesOf(spec),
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
      draw: [(plot) => drawIntervals(plot, spec.series, colours)],
      setCursor: [({ cursor }) => read(data[0][cursor.idx ?? -1])],
      setSelect: [
        (plot) => {
          const { left, width } = plot.select;
          if (width > 0)
            zooms.set(spec.title, { min: plot.posToVal(left, "x"), max: plot.posToVal(left + width, "x") });
        },
      ],
    },
  };
  const plot = new uPlot(options, data, box);
  const zoom = zooms.get(spec.title);
  if (zoom) plot.setScale("x", zoom);
  return plot;
}

/** Arrows move by a point, Page Up and Page Down by a tenth of the chart, and Home and End to its ends. */
function moveCursor(plot: uPlot, key: string, from: number | undefined): boolean {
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

/** Undefined if no series has a value. */
export function chart(given: ChartSpec): HTMLElement | undefined {
  const series = given.series.filter(({ y }) => y.some(isFigure));
  if (series.every(({ guide }) => guide)) return undefined;
  const spec = { ...given, series };
  const windows = series.map(({ smooth, x }) => (smooth ? smoothingWindow(x.length) : 1));
  const means = series.map(({ y }, index) => movingMean(y, windows[index] ?? 1));
  const values = series.map(() => h("b"));
  const place = h("li", "place");
  let cursor: number | undefined;
  const read = (x?: number): void => {
    cursor = x;
    const where =
      x === undefined
        ? `at the last ${spec.x.label === "step" ? "step" : "point"}`
        : `${spec.x.label} ${spec.x.unit ? level(x, spec.x.unit) : number(x)}`;
    place.textContent = windows.some((size) => size > 1) ? `${where}, smoothed` : where;
    values.forEach((element, index) => {
      const [one, mean] = [series[index], means[index]];
      if (!one || !mean || one.guide) return;
      const value = x === undefined ? mean.findLast(isFigure) : mean[one.x.indexOf(x)];
      element.textContent = level(value, spec.y.unit ?? "number");
    });
  };
  read();

  let plot: uPlot | undefined;
  const zoomOut = (): void => {
    zooms.delete(spec.title);
    plot?.setData(plot.data);
  };
  const keys = series.map((one, index) => h("li", "", swatch(one), h("span", "", one.label), values[index]));
  const key = h("ul", "key", keys, place);
  const box = h("div", {
    class: "plot",
    tabindex: 0,
    role: "img",
    "aria-label": `${spec.title}: ${spec.y.label} by ${spec.x.label}. The arrow keys read its values.`,
    style: { height: `${height}px` },
    on: {
      dblclick: zoomOut,
      focus: () => key.setAttribute("aria-live", "polite"),
      blur: () => {
        key.removeAttribute("aria-live");
        plot?.setCursor({ left: -10, top: -10 });
      },
      keydown: (event) => {
        if (event.key === "Escape") zoomOut();
        else if (plot && moveCursor(plot, event.key, cursor)) event.preventDefault();
      },
    },
  });
  // It is first drawn when it comes near the screen, and so a long run's many charts don't delay its first.
  const sizes = new ResizeObserver(
    () => box.clientWidth > 0 && plot?.setSize({ width: box.clientWidth, height }),
  );
  const sight = new IntersectionObserver(
    (seen) => {
      if (plot || !seen.some(({ isIntersecting }) => isIntersecting)) return;
      plot = createPlot(spec, means, box, read);
      sizes.observe(box);
      mounted.set(box, () => plot?.destroy());
    },
    { rootMargin: "800px" },
  );
  sight.observe(box);
  return card(spec.title, spec.how, box, key);
}
