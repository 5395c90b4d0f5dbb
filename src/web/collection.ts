// Finds what there is to show under the given paths, and gives each an id. It looks again at every listing.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { at } from "../base/arrays.js";
import { codeOf, InputError, messageOf } from "../base/errors.js";
import { isEvaluation } from "../evaluate/report/files.js";
import { isRun, layout, pipelineFile } from "../store/run-reader.js";
import { isStudy } from "../study/reader.js";
import { EvaluationItem } from "./evaluation-item.js";
import type { Item } from "./item.js";
import type { Entry, ItemView } from "./protocol.js";
import { RunItem } from "./run-item.js";
import { StagesItem } from "./stages-item.js";
import { StudyItem } from "./study-item.js";

const deepest = 7;
const runsOwn = new Set<string>(Object.values(layout));
const mostFolders = 20_000;
const byName = new Intl.Collator("en", { numeric: true }).compare;

function open(folder: string): Item | undefined {
  if (isStudy(folder)) return new StudyItem(folder);
  // Its links make a folder of stages look like a run too.
  if (existsSync(join(folder, pipelineFile))) return new StagesItem(folder);
  if (isRun(folder)) return new RunItem(folder);
  return isEvaluation(folder) ? new EvaluationItem(folder) : undefined;
}

/** Links are not followed: they could lead anywhere. */
function foldersIn(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && !/^\.|^node_modules$|\.tmp$/.test(entry.name))
      .map(({ name }) => join(folder, name))
      .sort(byName);
  } catch (error) {
    if (["ENOENT", "EACCES", "EPERM"].includes(codeOf(error) ?? "")) return [];
    throw error;
  }
}

function commonFolder(folders: readonly string[]): string {
  let common = at(folders, 0);
  while (folders.some((folder) => relative(common, folder).split(sep)[0] === "..")) common = dirname(common);
  return common;
}

function resolveFolder(path: string): string {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (stat?.isDirectory()) return realpathSync.native(path);
  const fault = stat ? "is a file" : "does not exist";
  throw new InputError(
    `${path} ${fault}. Give the folder of a run, evaluation or study, or a folder of those.`,
  );
}

interface Found {
  item: Item;
  id: string;
  parent?: string;
  /** As of its stamp. */
  entry?: Entry;
}

export class Collection {
  readonly #roots: string[];
  /** By folder. */
  #found = new Map<string, Found>();

  constructor(paths: readonly string[]) {
    this.#roots = paths.map(resolveFolder);
    this.#scan();
  }

  /** One that can't be read is listed with the reason, and hides no other. */
  entries(): Entry[] {
    this.#scan();
    return [...this.#found.values()].map((found) => {
      const place = { id: found.id, kind: found.item.kind, parent: found.parent };
      try {
        const stamp = found.item.stamp();
        if (found.entry?.stamp !== stamp) found.entry = { ...place, stamp, ...found.item.describe() };
        return { ...found.entry, ...place };
      } catch (error) {
        return { ...place, stamp: "", state: "unreadable", about: messageOf(error), warnings: 0 };
      }
    });
  }

  view(id: string): ItemView {
    return this.item(id).view((folder) => this.#found.get(folder)?.id);
  }

  run(id: string): RunItem {
    const item = this.item(id);
    if (item instanceof RunItem) return item;
    throw new InputError(`${id} is not a run`);
  }

  item(id: string): Item {
    const found = [...this.#found.values()].find((each) => each.id === id);
    if (!found) throw new InputError(`Nothing named ${id} is among the folders that rlvr view was given.`);
    // This refuses any of its files that has come to lead outside.
    found.item.stamp();
    return found.item;
  }

  #scan(): void {
    const common = commonFolder(this.#roots);
    const base = open(common) ? dirname(common) : common;
    const found = new Map<string, Found>();
    let visited = 0;
    const visit = (folder: string, depth: number, parent?: string): void => {
      if (++visited > mostFolders) {
        throw new InputError(
          `${common} holds over ${mostFolders} folders. Give the folder that has the runs.`,
        );
      }
      const fresh = open(folder);
      const id = relative(base, folder).replaceAll(sep, "/");
      const known = this.#found.get(folder);
      if (fresh) {
        const kept = known?.item.kind === fresh.kind ? known : { item: fresh };
        found.set(folder, { ...kept, id, parent: parent ?? found.get(folder)?.parent });
      }
      if (fresh?.kind === "evaluation" || depth === deepest) return;
      // A run's own folders hold thousands of files, and nothing else to show.
      const inside = foldersIn(folder).filter(
        (inner) => fresh?.kind !== "run" || !runsOwn.has(basename(inner)),
      );
      for (const inner of inside) visit(inner, depth + 1, fresh ? id : parent);
    };
    for (const root of this.#roots) visit(root, 0);
    this.#found = found;
  }
}
