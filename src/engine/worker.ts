// The engine's thread. All tensor work happens here, so the main thread stays free for Ctrl-C, progress and
// the user's rewards.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { InputError } from "../base/errors.js";
import type { BaseModel } from "../model/adapter-config.js";
import type { NetworkSpec } from "../model/network.js";
import type { UpdateSettings } from "../model/optimizer.js";
import type { Sequence } from "../model/packing.js";
import type { PassOptions, PerToken } from "../model/pass.js";
import type { DrawnToken, Sample, SampleRequest } from "../sampler/types.js";
import { loadAddon } from "../tensor/addon.js";
import {
  capacityOf,
  type DeviceCapacity,
  type DeviceInfo,
  type DeviceSettings,
  type OpenDevice,
  openDevice,
} from "../tensor/device.js";
import { loadMpi, type Mpi, sumAcrossRanks } from "../tensor/mpi.js";
import { liveTensors } from "../tensor/tensor.js";
import { HostedModel } from "./hosted-model.js";
import { type Call, serve } from "./rpc.js";

type SampleEvent = { prompt: number; samples: Sample[] } | { tokens: DrawnToken[] };

const models = new Map<number, HostedModel>();
let opened = 0;
let mpi: Mpi | undefined;

function model(id: number): HostedModel {
  const found = models.get(id);
  if (!found) throw new Error("this model has been closed");
  return found;
}

const methods = {
  inspect(
    _: Call,
    settings: DeviceSettings,
  ): DeviceInfo & DeviceCapacity & Pick<OpenDevice, "checks" | "warnings"> {
    const { backend, info, checks, warnings } = openDevice(settings);
    return { ...info, ...capacityOf(backend), checks, warnings };
  },
  open(
    _: Call,
    spec: NetworkSpec,
    settings: DeviceSettings,
  ): { id: number } & Pick<OpenDevice, "info" | "warnings"> {
    const { backend, info, warnings } = openDevice(settings);
    models.set(++opened, new HostedModel(spec, backend));
    return { id: opened, info, warnings };
  },
  close(_: Call, id: number): void {
    models.get(id)?.free();
    models.delete(id);
  },
  sample({ emit, signal }: Call<SampleEvent>, id: number, request: SampleRequest): Promise<void> {
    return model(id).sample(request, {
      onGroup: (prompt, samples) => emit({ prompt, samples }),
      onTokens: (tokens) => emit({ tokens }),
      signal,
    });
  },
  releaseSessions(_: Call, id: number, names: readonly string[]): void {
    models.get(id)?.releaseSessions(names);
  },
  tokensRun(_: Call, id: number): number {
    return model(id).tokensRun;
  },
  forward(_: Call, id: number, sequences: readonly Sequence[], options: PassOptions): PerToken[] {
    return model(id).forward(sequences, options);
  },
  backward(_: Call, id: number, coefficients: readonly PerToken[]): void {
    model(id).backward(coefficients);
  },
  clearGradients(_: Call, id: number): void {
    model(id).clearGradients();
  },
  update(_: Call, id: number, settings: UpdateSettings): number {
    return model(id).update(settings, mpi && sumAcrossRanks.bind(undefined, mpi));
  },
  saveState(_: Call, id: number, file: string): void {
    model(id).optimizer.save(file);
  },
  restoreState(_: Call, id: number, file: string): void {
    model(id).parametersChanged();
    model(id).optimizer.restore(file);
  },
  saveWeights(_: Call, id: number, folder: string, base: BaseModel): void {
    model(id).network.save(folder, base);
  },
  joinRanks(_: Call, addon: string): [rank: number, size: number] {
    if (mpi) throw new InputError("under mpirun or srun, a process can train only once");
    mpi = loadMpi(addon);
    return mpi.start();
  },
  gather(_: Call, bytes: Uint8Array): Uint8Array[] {
    return (mpi as Mpi).gather(bytes);
  },
  leaveRanks(_: Call): void {
    mpi?.finish();
  },
  liveTensors(_: Call): number {
    return liveTensors();
  },
};

export type EngineMethods = typeof methods;

loadAddon(workerData as string);
serve(parentPort as MessagePort, methods);
