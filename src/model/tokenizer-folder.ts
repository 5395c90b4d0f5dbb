// Where a model's tokenizer and chat template are read from. An adapter may bring its own, whole or in part.
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { parseInput } from "../base/errors.js";
import { readJson, replaceFile } from "../base/files.js";
import { pick } from "../base/objects.js";
import { cachePath } from "../base/paths.js";
import { promptFile, tokenizerFiles } from "../text/tokenizer-files.js";

export const tokenizerFileNames = [...tokenizerFiles.required, ...tokenizerFiles.optional];
const settingsFile = "tokenizer_config.json";
const templateFile = "chat_template.jinja";

function settingsIn(folder: string, name: string): Record<string, unknown> {
  const file = join(folder, name);
  const settings = existsSync(file) ? parseInput(z.looseObject({}), readJson(file), file) : {};
  return pick(settings, (_, value) => value !== null);
}

/** The content of each file, by name: the adapter's where it has one, and otherwise the base's. */
function combinedFiles(base: string, adapter: string): Map<string, Buffer> {
  const files = new Map<string, Buffer>();
  const take = (name: string, folders: string[]): void => {
    const file = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
    if (file) files.set(name, readFileSync(file));
  };
  const own = { ...settingsIn(adapter, "special_tokens_map.json"), ...settingsIn(adapter, settingsFile) };
  // A template inside the adapter's settings must not lose to a template file of the base.
  const templateOwner = own.chat_template || existsSync(join(adapter, templateFile)) ? adapter : base;
  for (const name of tokenizerFileNames)
    take(name, name === templateFile ? [templateOwner] : [adapter, base]);
  take("config.json", [base]);
  // An export's prompt settings go with its template, unless it came by hub id.
  if (basename(dirname(templateOwner)) !== "snapshots") take(promptFile, [templateOwner]);
  files.set(settingsFile, Buffer.from(JSON.stringify({ ...settingsIn(base, settingsFile), ...own })));
  return files;
}

/** The base's folder, unless the adapter has tokenizer files: then a folder in the cache that combines the two. */
export function tokenizerFolderOf({ folder, adapter }: { folder: string; adapter?: string }): string {
  if (!adapter || !tokenizerFileNames.some((name) => existsSync(join(adapter, name)))) return folder;
  const files = combinedFiles(folder, adapter);
  const hash = createHash("sha256");
  for (const [name, content] of files) hash.update(`${name} ${content.length}`).update(content);
  const combined = cachePath("tokenizers", hash.digest("hex").slice(0, 16));
  mkdirSync(combined, { recursive: true });
  for (const [name, content] of files) {
    const file = join(combined, name);
    if (!existsSync(file)) replaceFile(file, (temporary) => writeFileSync(temporary, content));
  }
  return combined;
}

export function copyTokenizer(from: string, to: string): void {
  for (const name of [...tokenizerFileNames, promptFile]) {
    if (existsSync(join(from, name))) copyFileSync(join(from, name), join(to, name));
  }
}
