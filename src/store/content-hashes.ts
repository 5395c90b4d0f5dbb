// Hashes of what files hold. Both are stored, in sample stores and in studies, so neither can change.
import { createHash } from "node:crypto";
import {
  closeSync,
  createReadStream,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
} from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { range } from "../base/arrays.js";
import { isModulePath } from "../base/module.js";
import type { ModelFiles } from "../model/source.js";

const blockBytes = 1 << 16;

const mostBlocks = 1024;

/** By content, so that a copied run keeps its samples and one that trained further does not. */
export async function hashWeights({ folder, base, adapter }: ModelFiles): Promise<string> {
  const hash = createHash("sha256").update(base.revision ?? "");
  for (const one of [base.revision ? [] : folder, adapter ?? []].flat()) {
    const names = readdirSync(one).filter((name) => /\.(safetensors|json|jinja)$/.test(name));
    for (const file of names.sort().map((name) => join(one, name))) {
      if (!statSync(file).isFile()) continue;
      for await (const bytes of createReadStream(file, { highWaterMark: 1 << 20 })) hash.update(bytes);
    }
  }
  return hash.digest("hex").slice(0, 16);
}

/** Past 64 MB, the size and evenly spaced blocks: every cell hashes the weights, which may take gigabytes. */
export function hashFile(file: string): string {
  const { size } = statSync(file);
  const blocks = Math.min(mostBlocks, Math.ceil(size / blockBytes));
  const stride = Math.max(blockBytes, Math.floor(size / mostBlocks));
  const hash = createHash("sha256").update(String(size));
  const block = Buffer.alloc(blockBytes);
  const handle = openSync(file, "r");
  try {
    for (const index of range(blocks))
      hash.update(block.subarray(0, readSync(handle, block, 0, blockBytes, index * stride)));
  } finally {
    closeSync(handle);
  }
  return hash.digest("hex");
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !/^(\.|node_modules$|__pycache__$)/.test(name))
    .flatMap((entry) => (entry.isDirectory() ? filesIn(join(folder, entry.name)) : join(folder, entry.name)))
    .filter(isFile);
}

/** A module, and the files that it names by a relative path in quotes: its imports, and theirs. */
function moduleFiles(module: string): string[] {
  const found = new Set([module]);
  for (const file of found) {
    if (!isModulePath(file)) continue;
    const imports = /\b(?:from|import|require|URL)\s*\(?\s*["'](\.\.?\/[^"'\n]+)["']/g;
    for (const [, named = ""] of readFileSync(file, "utf8").matchAll(imports)) {
      const path = resolve(dirname(file), named);
      const endings = ["", ".ts", ".js", ".json", "/index.ts", "/index.js"].map((ending) => path + ending);
      const target = [...endings, path.replace(/js$/, "ts")].find(isFile);
      if (target) found.add(target);
    }
  }
  return [...found];
}

/** A hash for each file of a folder, or of a module and all that it imports by a relative path. */
export function contentOf(path: string): Record<string, string> {
  const [root, files] = isFile(path) ? [dirname(path), moduleFiles(path)] : [path, filesIn(path)];
  return Object.fromEntries(files.map((file) => [relative(root, file), hashFile(file)]));
}
