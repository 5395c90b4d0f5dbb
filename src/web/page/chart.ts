// A line chart with a key that reads out the values under the pointer or the arrow keys. New data goes into the same
// plot, so a zoom, a drag or the cursor outlasts it.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { type Child, h, type Part, stateful } from "./dom.js";
import { isFigure, level, number } from "./format.js";
import { movingMean, smoothingWindow } from "./marks.js";
import {
  type ChartSpec,
  createPlot,
  dataOf,
  height,
  linesOf,
  moveCursor,
  type Smoothed,
  swatch,
  type Zoom,
} from "./plot.js";
import { isDark } from "./theme.js";
import { card } from "./widgets.js";

interface Drawing {
  spec: Smoothed;
  zoom?: Zoom;
  plot?: uPlot;
  /** What the plot was made for. Other lines or colours need a new one. */
  look?: string;
}

function update(drawing: Drawing, box: HTMLElement, read: (x?: number) => void): void {
  const lines = linesOf(drawing.spec);
  const look = JSON.stringify([isDark(), lines.map(({ one, style }) => [one.label, style])]);
  // A drag selects by pixels, so the axis must keep still under it. Its end draws what has come meanwhile.
  if (drawing.plot && drawing.plot.select.width > 0) return;
  if (drawing.plot && look === drawing.look) {
    drawing.plot.setData(dataOf(lines), !drawing.zoom);
  } else {
    drawing.plot?.destroy();
    drawing.plot = createPlot(drawing, lines, box, read);
    drawing.look = look;
  }
  if (drawing.zoom) drawing.plot.setScale("x", drawing.zoom);
}

function keyOf(
  { series, means, x, y, unaligned }: Smoothed,
  cursor: number | undefined,
  isFocused: boolean,
): Part {
  const resting = unaligned
    ? "point at the chart to read it"
    : `at the last ${x.label === "step" ? "step" : "point"}`;
  const place =
    cursor === undefined ? resting : `${x.label} ${x.unit ? level(cursor, x.unit) : number(cursor)}`;
  const isSmoothed = series.some((one, index) => means[index] !== one.y);
  const items = series.map((one, index) => {
    const mean = means[index] ?? [];
    const value = cursor === undefined ? mean.findLast(isFigure) : mean[one.x.indexOf(cursor)];
    const isRead = !one.guide && !(unaligned && cursor === undefined);
    return h(
      "li",
      "",
      swatch(one),
      h("span", "", one.label),
      h("b", "", isRead && level(value, y.unit ?? "number")),
    );
  });
  const where = h("li", "place", isSmoothed ? `${place}, smoothed` : place);
  return h("ul", { class: "key", "aria-live": isFocused && "polite" }, items, where);
}

function Chart({ given }: { given: ChartSpec }): Child {
  const spec = useMemo(() => {
    const means = given.series.map(({ smooth, x, y }) =>
      movingMean(y, smooth ? smoothingWindow(x.length) : 1),
    );
    return { ...given, means };
  }, [given]);
  const box = useRef<HTMLElement>(null);
  const drawing = useRef<Drawing>({ spec }).current;
  const [isNear, setNear] = useState(false);
  const [isFocused, setFocused] = useState(false);
  const [cursor, setCursor] = useState<number>();
  const redraw = (): void => {
    drawing.spec = spec;
    if (isNear && box.current) update(drawing, box.current, setCursor);
  };
  useLayoutEffect(redraw, [spec, isNear]);

  // A chart is drawn only when it nears the screen, so that the first ones appear quickly.
  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    if (element.getBoundingClientRect().top < window.innerHeight) setNear(true);
    const sight = new IntersectionObserver(
      (seen) => seen.some(({ isIntersecting }) => isIntersecting) && setNear(true),
      {
        rootMargin: "800px",
      },
    );
    const sizes = new ResizeObserver(
      () => element.clientWidth > 0 && drawing.plot?.setSize({ width: element.clientWidth, height }),
    );
    for (const observer of [sight, sizes]) observer.observe(element);
    return () => {
      for (const observer of [sight, sizes]) observer.disconnect();
      drawing.plot?.destroy();
    };
  }, []);

  const zoomOut = (): void => {
    drawing.zoom = undefined;
    redraw();
  };
  const plot = h("div", {
    ref: box,
    class: "plot",
    tabindex: 0,
    role: "img",
    "aria-label": `${spec.title}: ${spec.y.label} by ${spec.x.label}. The arrow keys read its values.`,
    style: { height: `${height}px` },
    on: {
      dblclick: zoomOut,
      pointerup: () => setTimeout(redraw),
      focus: () => setFocused(true),
      blur: () => {
        setFocused(false);
        drawing.plot?.setCursor({ left: -10, top: -10 });
      },
      keydown: (event) => {
        if (event.key === "Escape") zoomOut();
        else if (drawing.plot && moveCursor(drawing.plot, event.key, cursor)) event.preventDefault();
      },
    },
  });
  return card(spec.title, spec.how, plot, keyOf(spec, cursor, isFocused));
}

/** Undefined if no series has a value. */
export function chart(spec: ChartSpec): Part | undefined {
  const series = spec.series.filter(({ y }) => y.some(isFigure));
  if (series.every(({ guide }) => guide)) return undefined;
  return stateful(Chart, { key: spec.title, given: { ...spec, series } });
}
