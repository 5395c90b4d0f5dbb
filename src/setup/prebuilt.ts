// The addon that a packed release carries for Linux x64, so that a machine with no compiler can train.

import { copyFileSync, existsSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { cachePath, packagePath } from "../base/paths.js";
import { hasCpuWheel } from "./cpu-wheel.js";
import { type LibTorch, libtorchVersion } from "./libtorch.js";
import { hashOf, hashOfSources } from "./plan.js";
import { type OnProgress, probeLoad } from "./programs.js";

/** Named by its sources, so that it is not used once they have been edited. */
export function prebuiltPath(sources: string): string {
  return packagePath("prebuilt", `linux-x64-${hashOfSources(sources)}.node`);
}

/** Setting CXX asks for a build of one's own. */
export function findPrebuilt(sources: string): string | undefined {
  if (!hasCpuWheel || process.env.CXX || !existsSync(packagePath("prebuilt"))) return undefined;
  return [prebuiltPath(sources)].find(existsSync);
}

export function suitsPrebuilt({ version, cuda }: LibTorch): boolean {
  return version === libtorchVersion && !cuda;
}

/** The addon looks for LibTorch in `lib` beside itself, so each pair gets a folder in the cache. */
export function linkedPath(prebuilt: string, libtorch: LibTorch): string {
  return resolve(cachePath("addon", hashOf(basename(prebuilt), libtorch), "addon.node"));
}

/** Undefined if it does not load, so that one is compiled instead. `staging` is a scratch folder on the cache's disk. */
export async function linkPrebuilt(
  prebuilt: string,
  libtorch: LibTorch,
  { staging, onProgress }: { staging: string; onProgress: OnProgress },
): Promise<string | undefined> {
  const folder = join(staging, "prebuilt");
  mkdirSync(folder);
  copyFileSync(prebuilt, join(folder, "addon.node"));
  symlinkSync(join(libtorch.folder, "lib"), join(folder, "lib"));
  const { ok, output } = await probeLoad(join(folder, "addon.node"), "addon");
  if (!ok) {
    onProgress(`The prebuilt addon does not load here (${output}), so one is compiled`);
    return undefined;
  }
  const linked = linkedPath(prebuilt, libtorch);
  mkdirSync(dirname(dirname(linked)), { recursive: true });
  renameSync(folder, dirname(linked));
  return linked;
}
