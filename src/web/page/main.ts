// The page: it draws what the address names, and again whenever that has changed on disk.
import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/cards.css";
import "./styles/charts.css";
import "./styles/completions.css";
import { render } from "preact";
import { messageOf } from "../../base/errors.js";
import type { Catalog, Entry } from "../protocol.js";
import { type Child, h } from "./dom.js";
import { evaluationTabs } from "./evaluation.js";
import { home } from "./home.js";
import { addressOfTab, arriveAt, restoreScroll, watchScrolling } from "./place.js";
import { href, route, wasReplaced } from "./route.js";
import { runTabs } from "./run/index.js";
import { sidebar } from "./sidebar.js";
import { source, viewOf } from "./source.js";
import { stagesTabs } from "./stages.js";
import { studyTabs } from "./study.js";
import { themeButton, watchTheme } from "./theme.js";
import { type Context, entryTags, notice, stateTag, type Tab } from "./widgets.js";

/** The least pause between two looks. After a slow one it is longer, to leave the cores to training. */
const pause = { milliseconds: 1500, timesTheLast: 8 };

const root = document.body.appendChild(document.createElement("div"));

let catalog: Catalog = { entries: [] };
/** Why the last look at the server failed, if it did. */
let outage: string | undefined;
/** Counts outages, so that lists which failed in one ask again. */
let connection = 0;
/** What is on the page, and the stamps of all that it was drawn from. */
let shown: { entry?: Entry; tabs: Tab[]; tab?: Tab; body?: Child; place: string; stamps: string } = {
  tabs: [],
  place: "",
  stamps: "",
};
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

function heading(): Child {
  const { entry, tabs, tab: current } = shown;
  if (!entry) return h("h1", "", "All results");
  const links = tabs.map((tab) =>
    h("a", { href: addressOfTab(entry.id, tab.name), "aria-current": tab === current && "page" }, tab.name),
  );
  return [
    h("div", "title", h("h1", "", entry.id), stateTag(entry), entryTags(entry)),
    entry.state !== "unreadable" && entry.kind !== "study" && h("p", "how", entry.about),
    entry.ending && h("p", entry.state === "failed" ? "notice bad" : "how", entry.ending),
    entry.resume && h("p", "how", "To go on from its last checkpoint: ", h("code", "", entry.resume)),
    links.length > 1 && h("nav", { class: "tabs", "aria-label": "Views" }, links),
  ];
}

function status(): Child {
  const { exportedAt } = catalog;
  if (outage) return h("span", "bad", outage);
  return exportedAt
    ? h("span", "", `Saved ${new Date(exportedAt).toLocaleString()}`)
    : h("span", "pulse", "Live");
}

function paint(): void {
  const { entries } = catalog;
  const skip = { type: "button", class: "skip", on: { click: () => root.querySelector("main")?.focus() } };
  const bar = h(
    "header",
    "top",
    h("button", skip, "Skip to the content"),
    h("a", { class: "brand", href: "#" }, "rlvr"),
    h("span", { class: "status", role: "status" }, status()),
    themeButton(),
  );
  const nav = h(
    "nav",
    { class: "side", "aria-label": "Runs", hidden: entries.length < 2 },
    sidebar(entries, shown.entry),
  );
  const content = h("div", { class: "column", key: shown.place }, shown.body);
  render(
    [bar, h("div", "frame", nav, h("main", { tabindex: -1 }, h("div", "heading", heading()), content))],
    root,
  );
}

async function draw(cause: "reader" | "history" | "data"): Promise<void> {
  const { entries } = catalog;
  const tops = entries.filter(({ parent }) => parent === undefined);
  // The only entry goes into the address, so that the reader stays on it when a second one appears.
  if (!route().has("id") && tops.length === 1)
    history.replaceState(null, "", href({ id: tops[0]?.id }, route()));
  const id = route().get("id") ?? undefined;
  const entry = entries.find((each) => each.id === id);
  const used = entries.filter(
    (each) => !entry || each === entry || each.parent === id || route().has("with", each.id),
  );
  const stamps = `${connection} ${entries.length} ${used.map(({ stamp, about }) => stamp || about)}`;
  if (cause === "data" && stamps === shown.stamps) return paint();

  const ticket = ++latest;
  let tabs: Tab[] = [];
  let tab: Tab | undefined;
  let body: Child;
  try {
    if (id !== undefined && !entry) throw new Error(`Nothing named ${id} is here.`);
    if (entry?.state === "unreadable") throw new Error(entry.about);
    tabs = entry ? await tabsOf({ entry, entries, version: `${connection} ${entry.stamp}` }) : [];
    tab = tabs.find(({ name }) => name.toLowerCase() === route().get("tab")) ?? tabs[0];
    body = tab ? await tab.draw() : home(tops);
  } catch (error) {
    tab = undefined;
    body = [notice(messageOf(error), "bad"), !entry && home(tops)];
  }
  if (ticket !== latest) return;
  const place = `${id} ${tab?.name}`;
  const hadFocus = document.activeElement !== document.body;
  arriveAt(id, tab?.name, place !== shown.place || cause === "history");
  shown = { entry, tabs, tab, body, place, stamps };
  document.title = [entry?.id, tabs.length > 1 && tab?.name, "rlvr"].filter(Boolean).join(" · ");
  paint();
  restoreScroll();
  if (hadFocus && document.activeElement === document.body)
    root.querySelector("main")?.focus({ preventScroll: true });
}

async function follow(): Promise<void> {
  const started = performance.now();
  try {
    if (!document.hidden || latest === 0) {
      catalog = await source.catalog();
      outage = undefined;
      await draw("data");
    }
    if (catalog.exportedAt) return;
  } catch (error) {
    if (!outage) connection++;
    outage = messageOf(error);
    paint();
  }
  setTimeout(
    follow,
    Math.max(pause.milliseconds, pause.timesTheLast * Math.min(2000, performance.now() - started)),
  );
}

watchScrolling();
watchTheme(() => draw("reader"));
window.addEventListener("hashchange", () => draw(wasReplaced() ? "reader" : "history"));
void follow();
