// One engine thread serves all of a process's models in turn: two would each start a team of spinning
// threads, and slow each other many times over.
import { Worker } from "node:worker_threads";
import { packagePath } from "../base/paths.js";
import { ensureAddon } from "../setup/index.js";
import type { DeviceSettings } from "../tensor/device.js";
import { Client } from "./rpc.js";
import type { EngineMethods } from "./worker.js";

export interface Engine {
  client: Client<EngineMethods>;
  libtorch: string;
}

let started: Engine | undefined;

/** `onProgress` hears of set-up, if this is the first use. */
export async function startEngine(onProgress?: (message: string) => void): Promise<Engine> {
  if (started) return started;
  const { addon, version } = await ensureAddon({ onProgress });
  const options = { workerData: addon, execArgv: [] };
  started ??= {
    client: new Client(new Worker(packagePath("dist/engine/worker.js"), options)),
    libtorch: version,
  };
  return started;
}

/** Tensors that the engine holds now, across all models. */
export async function liveTensors(): Promise<number> {
  return (await startEngine()).client.call("liveTensors", []);
}

/** What a device offers, before any model is put on it. */
export async function inspectDevice(
  { device, precision, threads }: DeviceSettings,
  onProgress?: (message: string) => void,
): Promise<ReturnType<EngineMethods["inspect"]>> {
  return (await startEngine(onProgress)).client.call("inspect", [{ device, precision, threads }]);
}
