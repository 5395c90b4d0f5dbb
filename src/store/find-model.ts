// Wherever a model is named, an earlier run will do. It brings its weights and its prompt settings.

import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { InputError, parseInput, within } from "../base/errors.js";
import { readJson } from "../base/files.js";
import { type FetchOptions, fetchModel, type ModelFiles } from "../model/source.js";
import { tokenizerFolderOf } from "../model/tokenizer-folder.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { promptSettingsOf, promptSettingsSchema } from "../text/prompt-settings.js";
import { promptFile } from "../text/tokenizer-files.js";
import { isRun, layout, RunReader } from "./run-reader.js";

/** What `name` was trained with. Empty unless it is a run, or a folder that was exported from one. */
export function rememberedPrompt(name: string): PromptSettings {
  if (isRun(name)) return promptSettingsOf(new RunReader(name).manifest().config);
  const file = join(name, promptFile);
  return existsSync(file) ? parseInput(promptSettingsSchema, readJson(file), file) : {};
}

export async function findModel(name: string, options: FetchOptions = {}): Promise<ModelFiles> {
  if (!isRun(name)) return fetchModel(name, options);
  const run = new RunReader(name);
  const { model: base } = run.manifest();
  const weights = run.weights();
  if (!weights) throw new InputError(`the run ${name} has saved no weights yet. Continue it with --resume.`);
  if (basename(weights) !== layout.adapter) return fetchModel(weights, options);
  // The adapter's own config has the base's path as it was, and the run knows where that is now.
  const files = await within(`the run ${name} adapts ${base.name}`, () =>
    fetchModel(base.name, { ...options, revision: base.revision }),
  );
  return {
    ...files,
    adapter: weights,
    tokenizerFolder: tokenizerFolderOf({ folder: files.folder, adapter: weights }),
  };
}
