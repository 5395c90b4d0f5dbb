import { InputError, within } from "../base/errors.js";
import type { Reporter } from "../base/progress.js";
import { resolveConfig } from "../config/train.js";
import type { Row } from "../data/types.js";
import type { StudyConfig } from "../study/config.js";
import { resolveStudy } from "../study/config.js";
import type { StudyControls, StudyResult } from "../study/study.js";
import { runStudy } from "../study/study.js";
import { resolveRecipes } from "./recipes.js";
import type { RowType, WithRows } from "./row-types.js";

export interface StudyOptions extends StudyConfig, Reporter, StudyControls {}

/** Runs arms by seeds, and follows each candidate to a verdict. Called again on the same `out`, it goes on. */
export function study<Named = never>(
  options: WithRows<StudyOptions, RowType<Named, Row>>,
): Promise<StudyResult>;
export async function study(options: StudyOptions): Promise<StudyResult> {
  const { signal, onProgress, onWarning, jobs, cell, run, ...config } = options;
  const reporter = { signal, onProgress, onWarning };
  const settings = resolveStudy(config);
  const { out, arms } = settings;
  if (out === undefined) throw new InputError("out: give the study a folder, as in runs/my-study");
  // A slip in the last arm is found before the first arm's model is fetched or trained.
  for (const [name, arm] of Object.entries(arms)) await within(`arm ${name}`, async () => resolveConfig(arm));
  for (const [name, arm] of Object.entries(arms))
    arms[name] = await within(`arm ${name}`, () => resolveRecipes(arm, reporter));
  return runStudy({ ...settings, out }, { jobs, cell, run }, reporter);
}
