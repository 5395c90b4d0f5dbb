// Chooses where and how tensors compute. Nothing above this folder knows which device it got.
import { availableParallelism, cpus, freemem, totalmem } from "node:os";
import { InputError } from "../base/errors.js";
import { launchPlace } from "../base/launch.js";
import { ensureAddon } from "../setup/index.js";
import { addon, loadAddon } from "./addon.js";
import type { Backend } from "./backend.js";
import { fusedBackend } from "./fused.js";
import { plainBackend } from "./plain.js";
import { dtypes } from "./tensor.js";

export const deviceName = /^(auto|cpu|mps|cuda(:\d+)?)$/;

export interface DeviceSettings {
  /** `auto`, `cpu`, `mps`, `cuda` or `cuda:N`. */
  device: string;
  threads?: number;
  /** What to compute in. `auto` is bf16 on CUDA, and fp32 elsewhere. */
  precision: "auto" | "fp32" | "bf16";
}

export interface DeviceInfo {
  device: string;
  threads: number;
  precision: "fp32" | "bf16";
  /** The instruction set of the fused kernels, or `plain` for LibTorch's own operators. */
  kernels: string;
}

/** `RLVR_DEVICE` says what `auto` means. */
function chooseDevice(given: string): string {
  const wanted = given === "auto" ? process.env.RLVR_DEVICE || given : given;
  if (!deviceName.test(wanted)) throw new InputError("RLVR_DEVICE must be auto, cpu, mps, cuda or cuda:N");
  const cuda = addon().cudaDevices();
  const { size, localRank } = launchPlace();
  if (wanted === "auto" && cuda > 0) return size > 1 ? `cuda:${localRank % cuda}` : "cuda";
  if (wanted === "auto") return addon().hasMps() ? "mps" : "cpu";
  const present =
    wanted === "cpu" || (wanted === "mps" ? addon().hasMps() : Number(wanted.split(":")[1] ?? 0) < cuda);
  if (present) return wanted;
  throw new InputError(
    `device: ${wanted} is not available to this LibTorch. Use device: auto, or see \`rlvr setup\`.`,
  );
}

/** Never more threads than cores: LibTorch's threads wait by spinning, and would run many times slower. */
function chooseThreads(wanted: number | undefined): number {
  // Ranks on one machine divide its cores.
  const cores = Math.min(
    availableParallelism(),
    Math.max(1, Math.floor((cpus().length || 1) / launchPlace().localSize)),
  );
  const asked = wanted ?? Number(process.env.RLVR_THREADS || cores);
  if (!Number.isInteger(asked) || asked < 1)
    throw new InputError("RLVR_THREADS must be a whole number from 1");
  return Math.min(asked, cores);
}

/** `RLVR_KERNELS` can name an instruction set, or `plain`. */
function chooseKernels(): string {
  const choices = [...addon().instructionSets(), "plain"];
  const kernels = process.env.RLVR_KERNELS || (choices[0] as string);
  if (!choices.includes(kernels))
    throw new InputError(`RLVR_KERNELS must be one of ${choices.join(", ")} here`);
  return kernels;
}

/** Needs the addon loaded. The thread count holds for the whole process. */
export function openDevice(settings: DeviceSettings): { backend: Backend; info: DeviceInfo } {
  const device = chooseDevice(settings.device);
  const threads = chooseThreads(settings.threads);
  const automatic = device.startsWith("cuda") ? "bf16" : "fp32";
  const precision = settings.precision === "auto" ? automatic : settings.precision;
  const kernels = device === "cpu" && precision === "fp32" ? chooseKernels() : "plain";
  // Beside the fused kernels LibTorch has little to do, and its spinning threads would take their cores.
  addon().setThreads(kernels === "plain" ? threads : 1, threads);
  if (kernels !== "plain") addon().useInstructionSet(kernels);
  const backend =
    kernels === "plain" ? plainBackend(device, precision === "bf16" ? "bf16" : "f32") : fusedBackend();
  return { backend, info: { device, threads, precision, kernels } };
}

export interface DeviceCapacity {
  budget: Backend["budget"];
  /** Free memory now, in bytes. */
  available: number;
  /** Whether it can sample from 8-bit weights. */
  hasInt8: boolean;
  /** What one of a frozen weight's numbers takes, by how the checkpoint stores it. */
  frozenBytes: Record<"f32" | "f16" | "bf16", number>;
}

export function capacityOf(backend: Backend): DeviceCapacity {
  const { device, budget, dtype, toInt8 } = backend;
  const { bytes } = dtypes[dtype];
  return {
    budget,
    available: device.startsWith("cuda")
      ? addon().freeDeviceBytes(Number(device.split(":")[1] ?? 0))
      : hostBytes() / launchPlace().localSize,
    hasInt8: toInt8 !== undefined,
    frozenBytes: { f32: bytes, f16: bytes, bf16: backend.name === "fused" ? 2 : bytes },
  };
}

/** A container's limit counts. Only Linux says how much of its file cache it would give up. */
function hostBytes(): number {
  const limit = (process.constrainedMemory() || Infinity) - process.memoryUsage.rss();
  return Math.min(limit, process.platform === "linux" ? freemem() : 0.75 * totalmem());
}

/** Sets up if need be, and reports what `device: auto` gives. */
export async function describeEngine(): Promise<DeviceInfo & { libtorch: string }> {
  const built = await ensureAddon();
  loadAddon(built.addon);
  return { ...openDevice({ device: "auto", precision: "auto" }).info, libtorch: built.version };
}
