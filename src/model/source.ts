// From a model's name to files on this disk: a folder, a hub id, a PEFT adapter of either, or a random preset.
import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../base/errors.js";
import { isRepoId, openRepo, type RepoOptions } from "../hub/repo.js";
import { tokenizerFiles } from "../text/tokenizer-files.js";
import {
  adapterConfigFile,
  adapterWeightsFile,
  type BaseModel,
  readAdapterConfig,
} from "./adapter-config.js";
import { readArchitecture } from "./families/index.js";
import { randomModel } from "./random-model.js";
import { shardIndex, shardNames } from "./safetensors.js";
import { tokenizerFileNames, tokenizerFolderOf } from "./tokenizer-folder.js";

export interface ModelFiles {
  /** Holds config.json and the weights. */
  folder: string;
  /** Holds the tokenizer and chat template: the adapter's where it has its own, and otherwise the base's. */
  tokenizerFolder: string;
  /** How to find that folder again, on any machine. */
  base: BaseModel;
  /** A PEFT adapter's folder, to apply on top. */
  adapter?: string;
}

type WeightFiles = Omit<ModelFiles, "tokenizerFolder">;

export type FetchOptions = Pick<RepoOptions, "revision" | "onProgress" | "onWait" | "signal">;

const randomPrefix = "random:";

async function withBase(adapter: string, options: FetchOptions): Promise<WeightFiles> {
  const { base } = readAdapterConfig(adapter);
  const file = join(adapter, adapterConfigFile);
  if (!base) throw new InputError(`${file}: set base_model_name_or_path to the model that it adapts`);
  // A base that is itself only an adapter could name this one in turn.
  const files = await fetchFiles(base.name, { ...options, revision: base.revision }, false).catch(
    (error: unknown) => {
      throw error instanceof InputError
        ? new InputError(`${file} names the base model ${base.name}. ${error.message}`)
        : error;
    },
  );
  return { ...files, adapter };
}

async function fromHub(id: string, options: FetchOptions, mayBeAdapter: boolean): Promise<WeightFiles> {
  const repo = await openRepo({ id, ...options });
  if (
    mayBeAdapter &&
    !(await repo.optionalFile("config.json")) &&
    (await repo.optionalFile(adapterConfigFile))
  ) {
    await repo.file(adapterWeightsFile);
    for (const name of tokenizerFileNames) await repo.optionalFile(name);
    return withBase(repo.folder, options);
  }
  await repo.file("config.json");
  // Refuses an unknown architecture before its weights are downloaded.
  readArchitecture(repo.folder);
  for (const name of tokenizerFiles.required) await repo.file(name);
  for (const name of tokenizerFiles.optional) await repo.optionalFile(name);
  if (!(await repo.optionalFile("model.safetensors"))) {
    const index = await repo.optionalFile(shardIndex);
    for (const name of index ? shardNames(index) : ["model.safetensors"]) await repo.file(name);
  }
  return { folder: repo.folder, base: { name: id, revision: repo.revision } };
}

async function fetchFiles(name: string, options: FetchOptions, mayBeAdapter: boolean): Promise<WeightFiles> {
  if (name.startsWith(randomPrefix))
    return { folder: randomModel(name.slice(randomPrefix.length)), base: { name } };
  const folder = resolve(name);
  if (!existsSync(folder)) {
    if (isRepoId(name)) return fromHub(name, options, mayBeAdapter);
    throw new InputError(
      `model: ${name} is neither a folder nor a hub id such as HuggingFaceTB/SmolLM2-135M-Instruct`,
    );
  }
  if (!statSync(folder).isDirectory()) {
    throw new InputError(
      `model: ${name} is a file. Give the folder that holds config.json and model.safetensors.`,
    );
  }
  if (mayBeAdapter && existsSync(join(folder, adapterConfigFile))) return withBase(folder, options);
  readArchitecture(folder);
  return { folder, base: { name: folder } };
}

export async function fetchModel(name: string, options: FetchOptions = {}): Promise<ModelFiles> {
  const files = await fetchFiles(name, options, true);
  return { ...files, tokenizerFolder: tokenizerFolderOf(files) };
}

/** Makes a model's name absolute if it is a path from `baseDir`. Hub ids and presets stay as they are. */
export function resolveModelPath(name: string, baseDir: string): string {
  const path = resolve(baseDir, name);
  return !name.startsWith(randomPrefix) && (existsSync(path) || !isRepoId(name)) ? path : name;
}
