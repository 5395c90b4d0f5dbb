import { join } from "node:path";
import { isHeld } from "../base/lock.js";
import { lockName } from "../store/folder.js";
import { readStudyReport, studyLayout } from "../study/reader.js";
import { confine, stampOf } from "./confine.js";
import type { Item } from "./item.js";
import type { StudyView } from "./protocol.js";

export class StudyItem implements Item {
  readonly kind = "study";
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  stamp(): string {
    return `${stampOf([this.#path("manifest"), this.#path("report")])},${isHeld(join(this.#folder, lockName))}`;
  }

  describe(): ReturnType<Item["describe"]> {
    const report = readStudyReport(this.#folder);
    const { cells = [], verdicts = [] } = report ?? {};
    const confirmed = verdicts.filter(({ verdict }) => verdict === "confirmed").length;
    return {
      state: report?.finished ? "finished" : isHeld(join(this.#folder, lockName)) ? "running" : "stopped",
      about: report?.question ?? "A study",
      progress: { done: cells.filter(({ state }) => state === "finished").length, all: cells.length },
      result: report?.finished ? `${confirmed} of ${verdicts.length} confirmed` : undefined,
      warnings: report?.deviations.length ?? 0,
    };
  }

  view(idOf: (folder: string) => string | undefined): StudyView {
    const report = readStudyReport(this.#folder);
    const runs = (report?.cells ?? []).flatMap(({ name, folder }) => {
      const id = idOf(join(this.#folder, folder));
      return id === undefined ? [] : [[name, id] as const];
    });
    return { kind: "study", report, runs: Object.fromEntries(runs) };
  }

  #path(part: keyof typeof studyLayout): string {
    return confine(this.#folder, join(this.#folder, studyLayout[part]));
  }
}
