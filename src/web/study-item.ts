import { join } from "node:path";
import { isHeld } from "../base/lock.js";
import { lockName } from "../store/folder.js";
import { isRun } from "../store/run-reader.js";
import { isCost } from "../study/endpoints.js";
import { lockOf, readStudyReport, studyLayout } from "../study/reader.js";
import type { StudyReport } from "../study/records.js";
import { confine, stampOf } from "./confine.js";
import type { Item } from "./item.js";
import type { Entry, StudyView } from "./protocol.js";
import { shownState } from "./state.js";

export class StudyItem implements Item {
  readonly kind = "study";
  readonly #folder: string;
  /** As of the last stamp. */
  #read?: { stamp: string; report: StudyReport | undefined };

  constructor(folder: string) {
    this.#folder = folder;
  }

  stamp(): string {
    const files = stampOf([this.#path("manifest"), this.#path("report")]);
    if (files !== this.#read?.stamp) this.#read = { stamp: files, report: readStudyReport(this.#folder) };
    const begun = this.#cellFolders().filter((folder) => isRun(folder)).length;
    return `${files},${begun},${this.#isRunning()}`;
  }

  describe(): ReturnType<Item["describe"]> {
    const report = this.#read?.report;
    const { cells = [], verdicts = [] } = report ?? {};
    const confirmed = verdicts.filter(({ verdict }) => verdict === "confirmed").length;
    const failed = cells.find(({ ending }) => ending?.how === "failed");
    const ending = failed?.ending && {
      ...failed.ending,
      reason: `cell ${failed.name}: ${failed.ending.reason}`,
    };
    return {
      ...shownState({ running: this.#isRunning(), finished: report?.finished === true, ending }),
      about: report?.question ?? "A study",
      progress: { done: cells.filter(({ state }) => state === "finished").length, all: cells.length },
      result: report?.finished ? `${confirmed} of ${verdicts.length} confirmed` : undefined,
      warnings: 0,
      deviations: report?.deviations.length,
    };
  }

  describeInner(folder: string, { comparisons = [], headline }: Entry): Partial<Entry> {
    const report = this.#read?.report;
    if (!report) return {};
    const [measure, set] = report.primary.split("@");
    return {
      superseded: !this.#cellFolders().includes(folder),
      headline:
        comparisons.find((one) => one.measure === measure && one.set === (set ?? one.set)) ?? headline,
    };
  }

  view(idOf: (folder: string) => string | undefined): StudyView {
    const report = readStudyReport(this.#folder);
    const runs = (report?.cells ?? []).flatMap(({ name, folder }) => {
      const id = idOf(join(this.#folder, folder));
      return id === undefined ? [] : [[name, id] as const];
    });
    return {
      kind: "study",
      report,
      runs: Object.fromEntries(runs),
      costs: (report?.endpoints ?? []).map(({ name }) => name).filter(isCost),
    };
  }

  #cellFolders(): string[] {
    return (this.#read?.report?.cells ?? []).map(({ folder }) => join(this.#folder, folder));
  }

  /** The study's own lock is held only while its files are written. Each cell has one while it trains. */
  #isRunning(): boolean {
    return [join(this.#folder, lockName), ...this.#cellFolders().map(lockOf)].some(isHeld);
  }

  #path(part: keyof typeof studyLayout): string {
    return confine(this.#folder, join(this.#folder, studyLayout[part]));
  }
}
