// Recognises a LibTorch on disk, and keeps the user's cached one.
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import { cachePath } from "../base/paths.js";
import { suitableBuild } from "./gpu.js";
import { type OnProgress, type Outcome, probeLoad } from "./programs.js";

/** The release that set-up installs. */
export const libtorchVersion = "2.13.0";
const accepted = { versions: /^2\.1[1-4]\./, inWords: "2.11 to 2.14" };

export interface LibTorch {
  /** Holds `include/` and `lib/`. */
  folder: string;
  version: string;
  cuda: boolean;
  /** The size of its main library, which tells one build of a version from another. */
  bytes: number;
}

function library(folder: string, name: string): string {
  return join(folder, "lib", `lib${name}.${process.platform === "darwin" ? "dylib" : "so"}`);
}

function versionIn(folder: string): string | undefined {
  const headers = ["include/torch/headeronly/version.h", "include/torch/csrc/api/include/torch/version.h"];
  const header = headers.map((name) => join(folder, name)).find(existsSync);
  return header && readFileSync(header, "utf8").match(/#define TORCH_VERSION[\s\\]+"([^"]+)"/)?.[1];
}

/** The LibTorch in `folder`, or why it is of no use. */
export function inspectLibTorch(folder: string): LibTorch | string {
  const version = versionIn(folder);
  const main = library(folder, "torch_cpu");
  if (!version || !existsSync(main)) return "it does not hold LibTorch's include/ and lib/ folders";
  if (!accepted.versions.test(version)) return `it is version ${version}, and ${accepted.inWords} is needed`;
  const cuda = existsSync(library(folder, "torch_cuda"));
  return { folder: realpathSync(folder), version, cuda, bytes: statSync(main).size };
}

/** Some builds, such as those made for a newer libstdc++, work in their Python but not in Node. */
export function probeLibTorch({ folder, cuda }: LibTorch): Promise<Outcome> {
  return probeLoad(library(folder, cuda ? "torch_cuda" : "torch_cpu"), "library");
}

/**
 * Laid out like `site-packages`, since a CUDA build looks for NVIDIA's libraries beside `torch/`. Each build has its
 * own, since a cluster's login node and its GPU machines share a home folder.
 */
export function libtorchCache(): string {
  const build = suitableBuild();
  const name = [libtorchVersion, process.platform, process.arch, ...(build === "cpu" ? [] : [build])];
  return cachePath("libtorch", name.join("-"));
}

/** Why a LibTorch would leave this machine's GPU unused, if it would. */
export function whyUnsuited({ folder, cuda }: LibTorch): string | undefined {
  const build = suitableBuild();
  if (build === "cpu") return undefined;
  if (!cuda) return "it is built without CUDA, and this machine has an NVIDIA GPU";
  const versionFile = join(folder, "version.py");
  const isCuda13 = existsSync(versionFile) && /^cuda\b.*['"]13\./m.test(readFileSync(versionFile, "utf8"));
  return isCuda13 && build !== "cu130"
    ? "it is built for CUDA 13, which this driver or card can't run"
    : undefined;
}

/** The one that `LIBTORCH` names, or else the cached one. */
export function knownLibTorch(): LibTorch | undefined {
  const { LIBTORCH } = process.env;
  const found = inspectLibTorch(LIBTORCH || join(libtorchCache(), "torch"));
  if (typeof found !== "string") return found;
  if (!LIBTORCH) return undefined;
  throw new InputError(
    `LIBTORCH=${LIBTORCH} can't be used: ${found}. Point it at LibTorch ${accepted.inWords}, or at ` +
      "such a torch folder in site-packages, or unset it to have one installed.",
  );
}

/** Links a Python's own torch into the cache if it will serve, so that later starts need not ask Python. */
export async function adoptLibTorch(folder: string, onProgress: OnProgress): Promise<LibTorch | undefined> {
  const found = inspectLibTorch(folder);
  const objection = typeof found === "string" ? found : whyUnsuited(found);
  if (typeof found === "string" || objection) {
    onProgress(`Not using the PyTorch in ${folder}: ${objection}`);
    return undefined;
  }
  const probe = await probeLibTorch(found);
  if (!probe.ok) {
    onProgress(`Not using the PyTorch in ${folder}: it does not load into Node (${probe.output})`);
    return undefined;
  }
  onProgress(`Using LibTorch ${found.version} from ${folder}`);
  rmSync(libtorchCache(), { recursive: true, force: true });
  mkdirSync(libtorchCache(), { recursive: true });
  symlinkSync(found.folder, join(libtorchCache(), "torch"));
  return found;
}
