// An evaluation's results in its folder.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { readLines, writeLines } from "../../base/json-lines.js";
import { readVersioned } from "../../store/formats.js";
import { writePortable } from "../../store/portable.js";
import type { EvalReport, ProblemRecord } from "./types.js";

const reportFile = "report.json";
const problemsFile = "problems.jsonl";

export const evaluationLayout = { report: reportFile, problems: problemsFile };

/** Whether `folder` holds a finished evaluation. */
export function isEvaluation(folder: string): boolean {
  return existsSync(join(folder, reportFile)) && existsSync(join(folder, problemsFile));
}

export function readReport(folder: string): EvalReport {
  return readVersioned(join(folder, reportFile), "evaluation report", "model");
}

export function readProblems(folder: string): ProblemRecord[] {
  return readLines(join(folder, problemsFile));
}

export function writeReport(report: EvalReport, problems: readonly ProblemRecord[]): void {
  writeLines(join(report.out, problemsFile), problems);
  writePortable(join(report.out, reportFile), report);
}
