// Installs LibTorch from PyTorch's own wheel: the CPU's with Node alone, and any other with pip. No Python
// environment is changed.
import { mkdirSync, mkdtempSync, readdirSync, realpathSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { RunError } from "../base/errors.js";
import { hasCpuWheel, pytorchIndex, unpackCpuWheel } from "./cpu-wheel.js";
import { suitableBuild } from "./gpu.js";
import {
  inspectLibTorch,
  type LibTorch,
  libtorchCache,
  libtorchVersion,
  probeLibTorch,
  whyUnsuited,
} from "./libtorch.js";
import { type OnProgress, runProgram } from "./programs.js";
import type { Python } from "./tools.js";

interface Installing {
  /** One that has pip. */
  python: Python | undefined;
  /** Without one, only the build that the prebuilt addon was made for is of use. */
  hasCompiler: boolean;
  staging: string;
  onProgress: OnProgress;
}

interface Source {
  announcement: string;
  /** Without them, it is the pinned CPU wheel. */
  pipArguments?: string[];
  /** What it gives is passed over unless it can use this machine's GPU. */
  isForGpu?: boolean;
}

/** In the order to try. */
function sources({ hasCompiler }: Installing): Source[] {
  const torch = `torch==${libtorchVersion}`;
  const name = `PyTorch ${libtorchVersion}`;
  const local = {
    announcement: `Looking for ${name} among pip's local files`,
    pipArguments: ["--no-index", "--no-deps", torch],
  };
  if (process.platform === "darwin") {
    const announcement = `Downloading ${name} from pip's index (about 100 MB)`;
    return [local, { announcement, pipArguments: ["--no-deps", torch] }];
  }
  const cpu = {
    announcement: `Downloading ${name}'s CPU build from ${pytorchIndex("cpu")} (about 200 MB)`,
    pipArguments: ["--index-url", pytorchIndex("cpu"), "--no-deps", `${torch}+cpu`],
  };
  // The index's Linux build is made for CUDA, and loads only beside the libraries that it depends on.
  const cuda = {
    announcement: `Downloading ${name} with NVIDIA's libraries from pip's index (about 3 GB)`,
    // With ==, a CPU build among pip's local files would match too, and win.
    pipArguments: [`torch===${libtorchVersion}`],
  };
  const build = suitableBuild();
  const pinned = { announcement: `Looking for ${name}'s CPU build` };
  // pip may know of folders and indexes from its own configuration.
  const forCpu = hasCpuWheel ? [pinned, local] : [local, cpu];
  if (build === "cpu") return hasCompiler ? [...forCpu, cuda] : forCpu;
  const forGpu = [
    {
      announcement: `Looking for ${name}'s ${build} build among pip's local files`,
      pipArguments: ["--no-index", torch],
    },
    ...(build === "cu130" ? [cuda] : []),
    {
      announcement: `Downloading ${name}'s ${build} build from ${pytorchIndex(build)} (about 3 GB)`,
      pipArguments: ["--index-url", pytorchIndex(build), `${torch}+${build}`],
    },
  ];
  // Every run on a CPU build says why it leaves the GPU unused.
  return [...forGpu.map((source) => ({ ...source, isForGpu: true })), ...forCpu];
}

/** Resolves to what went wrong, if anything did. */
async function runPip(target: string, pipArguments: string[], python: Python): Promise<string | undefined> {
  // The libraries are the same in every Python's wheel, so a Python that has none can borrow another's.
  const borrow = python.minor < 10 || python.minor > 14 ? ["--python-version", "3.12"] : [];
  const options = [
    "--quiet",
    "--no-input",
    "--no-user",
    "--no-compile",
    "--only-binary=:all:",
    "--retries=2",
  ];
  const pip = await runProgram(
    [...python.command, "-m", "pip", "install", ...options, ...borrow, "--target", target, ...pipArguments],
    // pip unpacks into TMPDIR, which is often a small memory disk.
    { env: { TMPDIR: dirname(target), PIP_REQUIRE_VIRTUALENV: "0", PIP_DISABLE_PIP_VERSION_CHECK: "1" } },
  );
  return pip.ok ? undefined : explainPip(pip.output);
}

/** Resolves to the LibTorch now in `target`, or to what went wrong. */
async function fetchInto(
  target: string,
  source: Source,
  { python, onProgress }: Installing,
): Promise<LibTorch | string> {
  const fault =
    source.pipArguments && python
      ? await runPip(target, source.pipArguments, python)
      : await unpackCpuWheel(target, onProgress).catch((error: unknown) => {
          if (error instanceof RunError) return error.message;
          throw error;
        });
  if (fault) return fault;
  const found = inspectLibTorch(join(target, "torch"));
  if (typeof found === "string") return found;
  const objection = source.isForGpu && whyUnsuited(found);
  if (objection) return objection;
  const probe = await probeLibTorch(found);
  return probe.ok ? found : `it does not load into Node (${probe.output})`;
}

/** pip's last line blames the package even when the network is at fault. */
function explainPip(output: string): string {
  if (/connection broken|ConnectionError|ProxyError|timed out/i.test(output)) {
    return /SSLError|certificate/i.test(output) ? "the server's certificate was refused" : "no connection";
  }
  return output.slice(output.lastIndexOf("\n") + 1).replace(/(?<=:\/\/)[^/\s]*@/g, "");
}

function dropPythonCode(torch: string): void {
  for (const name of readdirSync(torch)) {
    if (name !== "include" && name !== "lib") rmSync(join(torch, name), { recursive: true });
  }
}

/** Installs into the cache, all at once or not at all. `staging` is a scratch folder on the same disk. */
export async function installLibTorch(options: Installing): Promise<LibTorch> {
  const { python, staging, onProgress } = options;
  const cache = libtorchCache();
  const failures: string[] = [];
  onProgress(`Installing LibTorch ${libtorchVersion} into ${cache} (once)`);
  for (const source of sources(options).filter(({ pipArguments }) => python || !pipArguments)) {
    onProgress(source.announcement);
    const target = mkdtempSync(join(staging, "wheel-"));
    const found = await fetchInto(target, source, options);
    if (typeof found !== "string") {
      dropPythonCode(found.folder);
      rmSync(cache, { recursive: true, force: true });
      mkdirSync(dirname(cache), { recursive: true });
      renameSync(target, cache);
      return { ...found, folder: realpathSync(join(cache, "torch")) };
    }
    if (/No space left|quota exceeded/i.test(found)) {
      throw new RunError(`no room for LibTorch in ${cache}. Free some, or set RLVR_CACHE to another disk.`);
    }
    if (source.isForGpu) onProgress(`That did not work: ${found}`);
    failures.push(`  ${source.announcement}: ${found}\n`);
  }
  throw new RunError(
    `LibTorch could not be installed:\n${failures.join("")}Check the network, HTTPS_PROXY and RLVR_TORCH_INDEX, then ` +
      `try again. Offline, set PIP_FIND_LINKS to a folder with the torch ${libtorchVersion} wheel, or ` +
      "LIBTORCH to an unpacked copy.",
  );
}
