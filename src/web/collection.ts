// Finds what there is to show under the given paths, and gives each an id. It looks again at every listing.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { at, groupBy, sum } from "../base/arrays.js";
import { codeOf, InputError, messageOf } from "../base/errors.js";
import { shellPath } from "../base/paths.js";
import { isEvaluation } from "../evaluate/report/files.js";
import { isRun, layout, pipelineFile, tuneFile } from "../store/run-reader.js";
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

/** Commands write under `runs` by default, so what is not there yet is waited for. Anything else is a typing error. */
function checkFolder(path: string): void {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (stat ? stat.isDirectory() : relative(".", path).split(sep)[0] === "runs") return;
  const fault = stat ? "is a file" : "does not exist";
  throw new InputError(
    `${path} ${fault}. Give the folder of a run, evaluation or study, or a folder of those.`,
  );
}

/** A stage, a cell or a candidate of `tune` goes on with what holds it. */
function resumeCommand(folder: string, { kind, state, parent }: Entry): string | undefined {
  if (parent !== undefined || (state !== "stopped" && state !== "failed")) return undefined;
  if (existsSync(join(folder, "..", tuneFile))) return undefined;
  const out = shellPath(relative(".", folder));
  return kind === "study" ? `rlvr study FILE --out ${out}` : `rlvr train --resume --out ${out}`;
}

interface Found {
  item: Item;
  id: string;
  parent?: string;
  /** The parent's folder. */
  holder?: string;
  /** As of its stamp. */
  entry?: Entry;
}

export class Collection {
  readonly #paths: string[];
  /** Those that exist, with their links resolved once and for all. */
  readonly #roots = new Map<string, string>();
  /** By folder. */
  #found = new Map<string, Found>();

  constructor(paths: readonly string[]) {
    paths.forEach(checkFolder);
    this.#paths = paths.map((path) => resolve(path));
    this.#scan();
  }

  /** One that can't be read is listed with the reason, and hides no other. */
  entries(): Entry[] {
    this.#scan();
    const entries = [...this.#found].map(([folder, found]): Entry => {
      const place = { id: found.id, kind: found.item.kind, parent: found.parent };
      try {
        const stamp = found.item.stamp();
        if (found.entry?.stamp !== stamp) found.entry = { ...place, stamp, ...found.item.describe() };
        const entry = { ...found.entry, ...place };
        const holder = found.holder && this.#found.get(found.holder)?.item;
        const added = entry.kind === "run" && holder ? holder.describeInner?.(folder, entry) : undefined;
        return { ...entry, resume: resumeCommand(folder, entry), ...added };
      } catch (error) {
        return { ...place, stamp: "", state: "unreadable", about: messageOf(error), warnings: 0 };
      }
    });
    const counted = entries.filter(({ kind, superseded }) => kind === "run" && !superseded);
    const inner = groupBy(counted, ({ parent }) => parent);
    return entries.map((entry) => ({
      ...entry,
      warnings: entry.warnings + sum((inner.get(entry.id) ?? []).map(({ warnings }) => warnings)),
    }));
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
    for (const path of this.#paths)
      if (!this.#roots.has(path) && existsSync(path)) this.#roots.set(path, realpathSync.native(path));
    const roots = this.#paths.map((path) => this.#roots.get(path) ?? path);
    const common = commonFolder(roots);
    const base = open(common) ? dirname(common) : common;
    const found = new Map<string, Found>();
    let visited = 0;
    const visit = (folder: string, depth: number, outer?: string): void => {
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
        const holder = outer ?? found.get(folder)?.holder;
        found.set(folder, { ...kept, id, holder, parent: holder && found.get(holder)?.id });
      }
      if (fresh?.kind === "evaluation" || depth === deepest) return;
      // A run's own folders hold thousands of files, and nothing else to show.
      const inside = foldersIn(folder).filter(
        (inner) => fresh?.kind !== "run" || !runsOwn.has(basename(inner)),
      );
      for (const inner of inside) visit(inner, depth + 1, fresh ? folder : outer);
    };
    for (const root of roots) visit(root, 0);
    this.#found = found;
  }
}
