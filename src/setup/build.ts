// Carries out a plan. Objects and addons are cached under their hashes, and appear there only when whole.

import { existsSync, mkdirSync, renameSync, symlinkSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join, resolve } from "node:path";
import pLimit from "p-limit";
import { RunError } from "../base/errors.js";
import { syncPath } from "../base/files.js";
import { cachePath, packagePath } from "../base/paths.js";
import { hashOf, type Plan, type Unit } from "./plan.js";
import { type OnProgress, probeLoad, runProgram } from "./programs.js";
import type { Compiler } from "./tools.js";

interface Build {
  plan: Plan;
  compiler: Compiler;
  /** A scratch folder on the cache's disk. */
  staging: string;
  onProgress: OnProgress;
  /** For a portable build, which looks for LibTorch's libraries in `lib` beside itself. */
  libraries?: string;
}

/** `CI` counts only in a checkout: a newer compiler's warning must not stop a user's own pipeline. */
function warningsAreErrors(): boolean {
  const isSet = (value = ""): boolean => !["", "0", "false"].includes(value);
  return isSet(process.env.RLVR_WERROR) || (isSet(process.env.CI) && existsSync(packagePath(".ci")));
}

// -Werror is in no hash. Instead, what was built with warnings is marked, and strict builds pass over it.
const warnedMark = ".warned";

function productPath(key: string, extension: string, warned: boolean): string {
  return resolve(cachePath("addon", `${key}${warned ? warnedMark : ""}${extension}`));
}

function cached(key: string, extension: string): string | undefined {
  const kinds = warningsAreErrors() ? [false] : [false, true];
  return kinds.map((warned) => productPath(key, extension, warned)).find(existsSync);
}

function publish(temporary: string, path: string): string {
  mkdirSync(dirname(path), { recursive: true });
  syncPath(temporary);
  renameSync(temporary, path);
  return path;
}

function firstLines(output: string): string {
  return output.split("\n").slice(0, 60).join("\n");
}

async function compile(unit: Unit, { plan, compiler, staging, onProgress }: Build): Promise<string> {
  const key = hashOf(unit.key, compiler);
  const existing = cached(key, ".o");
  if (existing) return existing;
  onProgress(`Compiling ${unit.label}`);
  const strict = warningsAreErrors() ? ["-Werror"] : [];
  const object = join(staging, `${key}.o`);
  const { ok, output } = await runProgram(
    [...compiler.command, ...unit.flags, ...strict, "-c", unit.source, "-o", object],
    { cwd: plan.folder },
  );
  if (!ok) throw new RunError(`${unit.label} did not compile:\n${firstLines(output)}`);
  if (output) onProgress(firstLines(output));
  return publish(object, productPath(key, ".o", output !== ""));
}

/** One compiler per core. After a failure the others still finish, and their objects are kept. */
async function compileAll(build: Build): Promise<string[]> {
  const limit = pLimit(availableParallelism());
  const objects = build.plan.units.map((unit) => limit(() => compile(unit, build)));
  await Promise.allSettled(objects);
  return Promise.all(objects);
}

export function builtAddon(plan: Plan): string | undefined {
  return cached(plan.key, ".node");
}

export async function buildAddon(build: Build): Promise<string> {
  const { plan, compiler, staging, onProgress } = build;
  onProgress(`Building the addon with ${compiler.identity.split("\n")[0]} (once)`);
  const objects = await compileAll(build);
  const addon = join(staging, "addon.node");
  const link = await runProgram([...compiler.command, ...objects, ...plan.linkFlags, "-o", addon]);
  if (!link.ok) throw new RunError(`the addon did not link:\n${firstLines(link.output)}`);
  if (build.libraries) symlinkSync(build.libraries, join(staging, "lib"));
  const probe = await probeLoad(addon, "addon");
  if (!probe.ok) throw new RunError(`the addon was built but does not load: ${firstLines(probe.output)}`);
  const warned = objects.some((object) => object.endsWith(`${warnedMark}.o`));
  return publish(addon, productPath(plan.key, ".node", warned));
}
