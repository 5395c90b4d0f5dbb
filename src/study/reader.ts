// The layout of a study's folder, and reading it. A study can be read while it runs.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { readVersioned } from "../store/formats.js";
import type { StudyManifest, StudyReport } from "./records.js";

export const studyLayout = {
  manifest: "study.json",
  report: "report.json",
  cells: "cells",
} as const;

/** The lock of the cell in the folder `out`, which is held while some process trains it. */
export function lockOf(out: string): string {
  return `${out}.lock`;
}

export function isStudy(folder: string): boolean {
  return existsSync(join(folder, studyLayout.manifest));
}

export function readStudyManifest(folder: string): StudyManifest {
  if (!isStudy(folder)) throw new InputError(`${folder} is not a study: it has no ${studyLayout.manifest}`);
  return readVersioned(join(folder, studyLayout.manifest), "study", "frozen");
}

/** The report as it stood when a cell last ended. Undefined in the moment between the freeze and the first. */
export function readStudyReport(folder: string): StudyReport | undefined {
  readStudyManifest(folder);
  const file = join(folder, studyLayout.report);
  return existsSync(file) ? readVersioned<StudyReport>(file, "study report", "verdicts") : undefined;
}
