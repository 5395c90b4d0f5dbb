// Chooses where and how tensors compute. Nothing above this folder knows which device it got.
import { availableParallelism, cpus, freemem, totalmem } from "node:os";
import { InputError } from "../base/errors.js";
import { launchPlace } from "../base/launch.js";
import { findGpu, whyNoCuda } from "../setup/gpu.js";
import { knownLibTorch, libtorchCache } from "../setup/libtorch.js";
import { addon } from "./addon.js";
import type { Backend } from "./backend.js";
import { fusedBackend } from "./fused.js";
import { plainBackend } from "./plain.js";
import { checkFlash, type DeviceCheck } from "./self-check.js";
import { type Dtype, dtypes } from "./tensor.js";

export const deviceName = /^(auto|cpu|mps|cuda(:\d+)?)$/;

const dtypeOf = { fp32: "f32", bf16: "bf16", fp16: "f16" } as const;

export type Precision = keyof typeof dtypeOf;

export interface DeviceSettings {
  /** `auto`, `cpu`, `mps`, `cuda` or `cuda:N`. */
  device: string;
  threads?: number;
  /** What to compute in. `auto` is bf16 on the CUDA cards that have it, and fp32 elsewhere. */
  precision: "auto" | Precision;
}

export interface DeviceInfo {
  device: string;
  threads: number;
  precision: Precision;
  /** The instruction set of the fused kernels, or `plain` for LibTorch's own operators. */
  kernels: string;
}

/** CUDA, or a device that stands in for it. */
function isLikeCuda(device: string): boolean {
  return device !== "cpu" && device !== "mps";
}

function indexOf(device: string): number {
  return Number(device.split(":")[1] ?? 0);
}

function whyNoGpu(): string | undefined {
  const libtorch = knownLibTorch();
  return libtorch && whyNoCuda({ ...libtorch, cache: libtorchCache() });
}

/** `RLVR_DEVICE` says what `auto` means. */
function chooseDevice(given: string): { device: string; warning?: string } {
  const wanted = given === "auto" ? process.env.RLVR_DEVICE || given : given;
  if (wanted === "cpu") return { device: wanted };
  const kind = addon().accelerator();
  if (!deviceName.test(wanted) && wanted !== kind)
    throw new InputError("RLVR_DEVICE must be auto, cpu, mps, cuda or cuda:N");
  const count = addon().acceleratorCount();
  const { size, localRank } = launchPlace();
  if (count > 0 && (wanted === "auto" || wanted === kind))
    return { device: size > 1 && isLikeCuda(kind) ? `${kind}:${localRank % count}` : kind };
  if (wanted.startsWith(`${kind}:`) && indexOf(wanted) < count) return { device: wanted };
  const reason = count === 0 ? whyNoGpu() : undefined;
  if (wanted === "auto") return { device: "cpu", warning: reason && `using the CPU, since ${reason}` };
  throw new InputError(
    `device: ${wanted} is not available${reason ? `: ${reason}` : " to this LibTorch. Use device: auto, or see `rlvr setup`."}`,
  );
}

/** Cards before Ampere only imitate bf16, and fp16 overflows on some models, so it is never chosen unasked. */
function choosePrecision(wanted: DeviceSettings["precision"], device: string): Precision {
  if (wanted !== "auto") return wanted;
  return isLikeCuda(device) && (findGpu()?.capability ?? 8) >= 8 ? "bf16" : "fp32";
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

export interface OpenDevice {
  backend: Backend;
  info: DeviceInfo;
  checks: DeviceCheck[];
  /** Why it is slower than this machine could be. */
  warnings: string[];
}

/** Flash attention is used only where it has just agreed with the plain path. */
function openGpu(device: string, dtype: Dtype): Pick<OpenDevice, "backend" | "checks"> {
  const checks = dtype === "f32" ? undefined : checkFlash(device, dtype);
  const flash = { ragged: checks?.ragged.result === "passed", paged: checks?.paged.result === "passed" };
  const freeBytes = (): number => addon().freeDeviceBytes(indexOf(device));
  return {
    backend: { ...plainBackend(device, dtype, flash), freeBytes },
    checks: Object.values(checks ?? {}),
  };
}

/** Needs the addon loaded. The thread count holds for the whole process. */
export function openDevice(settings: DeviceSettings): OpenDevice {
  const { device, warning } = chooseDevice(settings.device);
  const threads = chooseThreads(settings.threads);
  const precision = choosePrecision(settings.precision, device);
  const dtype = dtypeOf[precision];
  const kernels = device === "cpu" && precision === "fp32" ? chooseKernels() : "plain";
  // Beside the fused kernels LibTorch has little to do, and its spinning threads would take their cores.
  addon().setThreads(kernels === "plain" ? threads : 1, threads);
  if (kernels !== "plain") addon().useInstructionSet(kernels);
  const { backend, checks } = isLikeCuda(device)
    ? openGpu(device, dtype)
    : { backend: kernels === "plain" ? plainBackend(device, dtype) : fusedBackend(), checks: [] };
  const turnedOff = checks
    .filter(({ result }) => result !== "passed")
    .map(({ name, detail }) => `${name} is turned off on ${device}, so it runs more slowly: ${detail}`);
  const warnings = [...(warning ? [warning] : []), ...turnedOff];
  return { backend, info: { device, threads, precision, kernels }, checks, warnings };
}

export interface DeviceCapacity {
  budget: Backend["budget"];
  /** Free memory now, in bytes. */
  available: number;
  /** Whether the KV cache takes what is free, and so needs no planning. */
  sizesCache: boolean;
  /** Whether it can sample from 8-bit weights. */
  hasInt8: boolean;
  /** What one of a frozen weight's numbers takes, by how the checkpoint stores it. */
  frozenBytes: Record<"f32" | "f16" | "bf16", number>;
}

export function capacityOf(backend: Backend): DeviceCapacity {
  const { budget, dtype, toInt8, freeBytes } = backend;
  const { bytes } = dtypes[dtype];
  return {
    budget,
    available: freeBytes?.() ?? hostBytes() / launchPlace().localSize,
    sizesCache: freeBytes !== undefined,
    hasInt8: toInt8 !== undefined,
    frozenBytes: { f32: bytes, f16: bytes, bf16: backend.name === "fused" ? 2 : bytes },
  };
}

/** A container's limit counts. Only Linux says how much of its file cache it would give up. */
function hostBytes(): number {
  const limit = (process.constrainedMemory() || Infinity) - process.memoryUsage.rss();
  return Math.min(limit, process.platform === "linux" ? freemem() : 0.75 * totalmem());
}
