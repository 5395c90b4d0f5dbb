// The page: it draws what the address names, and again whenever that has changed on disk.
import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/cards.css";
import "./styles/charts.css";
import "./styles/completions.css";
import { messageOf } from "../../base/errors.js";
import type { Catalog, Entry } from "../protocol.js";
import { forgetZoom, sweepCharts } from "./chart.js";
import { type Child, fill, h, refill } from "./dom.js";
import { evaluationTabs } from "./evaluation.js";
import { home } from "./home.js";
import { href, route } from "./route.js";
import { runTabs } from "./run/index.js";
import { sidebar } from "./sidebar.js";
import { source, viewOf } from "./source.js";
import { stagesTabs } from "./stages.js";
import { studyTabs } from "./study.js";
import { themeButton } from "./theme.js";
import { button, type Context, notice, stateTag, type Tab } from "./widgets.js";

/** The least pause between two looks. After a slow one it is longer, to leave the cores to training. */
const pause = { milliseconds: 1500, timesTheLast: 8 };

const status = h("span", { class: "status", role: "status" });
const nav = h("nav", { class: "side", "aria-label": "Runs" });
const heading = h("div", "heading");
const content = h("div", "column");
const main = h("main", { tabindex: -1 }, heading, content);

let catalog: Catalog = { entries: [] };
/** What `content` shows: the entry and tab, the stamps of all that it is drawn from, and whether it keeps still. */
let drawn = { place: "", stamps: "", still: false };
let latest = 0;

async function tabsOf(context: Context): Promise<Tab[]> {
  const view = await viewOf(context.entry);
  switch (view.kind) {
    case "run":
      return runTabs(context, view);
    case "evaluation":
      return evaluationTabs(context, view);
    case "stages":
      return stagesTabs(context, view);
    case "study":
      return studyTabs(context, view);
  }
}

function headingOf(entry: Entry | undefined, tabs: readonly Tab[], current: Tab | undefined): Child {
  if (!entry) return h("h1", "", "All results");
  const links = tabs.map((tab) => {
    const to = href({ id: entry.id, tab: tab.name.toLowerCase(), with: route().getAll("with") });
    return h("a", { href: to, "aria-current": tab === current && "page" }, tab.name);
  });
  return [
    h("div", "title", h("h1", "", entry.id), stateTag(entry)),
    entry.state !== "unreadable" && entry.kind !== "study" && h("p", "how", entry.about),
    entry.ending && h("p", entry.state === "failed" ? "bad" : "how", entry.ending),
    links.length > 1 && h("nav", { class: "tabs", "aria-label": "Views" }, links),
  ];
}

async function draw(cause: "reader" | "data"): Promise<void> {
  const { entries } = catalog;
  const tops = entries.filter(({ parent }) => parent === undefined);
  const id = route().get("id") ?? (tops.length === 1 ? tops[0]?.id : undefined);
  const entry = entries.find((each) => each.id === id);
  const used = entries.filter(
    (each) => !entry || each === entry || each.parent === id || route().has("with", each.id),
  );
  const stamps = `${entries.length} ${used.map(({ stamp, about }) => stamp || about)}`;
  nav.hidden = entries.length < 2;
  refill(nav, sidebar(entries, entry));
  // A list that the reader has dropped open would be closed by a redraw.
  if (cause === "data" && (stamps === drawn.stamps || isChoosing())) return;

  const ticket = ++latest;
  let tabs: Tab[] = [];
  let tab: Tab | undefined;
  let body: Child;
  let keep = false;
  try {
    if (id !== undefined && !entry) throw new Error(`Nothing named ${id} is here.`);
    if (entry?.state === "unreadable") throw new Error(entry.about);
    tabs = entry ? await tabsOf({ entry, entries }) : [];
    if (ticket !== latest) return;
    tab = tabs.find(({ name }) => name.toLowerCase() === route().get("tab")) ?? tabs[0];
    keep = cause === "data" && drawn.still && drawn.place === `${id} ${tab?.name}`;
    if (!keep) body = tab ? await tab.draw() : home(tops);
  } catch (error) {
    tab = undefined;
    body = [notice(messageOf(error), "bad"), !entry && home(tops)];
  }
  if (ticket !== latest) return;
  const place = `${id} ${tab?.name}`;
  const moved = place !== drawn.place;
  if (moved) forgetZoom();
  const hadFocus = document.activeElement !== document.body;
  document.title = [entry?.id, tabs.length > 1 && tab?.name, "rlvr"].filter(Boolean).join(" · ");
  refill(heading, headingOf(entry, tabs, tab));
  if (!keep) refill(content, body);
  if (moved) window.scrollTo(0, 0);
  if (hadFocus && document.activeElement === document.body) main.focus({ preventScroll: true });
  drawn = { place, stamps, still: tab?.still === true };
  sweepCharts();
}

function isChoosing(): boolean {
  return CSS.supports("selector(:open)") && content.querySelector("select:open") !== null;
}

async function follow(): Promise<void> {
  const started = performance.now();
  try {
    if (!document.hidden || latest === 0) {
      catalog = await source.catalog();
      await draw(drawn.place ? "data" : "reader");
    }
    const { exportedAt } = catalog;
    const words = exportedAt ? `Saved ${new Date(exportedAt).toLocaleString()}` : "Live";
    if (status.textContent !== words) fill(status, h("span", exportedAt ? "" : "pulse", words));
    if (exportedAt) return;
  } catch (error) {
    fill(status, h("span", "bad", messageOf(error)));
    drawn.stamps = "";
  }
  setTimeout(
    follow,
    Math.max(pause.milliseconds, pause.timesTheLast * Math.min(2000, performance.now() - started)),
  );
}

const skip = button("Skip to the content", () => main.focus());
skip.className = "skip";
const bar = h(
  "header",
  "top",
  skip,
  h("a", { class: "brand", href: "#" }, "rlvr"),
  status,
  themeButton(() => draw("reader")),
);
nav.hidden = true;
document.body.append(bar, h("div", "frame", nav, main));
window.addEventListener("hashchange", () => draw("reader"));
void follow();
