// Where the data comes from: the server, or the blocks of JSON inside an exported file.

import type { ProblemComparison } from "../../stats/problems.js";
import {
  type Answer,
  blockName,
  type Catalog,
  type Entry,
  type Group,
  type GroupPage,
  type GroupQuery,
  type ItemView,
  type ProblemPage,
  type ProblemQuery,
  type RivalQuery,
  type RunView,
} from "../protocol.js";
import { compareAnswers, findGroups, findProblems } from "../search.js";

interface Source {
  catalog(): Promise<Catalog>;
  item(id: string): Promise<ItemView>;
  groups(id: string, query: GroupQuery): Promise<GroupPage>;
  problems(id: string, query: ProblemQuery): Promise<ProblemPage>;
  rival(id: string, query: RivalQuery): Promise<ProblemComparison | null>;
}

async function ask<Reply>(what: string, id = "", query: object = {}): Promise<Reply> {
  const reply = await fetch(`api/${what}?${new URLSearchParams({ id, query: JSON.stringify(query) })}`).catch(
    () => {
      throw new Error("rlvr view is not answering. Start it again, and this page will go on.");
    },
  );
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

const server: Source = {
  catalog: () => ask("catalog"),
  item: (id) => ask("item", id),
  groups: (id, query) => ask("groups", id, query),
  problems: (id, query) => ask("problems", id, query),
  rival: (id, query) => ask("rival", id, query),
};

function block<Value>(...name: (string | number)[]): Value {
  return JSON.parse(document.getElementById(blockName(...name))?.textContent ?? "[]");
}

const file: Source = {
  catalog: async () => block("catalog"),
  item: async (id) => block("item", id),
  async groups(id, query) {
    const { kept } = (await (views.get(id)?.view ?? file.item(id))) as RunView;
    return findGroups(kept?.steps ?? [], (step) => block<Group[]>("groups", id, step), query);
  },
  problems: async (id, query) =>
    findProblems((step) => block<Answer[]>("answers", id, step, query.set), query),
  rival: async (id, { set, step, other, otherStep }) =>
    compareAnswers(block("answers", id, step, set), block("answers", other, otherStep, set)),
};

export const source = document.getElementById(blockName("catalog")) ? file : server;

const views = new Map<string, { stamp: string; view: Promise<ItemView> }>();

/** Fetched again only once the entry has changed. */
export function viewOf({ id, stamp }: Entry): Promise<ItemView> {
  const known = views.get(id);
  if (known?.stamp === stamp) return known.view;
  const view = source.item(id);
  views.set(id, { stamp, view });
  view.catch(() => views.delete(id));
  return view;
}
