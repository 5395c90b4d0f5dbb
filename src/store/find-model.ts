// Wherever a model is named, an earlier run will do. It brings its weights and its prompt settings.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError, parseInput } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { type FetchOptions, fetchModel, type ModelFiles } from "../model/source.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { promptSettingsOf, promptSettingsSchema } from "../text/prompt-settings.js";
import { promptFile } from "../text/tokenizer-files.js";
import { isRun, RunReader } from "./run-reader.js";

/** What `name` was trained with. Empty unless it is a run, or a folder that was exported from one. */
export function rememberedPrompt(name: string): PromptSettings {
  if (isRun(name)) return promptSettingsOf(new RunReader(name).manifest().config);
  const file = join(name, promptFile);
  return existsSync(file) ? parseInput(promptSettingsSchema, readJson(file), file) : {};
}

export async function findModel(name: string, options: FetchOptions = {}): Promise<ModelFiles> {
  if (!isRun(name)) return fetchModel(name, options);
  const run = new RunReader(name);
  run.manifest();
  const weights = run.weights();
  if (!weights) throw new InputError(`the run ${name} has saved no weights yet. Continue it with --resume.`);
  return fetchModel(weights, options);
}
