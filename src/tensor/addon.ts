// The raw surface of native/addon.cc. Only this folder calls it.
import { createRequire } from "node:module";

export interface Handled {
  readonly handle: number;
}

export type Handles = number | undefined | Handles[];

interface Addon {
  operator(name: string, overload: string): (...args: unknown[]) => Handles;
  free(handle: number): void;
  live(): number;
  shape(tensor: Handled): number[];
  dtype(tensor: Handled): number;
  device(tensor: Handled): string;
  write(tensor: Handled, byteOffset: number, bytes: Uint8Array): void;
  read(tensor: Handled, byteOffset: number, bytes: Uint8Array): void;
  /** Where a CPU tensor's numbers lie, for another addon. It must not outlive the tensor. */
  address(tensor: Handled): object;
  requireGrad(tensor: Handled): void;
  backward(tensor: Handled, gradient: Handled): void;
  grad(tensor: Handled): number | undefined;
  clearGrad(tensor: Handled): void;
  /** Returns the mode before. */
  setGradMode(enabled: boolean): boolean;
  setThreads(ofLibTorch: number, ofKernels: number): void;
  /** The kind of device that this LibTorch is built for, such as `cuda`, or else `cpu`. */
  accelerator(): string;
  acceleratorCount(): number;
  freeDeviceBytes(index: number): number;
  instructionSets(): string[];
  useInstructionSet(name: string): void;
}

let loaded: Addon | undefined;

/** Loads the built addon into this thread. Tensors belong to the thread that made them. */
export function loadAddon(path: string): void {
  if (loaded) return;
  loaded = createRequire(import.meta.url)(path) as Addon;
  loaded.setGradMode(false);
}

export function addon(): Addon {
  if (!loaded) throw new Error("the addon is not loaded in this thread; call loadAddon() first");
  return loaded;
}
