// Freezing a design before the first run, and saying how each later one differs from it.

import { join } from "node:path";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { writeJson } from "../base/files.js";
import { describeDifferences } from "../base/objects.js";
import { hashOf } from "../config/content.js";
import { currentFormat } from "../store/formats.js";
import { isStudy, readStudyManifest, studyLayout } from "./reader.js";
import type { Design, Deviation, Registration, StudyManifest } from "./records.js";
import { describePrediction } from "./sentences.js";

export function registrationsOf({ frozen, amendments }: StudyManifest): Registration[] {
  return [frozen, ...amendments];
}

/** Whether this is the design that the folder was last run under. */
export function isCurrent(folder: string, design: Design): boolean {
  return isStudy(folder) && at(registrationsOf(readStudyManifest(folder)), -1).hash === hashOf(design);
}

/** Freezes the design, or records it as an amendment. The caller holds the folder's lock. */
export function register(folder: string, design: Design): StudyManifest {
  const file = join(folder, studyLayout.manifest);
  const registration = { at: new Date().toISOString(), hash: hashOf(design), design };
  if (!isStudy(folder)) {
    writeJson(file, { format: currentFormat, frozen: registration, amendments: [] } satisfies StudyManifest);
  }
  const manifest = readStudyManifest(folder);
  if (registrationsOf(manifest).some(({ hash, design }) => hashOf(design) !== hash)) {
    throw new InputError(
      `${file} has been edited, and no longer matches its hash. Restore it, and make changes in the study's own file.`,
    );
  }
  if (isCurrent(folder, design)) return manifest;
  manifest.amendments.push(registration);
  writeJson(file, manifest);
  return manifest;
}

function armChanges(before: Design["arms"], after: Design["arms"]): string[] {
  const armsByChange = new Map<string, string[]>();
  const messages: string[] = [];
  for (const arm of Object.keys({ ...before, ...after })) {
    if (!Object.hasOwn(before, arm)) messages.push(`The arm ${arm} was added.`);
    else if (!Object.hasOwn(after, arm)) messages.push(`The arm ${arm} was dropped.`);
    else {
      const change = describeDifferences(before[arm], after[arm], "").join("; ");
      if (change) armsByChange.set(change, [...(armsByChange.get(change) ?? []), arm]);
    }
  }
  for (const [change, arms] of armsByChange)
    messages.push(
      `In ${arms.join(", ")}: ${change}. Runs under the earlier settings are kept, and not counted.`,
    );
  return messages;
}

function listChanges(what: string, before: string[], after: string[]): string[] {
  return [
    ...before.filter((item) => !after.includes(item)).map((item) => `${what} was dropped: ${item}.`),
    ...after.filter((item) => !before.includes(item)).map((item) => `${what} was added: ${item}.`),
  ];
}

function designChanges(before: Design, after: Design): string[] {
  const contrasts = ({ contrasts }: Design): string[] =>
    contrasts.map(
      ({ arm, against, candidate }) => `${arm} against ${against}${candidate ? " as a candidate" : ""}`,
    );
  const plain = (["question", "seeds", "freshSeeds", "primary", "endpoints", "checker"] as const).flatMap(
    (key) =>
      describeDifferences(before[key], after[key], key).map(
        (change) => `${change}.${key === "primary" ? " Verdicts rest on the frozen one." : ""}`,
      ),
  );
  const changes = [
    ...armChanges(before.arms, after.arms),
    ...plain,
    ...listChanges("A contrast", contrasts(before), contrasts(after)),
    ...listChanges(
      "A prediction",
      before.predictions.map(describePrediction),
      after.predictions.map(describePrediction),
    ),
  ];
  return changes.length > 0 ? changes : ["The contrasts or predictions were reordered or reworded."];
}

/** Every change since the freeze, even one that was later undone. */
export function deviationsOf(manifest: StudyManifest): Deviation[] {
  const all = registrationsOf(manifest);
  return manifest.amendments.flatMap((amendment, index) =>
    designChanges(at(all, index).design, amendment.design).map((message) => ({ at: amendment.at, message })),
  );
}
