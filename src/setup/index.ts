// Gets the addon ready to load. It runs on first use rather than as an install script, which npm may block.
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { codeOf, messageOf, RunError } from "../base/errors.js";
import { acquireLock } from "../base/lock.js";
import { cachePath, packagePath } from "../base/paths.js";
import { buildAddon, builtAddon } from "./build.js";
import { hasCpuWheel } from "./cpu-wheel.js";
import { suitableBuild } from "./gpu.js";
import { adoptLibTorch, knownLibTorch, type LibTorch, libtorchVersion } from "./libtorch.js";
import { planBuild, planMpiBuild } from "./plan.js";
import { findPrebuilt, linkedPath, linkPrebuilt, suitsPrebuilt } from "./prebuilt.js";
import { commandLineOf, type OnProgress, runProgram } from "./programs.js";
import { findCompiler, findPython, missingForPip, missingToolsError } from "./tools.js";
import { installLibTorch } from "./wheel.js";

export interface ReadyAddon {
  /** The `.node` file. */
  addon: string;
  /** The folder that holds LibTorch's `include/` and `lib/`. */
  libtorch: string;
  version: string;
  /** Whether this LibTorch was built for CUDA, which does not mean that a GPU is present. */
  cuda: boolean;
}

interface SetupOptions {
  /** Receives a line for each step. It is never called when the addon is already built. */
  onProgress?: OnProgress;
  /** The folder of C++ sources. */
  sources?: string;
}

const platforms = ["linux-x64", "linux-arm64", "darwin-arm64"];

function describe(addon: string, { folder, version, cuda }: LibTorch): ReadyAddon {
  return { addon, libtorch: folder, version, cuda };
}

function alreadyBuilt(sources: string): ReadyAddon | undefined {
  const libtorch = knownLibTorch();
  if (!libtorch) return undefined;
  const prebuilt = suitsPrebuilt(libtorch) && findPrebuilt(sources);
  const linked = prebuilt ? [linkedPath(prebuilt, libtorch)].find(existsSync) : undefined;
  const addon = linked ?? builtAddon(planBuild(sources, libtorch));
  return addon ? describe(addon, libtorch) : undefined;
}

/** Every tool is checked before anything is downloaded, so that one message can name all that are missing. */
async function setUp({ sources, onProgress }: Required<SetupOptions>, staging: string): Promise<ReadyAddon> {
  const compiler = await findCompiler();
  const hasCompiler = !("problem" in compiler);
  const prebuilt = findPrebuilt(sources);
  let libtorch = knownLibTorch();
  const python = libtorch ? undefined : await findPython();
  // With no compiler, only the LibTorch that the prebuilt addon was made for is of use.
  if (python?.torch && (hasCompiler || !prebuilt)) libtorch = await adoptLibTorch(python.torch, onProgress);
  const getsCpuWheel = hasCpuWheel && suitableBuild() === "cpu";
  const needsCompiler = !prebuilt || !(libtorch ? suitsPrebuilt(libtorch) : getsCpuWheel);
  const missing = [
    ...(needsCompiler && !hasCompiler ? [compiler] : []),
    ...(libtorch || getsCpuWheel ? [] : missingForPip(python)),
  ];
  if (missing.length > 0) throw missingToolsError(missing);
  libtorch ??= await installLibTorch({
    python: python?.hasPip ? python : undefined,
    hasCompiler,
    staging,
    onProgress,
  });
  const ready = alreadyBuilt(sources);
  if (ready) return ready;
  const linked =
    prebuilt && suitsPrebuilt(libtorch) && (await linkPrebuilt(prebuilt, libtorch, { staging, onProgress }));
  if (linked) return describe(linked, libtorch);
  if (!hasCompiler) throw missingToolsError([compiler]);
  return describe(
    await buildAddon({ plan: planBuild(sources, libtorch), compiler, staging, onProgress }),
    libtorch,
  );
}

function sweep(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // A killed set-up's pip or compiler may still be writing in its own subfolder. A later sweep gets that.
  }
}

async function underLock<T>(onProgress: OnProgress, work: (staging: string) => Promise<T>): Promise<T> {
  const release = await acquireLock(cachePath("setup.lock"), {
    wait: true,
    onWait: (holder) => onProgress(`Waiting for the set-up run by ${holder}`),
  });
  const scratch = resolve(cachePath("staging"));
  try {
    sweep(scratch);
    mkdirSync(scratch, { recursive: true });
    return await work(mkdtempSync(join(scratch, "build-")));
  } finally {
    sweep(scratch);
    release();
  }
}

/** Finds or installs LibTorch and builds the addon. Once that is done it only hashes the sources. */
export async function ensureAddon(options: SetupOptions = {}): Promise<ReadyAddon> {
  const { onProgress = () => {}, sources = packagePath("native") } = options;
  const platform = `${process.platform}-${process.arch}`;
  if (!platforms.includes(platform)) {
    const advice = process.platform === "win32" ? " On Windows, run it inside WSL (wsl --install)." : "";
    throw new RunError(`the engine runs on ${platforms.join(", ")}, and this is ${platform}.${advice}`);
  }
  try {
    const build = async (staging: string): Promise<ReadyAddon> =>
      alreadyBuilt(sources) ?? setUp({ sources, onProgress }, staging);
    return alreadyBuilt(sources) ?? (await underLock(onProgress, build));
  } catch (error) {
    if (!["EACCES", "EROFS", "ENOSPC", "EDQUOT", "ENOTDIR"].includes(codeOf(error) ?? "")) throw error;
    const advice = "Set RLVR_CACHE to a folder that you can write to, with 1 GB free.";
    throw new RunError(`set-up could not use ${cachePath()} (${messageOf(error)}). ${advice}`, {
      cause: error,
    });
  }
}

/** Builds the addon that a packed release carries, and returns its path. */
export function buildPortableAddon(onProgress: OnProgress): Promise<string> {
  return underLock(onProgress, async (staging) => {
    const compiler = await findCompiler();
    if ("problem" in compiler) throw missingToolsError([compiler]);
    const libtorch =
      knownLibTorch() ??
      (await installLibTorch({ python: undefined, hasCompiler: true, staging, onProgress }));
    if (libtorch.version !== libtorchVersion)
      throw new RunError(
        `packing needs LibTorch ${libtorchVersion}, not ${libtorch.version}. Set LIBTORCH to a copy.`,
      );
    const plan = planBuild(packagePath("native"), libtorch, { portable: true });
    const libraries = join(libtorch.folder, "lib");
    return builtAddon(plan) ?? buildAddon({ plan, compiler, staging, onProgress, libraries });
  });
}

/** Builds the MPI addon with `mpicxx`, or `MPICXX`, and returns its path. Only a run under mpirun needs it. */
export async function ensureMpiAddon(onProgress: OnProgress): Promise<string> {
  const command = commandLineOf(process.env.MPICXX || "mpicxx");
  const { ok, output } = await runProgram([...command, "-show"]);
  if (!ok) {
    throw new RunError(
      "training on several ranks needs MPI's compiler wrapper, mpicxx. On Debian or Ubuntu: sudo apt-get install libopenmpi-dev. Or set MPICXX.",
    );
  }
  const compiler = { command, identity: `mpicxx\n${output}` };
  const plan = planMpiBuild(packagePath("native"), compiler);
  const build = async (staging: string): Promise<string> =>
    builtAddon(plan) ?? buildAddon({ plan, compiler, staging, onProgress });
  return builtAddon(plan) ?? underLock(onProgress, build);
}
