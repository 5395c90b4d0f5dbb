// What NVIDIA cards this machine has, and which build of PyTorch suits them.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

export interface Gpu {
  /** Of the oldest card. */
  name: string;
  /** Its compute capability, such as 8.6. */
  capability: number;
  /** The driver's major version. */
  driver: number;
}

/** The builds that PyTorch publishes for NVIDIA cards, the better first, and what each needs. */
const cudaBuilds = [
  { build: "cu130", driver: 580, from: 7.5, below: Number.POSITIVE_INFINITY },
  { build: "cu126", driver: 525, from: 5, below: 10 },
] as const;

export type Build = "cpu" | (typeof cudaBuilds)[number]["build"];

const query = ["--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"];
/** By the PATH that nvidia-smi was looked for on, since asking takes a tenth of a second. */
const answers = new Map<string | undefined, Gpu | undefined>();

/** Undefined if nvidia-smi is missing or lists no card. */
export function findGpu(): Gpu | undefined {
  const { PATH } = process.env;
  if (answers.has(PATH)) return answers.get(PATH);
  const { stdout } = spawnSync("nvidia-smi", query, { encoding: "utf8", timeout: 20_000 });
  const cards = [...(stdout ?? "").matchAll(/^(.+), (\d+\.\d+), (\d+)\./gm)].map(
    ([, name = "", capability, driver]) => ({ name, capability: Number(capability), driver: Number(driver) }),
  );
  answers.set(PATH, cards.sort((a, b) => a.capability - b.capability)[0]);
  return answers.get(PATH);
}

/** A container may have the driver's files and no nvidia-smi. */
function hasDriver(): boolean {
  return ["/proc/driver/nvidia/version", "/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"].some(existsSync);
}

function isGpuHidden(): boolean {
  return ["", "-1"].includes(process.env.CUDA_VISIBLE_DEVICES ?? "all");
}

export function suitableBuild(): Build {
  if (isGpuHidden()) return "cpu";
  const gpu = findGpu();
  if (!gpu) return hasDriver() ? "cu130" : "cpu";
  const suits = cudaBuilds.find(
    ({ driver, from, below }) => gpu.driver >= driver && gpu.capability >= from && gpu.capability < below,
  );
  return suits?.build ?? "cpu";
}

/** Why a LibTorch that sees no CUDA device can't use this machine's card. Undefined if there is no card to use. */
export function whyNoCuda(libtorch: { folder: string; cuda: boolean; cache: string }): string | undefined {
  const gpu = findGpu();
  if (isGpuHidden() || (!gpu && !hasDriver())) return undefined;
  const card = gpu
    ? `the ${gpu.name} (compute capability ${gpu.capability}, driver ${gpu.driver})`
    : "the GPU";
  if (suitableBuild() === "cpu")
    return `no build of PyTorch suits ${card}. It needs driver 525 or later, or 580 for Blackwell, and capability 5 or more.`;
  const fault = libtorch.cuda
    ? `can't start ${card}. Check CUDA_VISIBLE_DEVICES and the driver, or else try another build`
    : `is built without CUDA, so it can't use ${card}`;
  const fix = process.env.LIBTORCH
    ? `Point LIBTORCH at PyTorch's ${suitableBuild()} build, or unset it.`
    : `Delete ${libtorch.cache} and run rlvr setup, which fetches PyTorch's ${suitableBuild()} build.`;
  return `the LibTorch in ${libtorch.folder} ${fault}. ${fix}`;
}
