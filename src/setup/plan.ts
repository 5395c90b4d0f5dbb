// What to compile and link, with which flags, and the hashes that name the results. Starts no program.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { readJson } from "../base/files.js";
import { sha256 } from "../base/json.js";
import type { LibTorch } from "./libtorch.js";
import { compilerSetting } from "./tools.js";

/** One run of the compiler. */
export interface Unit {
  label: string;
  /** Relative to the plan's folder. */
  source: string;
  flags: string[];
  key: string;
}

export interface Plan {
  folder: string;
  units: Unit[];
  linkFlags: string[];
  key: string;
}

/** Outside headers. They are hashed by `identity`, so that every install of this package shares one build. */
interface Dependency {
  folders: string[];
  identity: unknown;
}

const mac = process.platform === "darwin";
const commonFlags = ["-std=c++20", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-iquote", "."];
const bridgeFlags = ["-O2", "-DNAPI_CPP_EXCEPTIONS", "-DNAPI_VERSION=8"];
const kernelFlags = ["-O3", "-ffp-contract=fast", "-fno-math-errno"];
const kernelSource = "kernels/kernels.cc";

const instructionSets: Record<string, string[]> =
  process.arch === "x64"
    ? {
        avx512: ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma", "-mprefer-vector-width=512"],
        avx2: ["-mavx2", "-mfma"],
        portable: [],
      }
    : { portable: [] };

export function hashOf(...parts: unknown[]): string {
  return sha256(JSON.stringify(parts)).slice(0, 20);
}

/** The text of a source and of every header of ours that it reaches, by path. */
function withHeaders(folder: string, file: string, texts = new Map<string, string>()): Map<string, string> {
  if (texts.has(file)) return texts;
  const text = readFileSync(join(folder, file), "utf8");
  texts.set(file, text);
  for (const [name] of text.matchAll(/(?<=#\s*include\s*")[^"]+/g)) {
    const header = [join(dirname(file), name), name].find((path) => existsSync(join(folder, path)));
    if (header) withHeaders(folder, header, texts);
  }
  return texts;
}

function packageHeaders(name: string, subfolder: string): Dependency {
  const manifest = createRequire(import.meta.url).resolve(`${name}/package.json`);
  const { version } = readJson(manifest) as { version: string };
  return { folders: [join(dirname(manifest), subfolder)], identity: [name, version] };
}

function linkFlagsFor(libtorch: LibTorch, portable: boolean): string[] {
  const lib = join(libtorch.folder, "lib");
  const runPath = portable ? "$ORIGIN/lib" : lib;
  const flags = ["-shared", `-L${lib}`, "-Xlinker", "-rpath", "-Xlinker", runPath, "-ltorch_cpu", "-lc10"];
  if (mac) return [...flags, "-undefined", "dynamic_lookup"];
  // No symbol of the CUDA libraries is named, but loading them is what registers their operators.
  const cuda = libtorch.cuda && !portable ? ["-Wl,--no-as-needed", "-ltorch_cuda", "-lc10_cuda"] : [];
  // The kernels' threads outlive the worker that loaded the addon, so it must never be unloaded.
  return [...flags, "-pthread", "-Wl,-z,nodelete", ...cuda];
}

function unitOf(
  folder: string,
  source: string,
  label: string,
  ownFlags: string[],
  dependencies: Dependency[],
): Unit {
  const flags = [...commonFlags, ...ownFlags];
  const identities = dependencies.map(({ identity }) => identity);
  const includes = dependencies.flatMap(({ folders }) => folders).flatMap((path) => ["-isystem", path]);
  const key = hashOf(process.platform, process.arch, flags, identities, [...withHeaders(folder, source)]);
  return { label, source, flags: [...flags, ...includes], key };
}

function nodeHeaders(): Dependency[] {
  return [packageHeaders("node-addon-api", "."), packageHeaders("node-api-headers", "include")];
}

/** The small addon for MPI. `compiler` identifies the wrapper that knows where MPI is. */
export function planMpiBuild(folder: string, compiler: unknown): Plan {
  const flags = [...bridgeFlags, "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"];
  const unit = unitOf(folder, "mpi/mpi.cc", "mpi/mpi.cc", flags, nodeHeaders());
  const linkFlags = ["-shared", ...(mac ? ["-undefined", "dynamic_lookup"] : [])];
  return { folder, units: [unit], linkFlags, key: hashOf(compiler, linkFlags, unit.key) };
}

function sourcesIn(folder: string): string[] {
  return readdirSync(folder)
    .filter((name) => name.endsWith(".cc"))
    .sort();
}

/** Of all that is compiled in `folder`, whatever the machine. */
export function hashOfSources(folder: string): string {
  const sources = [...sourcesIn(folder), kernelSource].filter((name) => existsSync(join(folder, name)));
  return hashOf(sources.map((name) => [...withHeaders(folder, name)]));
}

/**
 * Every `*.cc` of `folder` once, and its kernels, if it has any, once per instruction set. A `portable` build is for
 * other machines: it needs no newer system than LibTorch does, and holds no path of this one.
 */
export function planBuild(folder: string, libtorch: LibTorch, { portable = false } = {}): Plan {
  const unit = (source: string, label: string, flags: string[], dependencies: Dependency[]): Unit => {
    if (!portable) return unitOf(folder, source, label, flags, dependencies);
    const header = "old-glibc.h";
    const includes = dependencies.flatMap(({ folders }) => folders);
    const own = ["-include", header, ...includes.map((path) => `-ffile-prefix-map=${path}=.`)];
    const identity = readFileSync(join(folder, header), "utf8");
    return unitOf(folder, source, label, [...flags, ...own], [...dependencies, { folders: [], identity }]);
  };
  const include = join(libtorch.folder, "include");
  const dependencies = [
    { folders: [include, join(include, "torch/csrc/api/include")], identity: libtorch },
    ...nodeHeaders(),
  ];
  const units = [
    ...sourcesIn(folder).map((name) => unit(name, name, bridgeFlags, dependencies)),
    ...Object.entries(existsSync(join(folder, kernelSource)) ? instructionSets : {}).map(([name, flags]) =>
      unit(kernelSource, `${kernelSource} for ${name}`, [...kernelFlags, `-DRLVR_ISA=${name}`, ...flags], []),
    ),
  ];
  const linkFlags = linkFlagsFor(libtorch, portable);
  const key = hashOf(compilerSetting(), linkFlags, ...units.map((each) => each.key));
  return { folder, units, linkFlags, key };
}
