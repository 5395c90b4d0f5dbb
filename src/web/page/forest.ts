// Estimates with their intervals on one axis, a row each: a forest plot.
import { type Child, h, type Part } from "./dom.js";
import { bounds, change, type Figure, type Interval, isFigure, level, type Unit } from "./format.js";
import type { Tone } from "./widgets.js";

export interface ForestRow {
  label: Child;
  /** Absent for a row that has nothing to draw yet. */
  estimate?: Interval;
  /** Each seed's own value. */
  dots?: readonly number[];
  tone?: Tone;
  note?: Child;
}

export interface ForestOptions {
  axis: string;
  unit: Unit;
  /** Levels have no sign, and no line at zero. */
  levels?: boolean;
  /** Only the marks and the axis. */
  bare?: boolean;
}

/** About five round numbers that span the values. */
function ticksOver(values: readonly number[]): number[] {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  if (!(high > low)) [low, high] = [(values[0] ?? 0) - 0.01, (values[0] ?? 0) + 0.01];
  const rough = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

export function forest(rows: readonly ForestRow[], { axis, unit, levels, bare }: ForestOptions): Part {
  const figures = rows.flatMap(({ estimate, dots = [] }) => [
    estimate?.value,
    estimate?.low,
    estimate?.high,
    ...dots,
  ]);
  const ticks = ticksOver([...figures.filter(isFigure), ...(levels ? [] : [0])]);
  const [first = 0, last = 1] = [ticks[0], ticks.at(-1)];
  const place = (value: number): number => (100 * (value - first)) / (last - first);
  const mark = (kind: string, value: number, text?: string): Part =>
    h("span", { class: kind, style: { left: `${place(value)}%` } }, text);
  const write = (value: Figure): string => (levels ? level : change)(value, unit);

  const line = ({ label, estimate, dots = [], tone = "plain", note }: ForestRow): Part => {
    const [from, to] = [place(estimate?.low ?? first), place(estimate?.high ?? last)];
    const span = { left: `${from}%`, width: `${to - from}%` };
    const track = h(
      "div",
      { class: `track ${tone}`, "aria-hidden": "true" },
      ticks.map((tick) => mark(tick === 0 && !levels ? "zero" : "rule", tick)),
      estimate && h("span", { class: isFigure(estimate.low) ? "interval" : "interval open", style: span }),
      dots.map((dot) => mark("seed", dot)),
      estimate && mark("point", estimate.value),
    );
    if (bare) return h("div", "row", track);
    const figure = estimate && [
      h("b", "", write(estimate.value)),
      " ",
      h("span", "", bounds(estimate, write)),
    ];
    return h("div", "row", h("div", "label", label), track, h("div", "figure", h("div", "", figure), note));
  };
  const scale = ticks.map((tick) => {
    const size = Number((unit === "share" ? 100 * tick : tick).toPrecision(6));
    return mark("tick", tick, `${size < 0 ? "−" : size > 0 && !levels ? "+" : ""}${Math.abs(size)}`);
  });
  const foot = h("div", "row foot", h("div", "scale", h("div", "ticks", scale), h("div", "axis", axis)));
  return h("div", bare ? "forest bare" : "forest", rows.map(line), foot);
}
