// Runs a study: freeze the design, train the cells that are called for, and report after each.

import { rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { range } from "../base/arrays.js";
import { InputError, messageOf, parseInput, RunError } from "../base/errors.js";
import { writeJson } from "../base/files.js";
import type { Reporter } from "../base/progress.js";
import { functionsIn } from "../config/content.js";
import { failedWith, writeEnding } from "../store/ending.js";
import { openFolder } from "../store/folder.js";
import { isTaken, trainCell, trainCellApart } from "./cell.js";
import type { StudySettings } from "./config.js";
import { overlapsOf, powerWarning, refuseSpoiledArms } from "./fairness.js";
import { deviationsOf, isCurrent, register } from "./freeze.js";
import { type Cell, checkRewardsAndEndpoints, type Plan, planStudy } from "./plan.js";
import { isStudy, readStudyManifest, studyLayout } from "./reader.js";
import type { StudyReport } from "./records.js";
import { failureFileOf, ReportMaker } from "./report.js";

export interface StudyControls {
  /** Cells to train at once. They divide the cores between them. */
  jobs?: number;
  /** Train only this cell, given by its index or as ARM@SEED. Many processes may do so in one folder at once. */
  cell?: number | string;
  /** False freezes the design and reports on what has finished, and trains nothing. */
  run?: boolean;
}

export interface StudyResult extends StudyReport {
  out: string;
}

const jobsSchema = z.int("expected a whole number from 1").min(1).optional();

/** A study's folder, which other processes may be writing too. */
class OpenStudy {
  #maker: ReportMaker | undefined;

  constructor(
    readonly out: string,
    readonly plan: Plan,
    readonly reporter: Reporter,
  ) {}

  async register(): Promise<void> {
    const { out, plan, reporter } = this;
    const isNew = !isCurrent(out, plan.design);
    if (isNew) await checkRewardsAndEndpoints(plan, reporter);
    if (!isStudy(out)) refuseSpoiledArms(plan);
    for (const message of [...overlapsOf(plan), (isNew && powerWarning(plan)) || []].flat())
      reporter.onWarning?.(message);

    const manifest = await this.#locked(() => register(out, plan.design));
    if (!isNew) return;
    const latest = deviationsOf(manifest).filter(({ at }) => at === manifest.amendments.at(-1)?.at);
    for (const { message } of latest) reporter.onWarning?.(`a deviation from the frozen design. ${message}`);
    if (latest.length === 0) reporter.onProgress?.(`Frozen as ${manifest.frozen.hash}`, { transient: false });
  }

  report(): Promise<StudyReport> {
    return this.#locked(() => {
      const manifest = readStudyManifest(this.out);
      this.#maker ??= new ReportMaker(this.out, this.plan, manifest.frozen.design);
      const report = this.#maker.report(manifest);
      // Another process may have amended the design since, and its report is then the one to keep.
      if (isCurrent(this.out, this.plan.design)) writeJson(join(this.out, studyLayout.report), report);
      return report;
    });
  }

  async #locked<T>(action: () => T): Promise<T> {
    const folder = { manifest: studyLayout.manifest, noun: "a study", resume: true, wait: true };
    const release = await openFolder(this.out, folder, { onProgress: this.reporter.onProgress });
    try {
      return action();
    } finally {
      release();
    }
  }
}

function findCell({ cells }: Plan, wanted: number | string): Cell {
  const cell = cells.find(({ index, name }) => String(index) === String(wanted) || name === wanted);
  if (cell) return cell;
  throw new InputError(
    `cell: there is no cell ${wanted}. Give an index from 0 to ${cells.length - 1}, or a name such as ${cells[0]?.name}.`,
  );
}

function coresAllowed(): number {
  return Math.min(availableParallelism(), Number(process.env.RLVR_THREADS) || Number.POSITIVE_INFINITY);
}

/** Each cell holds its own copy of the model, so by default they take turns. */
function settleJobs(plan: Plan, jobs: number, reporter: Reporter): number {
  const configs = [...new Map(plan.cells.map(({ arm, config }) => [arm, config])).values()];
  if (jobs > 1 && functionsIn(configs).length > 0) {
    throw new InputError(
      "jobs: cells that run side by side have a process each, which a function given in code can't reach. " +
        "Put it in a module and give its path, or use one job.",
    );
  }
  const cores = availableParallelism();
  if (jobs > cores) reporter.onWarning?.(`jobs: there are ${cores} cores, so ${cores} cells run at once`);
  return Math.min(jobs, cores);
}

/** Trains `cells`, going on past any that fail. Returns the failures. */
async function trainAll(study: OpenStudy, cells: Cell[], jobs: number, wait: boolean): Promise<Error[]> {
  const { signal, onProgress, onWarning } = study.reporter;
  const queue = [...cells];
  const failures: Error[] = [];
  const warned = new Set<string>();
  let done = 0;
  const trainOne = async ({ name, arm, seed, config, essentialHash, folder }: Cell): Promise<void> => {
    const share = Math.max(1, Math.floor(coresAllowed() / jobs));
    const threads = jobs > 1 ? { threads: Math.min(share, Number(config.threads ?? share)) } : {};
    const job = {
      config: { ...config, ...threads },
      essentialHash,
      out: join(study.out, folder),
      wait,
      labels: { study: basename(study.out), arm, seed: String(seed) },
      firstReleaseSplit: study.plan.firstReleaseSplit,
    };
    rmSync(failureFileOf(job.out), { force: true });
    await (jobs > 1 ? trainCellApart : trainCell)(job, {
      signal,
      onProgress: (message, options) => onProgress?.(`${name}: ${message}`, options),
      onWarning: (message) => {
        // An arm's seeds give one warning with different figures. Each run keeps its own.
        const kind = arm + message.replace(/[\d.]+/g, "");
        if (!warned.has(kind)) onWarning?.(`${name}: ${message}`);
        warned.add(kind);
      },
    });
    if (!signal?.aborted)
      onProgress?.(`${name} has finished (${++done} of ${cells.length})`, { transient: false });
  };
  const postponed = new Set<Cell>();
  const work = async (): Promise<void> => {
    for (let cell = queue.shift(); cell && !signal?.aborted; cell = queue.shift()) {
      const { name, folder } = cell;
      // Another process on the same study has it. It is waited for only once the free cells are done.
      if (wait && !postponed.has(cell) && (await isTaken(join(study.out, folder)))) {
        postponed.add(cell);
        queue.push(cell);
        continue;
      }
      await trainOne(cell).catch((error: unknown) => {
        if (signal?.aborted) return;
        writeEnding(failureFileOf(join(study.out, folder)), failedWith(error));
        failures.push(
          new (error instanceof InputError ? InputError : RunError)(`${name}: ${messageOf(error)}`),
        );
        if (queue.length > 0) onWarning?.(`${name} failed, and the other cells go on: ${messageOf(error)}`);
      });
      await study.report();
    }
  };
  await Promise.all(range(jobs).map(work));
  return failures;
}

function failure([first, ...others]: Error[]): Error | undefined {
  if (!first || others.length === 0) return first;
  first.message += `\n${others.length} more cell(s) failed. Those that finished are kept: run the study again to go on.`;
  return first;
}

export async function runStudy(
  settings: StudySettings & { out: string },
  controls: StudyControls,
  reporter: Reporter,
): Promise<StudyResult> {
  const { jobs: askedJobs, cell: askedCell, run = true } = controls;
  const { signal, onProgress } = reporter;
  const wanted = parseInput(jobsSchema, askedJobs, "jobs") ?? 1;
  const plan = await planStudy(settings, reporter);
  const only = askedCell === undefined ? undefined : findCell(plan, askedCell);
  const jobs = only ? 1 : settleJobs(plan, wanted, reporter);
  const open = new OpenStudy(resolve(settings.out), plan, reporter);
  await open.register();

  for (;;) {
    const report = await open.report();
    const due = new Set(report.cells.filter(({ state }) => state !== "finished").map(({ index }) => index));
    const cells = (only ? [only] : plan.cells).filter(({ index }) => due.has(index));
    if (only && !report.cells.some(({ index }) => index === only.index))
      onProgress?.(`${only.name} is not called for: no candidate needs it so far`, { transient: false });
    if (!run || cells.length === 0 || signal?.aborted) return { out: open.out, ...report };
    const failed = failure(await trainAll(open, cells, jobs, !only));
    if (failed) throw failed;
  }
}
