// A study's report, from its manifest and whichever of its cells have finished.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { resolveConfig } from "../config/train.js";
import { currentFormat } from "../store/formats.js";
import { isRun, RunReader } from "../store/run-reader.js";
import type { Ending } from "../store/run-records.js";
import { analyse } from "./analyse.js";
import { isShare, type Reading, readEndpoints } from "./endpoints.js";
import { overlapsOf } from "./fairness.js";
import { deviationsOf } from "./freeze.js";
import type { Cell, Plan } from "./plan.js";
import type { CellReport, Design, Deviation, StudyManifest, StudyReport, VerdictReport } from "./records.js";

export function stateOf(folder: string): CellReport["state"] {
  if (!isRun(folder)) return "waiting";
  return new RunReader(folder).summary() ? "finished" : "started";
}

/** Why a cell's last attempt failed. It lies beside the run, which may have failed before it had a folder. */
export function failureFileOf(folder: string): string {
  return `${folder}.failure.json`;
}

function historyOf(folder: string, state: CellReport["state"]): Pick<CellReport, "ending" | "warnings"> {
  const run = state === "waiting" ? undefined : new RunReader(folder);
  const failure =
    state !== "finished" && existsSync(failureFileOf(folder))
      ? (readJson(failureFileOf(folder)) as Ending)
      : undefined;
  return { ending: failure ?? run?.ending(), warnings: run?.summary()?.warnings ?? run?.warnings() };
}

interface Finished {
  history: Pick<CellReport, "ending" | "warnings">;
  name: string;
  readings: Map<string, Reading>;
  /** What no setting of the design fixes, and may still move a result. */
  conditions: string;
}

/** An amendment may add predictions and endpoints. It can't withdraw the frozen ones, or move the primary. */
function withFrozen(design: Design, frozen: Design): Design {
  const later = design.predictions.filter(
    (each) => !frozen.predictions.some((one) => isDeepStrictEqual(one, each)),
  );
  return {
    ...design,
    primary: frozen.primary,
    endpoints: [...new Set([...frozen.endpoints, ...design.endpoints])],
    predictions: [...frozen.predictions, ...later],
  };
}

/** A mean over seeds hides one that collapsed, and the verdict would then pass for a fact about the arm. */
function withTroubledCells(verdict: VerdictReport, cells: readonly CellReport[]): VerdictReport {
  const collapsed = cells.filter(
    ({ arm, warnings = [] }) =>
      [verdict.arm, verdict.against].includes(arm) &&
      warnings.some(({ kind }) => ["collapse", "divergence", "mode-collapse"].includes(kind)),
  );
  if (collapsed.length === 0) return verdict;
  const names = collapsed.map(({ name }) => name).join(", ");
  return {
    ...verdict,
    sentence: `${verdict.sentence} Training broke down in ${names}, and these figures include that: see each seed.`,
  };
}

function mixedConditions(cells: Finished[]): Deviation[] {
  const kinds = [...groupBy(cells, (cell) => cell.conditions)];
  const each = kinds.map(
    ([conditions, some]) => `${some.map(({ name }) => name).join(", ")} with ${conditions}`,
  );
  return kinds.length > 1 ? [{ message: `Cells ran under different conditions: ${each.join("; ")}.` }] : [];
}

/** Reads each finished cell once, however often the report is made. */
export class ReportMaker {
  readonly #folder: string;
  readonly #plan: Plan;
  readonly #frozen: Design;
  readonly #design: Design;
  readonly #finished = new Map<string, Finished>();

  constructor(folder: string, plan: Plan, frozen: Design) {
    this.#folder = folder;
    this.#plan = plan;
    this.#frozen = frozen;
    this.#design = withFrozen(plan.design, frozen);
  }

  report(manifest: StudyManifest): StudyReport {
    const design = this.#design;
    const all = this.#plan.cells.map((cell) => this.#visit(cell));
    const { followed, ...findings } = analyse({
      design,
      frozenPredictions: this.#frozen.predictions,
      studyContrasts: this.#plan.studyContrasts,
      read: (arm, seed, endpoint) => this.#finished.get(`${arm}@${seed}`)?.readings.get(endpoint),
    });
    const cells = all.filter(({ stage, arm }) => stage === "first" || followed.has(arm));
    const counted = cells.flatMap(({ name }) => this.#finished.get(name) ?? []);
    return {
      format: currentFormat,
      question: design.question,
      frozenAt: manifest.frozen.at,
      hash: manifest.frozen.hash,
      finished: counted.length === cells.length,
      primary: design.primary,
      endpoints: design.endpoints.map((name) => ({ name, unit: isShare(name) ? "share" : "number" })),
      seeds: design.seeds,
      deviations: [
        ...deviationsOf(manifest),
        ...mixedConditions(counted),
        ...overlapsOf(this.#plan).map((message) => ({ message })),
      ],
      cells,
      ...findings,
      verdicts: findings.verdicts.map((verdict) => withTroubledCells(verdict, cells)),
    };
  }

  #visit({ config, essentialHash: _, tags, ...cell }: Cell): CellReport {
    const known = this.#finished.get(cell.name);
    if (known) return { ...cell, state: "finished", ...known.history };
    const folder = join(this.#folder, cell.folder);
    const state = stateOf(folder);
    const history = historyOf(folder, state);
    if (state !== "finished") return { ...cell, state, ...history };
    const run = new RunReader(folder);
    const { versions, device, precision } = run.manifest();
    const [taken, planned] = [run.metrics().length, resolveConfig(config).steps];
    if (taken !== planned) {
      throw new InputError(
        `${folder} has ${taken} steps where the study gives it ${planned}. Move it out of the study, and the cell will run again.`,
      );
    }
    const conditions = `rlvr-ts ${versions["rlvr-ts"]} on ${device.replace(/:\d+$/, "")} in ${precision}`;
    this.#finished.set(cell.name, {
      name: cell.name,
      readings: readEndpoints(run, this.#design, { arm: cell.arm, tags }),
      conditions,
      history,
    });
    return { ...cell, state, ...history };
  }
}
