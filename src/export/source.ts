// What is being exported: a model's files, its tokenizer and the prompt that it was trained with.
import { basename, join, resolve } from "node:path";
import { readJson } from "../base/files.js";
import { downloadEvents, type Reporter } from "../base/progress.js";
import type { Architecture } from "../model/architecture.js";
import { readArchitecture } from "../model/families/index.js";
import type { ModelFiles } from "../model/source.js";
import { findModel, rememberedPrompt } from "../store/find-model.js";
import { isRun, RunReader } from "../store/run-reader.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import { loadTokenizer, type Tokenizer } from "../text/tokenizer.js";
import { readTokenizerFiles, type TokenizerDescription } from "../text/tokenizer-files.js";

export interface ExportSource {
  /** As the user named it. */
  model: string;
  name: string;
  run: RunReader | undefined;
  files: ModelFiles;
  architecture: Architecture;
  config: Record<string, unknown>;
  tokenizer: Tokenizer;
  description: TokenizerDescription;
  prompt: PromptSettings;
}

export async function openSource(model: string, reporter: Reporter): Promise<ExportSource> {
  const files = await findModel(model, downloadEvents(reporter));
  return {
    model,
    name: basename(resolve(model)),
    run: isRun(model) ? new RunReader(model) : undefined,
    files,
    architecture: readArchitecture(files.folder),
    config: readJson(join(files.folder, "config.json")) as Record<string, unknown>,
    tokenizer: loadTokenizer(files.tokenizerFolder),
    description: readTokenizerFiles(files.tokenizerFolder),
    prompt: rememberedPrompt(model),
  };
}

/** The text of added tokens such as BOS and EOS, which decoding drops. */
export function addedTokenText({ description }: ExportSource, ids: readonly number[]): string {
  return ids
    .map((id) => description.pipeline.added_tokens.find((token) => token.id === id)?.content ?? "")
    .join("");
}
