// A model as the main thread sees it.
import { isOutOfMemory } from "../base/errors.js";
import type { NetworkSpec } from "../model/network.js";
import type { UpdateSettings } from "../model/optimizer.js";
import { microBatches, type Sequence } from "../model/packing.js";
import type { PassOptions, PerToken } from "../model/pass.js";
import type { ModelFiles } from "../model/source.js";
import type { Sample, SampleEvents, SampleRequest, SampleSource } from "../sampler/types.js";
import type { DeviceInfo, DeviceSettings } from "../tensor/device.js";
import type { Client } from "./rpc.js";
import { type Engine, startEngine } from "./start.js";
import type { EngineMethods } from "./worker.js";

export interface ModelOptions
  extends Pick<NetworkSpec, "train" | "scalarHead" | "storage">,
    Partial<DeviceSettings> {
  files: ModelFiles;
  /** Hears of set-up, if this is the first use. */
  onProgress?: (message: string) => void;
  /** Hears why the device is slower than this machine could be. */
  onWarning?: (message: string) => void;
}

export class Model implements SampleSource {
  readonly files: ModelFiles;
  readonly info: DeviceInfo & { libtorch: string };
  readonly #client: Client<EngineMethods>;
  readonly #id: number;
  #updates = 0;
  /** Packed tokens per pass that keeps no graph. It halves whenever memory runs out. */
  #inferenceTokens = 2048;

  private constructor(files: ModelFiles, { client, libtorch }: Engine, id: number, info: DeviceInfo) {
    this.files = files;
    this.info = { ...info, libtorch };
    this.#client = client;
    this.#id = id;
  }

  static async open(options: ModelOptions): Promise<Model> {
    const { files, train, scalarHead, storage, device = "auto", precision = "auto", threads } = options;
    const engine = await startEngine(options.onProgress);
    const spec = { folder: files.folder, adapter: files.adapter, train, scalarHead, storage };
    const { id, info, warnings } = await engine.client.call("open", [spec, { device, precision, threads }]);
    for (const warning of warnings) options.onWarning?.(warning);
    return new Model(files, engine, id, info);
  }

  async sample(
    request: SampleRequest,
    { onGroup, onTokens, signal }: SampleEvents = {},
  ): Promise<Sample[][]> {
    const groups = request.prompts.map((): Sample[] => []);
    await this.#client.call("sample", [this.#id, request], {
      signal,
      onEvent: (event) => {
        if ("tokens" in event) return onTokens?.(event.tokens);
        groups[event.prompt] = event.samples;
        onGroup?.(event.prompt, event.samples);
      },
    });
    return groups;
  }

  releaseSessions(names: readonly string[]): Promise<void> {
    return this.#client.call("releaseSessions", [this.#id, names]);
  }

  /** How many tokens sampling has put through the model since it was opened. */
  tokensRun(): Promise<number> {
    return this.#client.call("tokensRun", [this.#id]);
  }

  /** One micro-batch. With `grad`, the next call must be `backward`. */
  forward(sequences: readonly Sequence[], options: PassOptions): Promise<PerToken[]> {
    const bare = sequences.map(({ prompt, completion }) => ({ prompt, completion }));
    return this.#client.call("forward", [this.#id, bare, options]);
  }

  /** Any number of sequences, without gradients. */
  async measure(
    sequences: readonly Sequence[],
    { read, temperature, signal }: Pick<PassOptions, "read" | "temperature"> & { signal?: AbortSignal },
  ): Promise<PerToken[]> {
    const outputs: PerToken[] = [];
    for (const batch of microBatches(sequences, (sequence) => [sequence], this.#inferenceTokens)) {
      signal?.throwIfAborted();
      try {
        outputs.push(...(await this.forward(batch, { read, temperature })));
      } catch (error) {
        if (!isOutOfMemory(error) || batch.length === 1) throw error;
        this.#inferenceTokens /= 2;
        const rest = await this.measure(sequences.slice(outputs.length), { read, temperature, signal });
        return [...outputs, ...rest];
      }
    }
    return outputs;
  }

  /** Adds the gradient of Σ coefficient · output, for the last `forward`. */
  backward(coefficients: readonly PerToken[]): Promise<void> {
    return this.#client.call("backward", [this.#id, coefficients]);
  }

  /** Forgets the passes since the last update. */
  clearGradients(): Promise<void> {
    return this.#client.call("clearGradients", [this.#id]);
  }

  /** How many optimiser steps have been asked of it since it was opened. */
  get updates(): number {
    return this.#updates;
  }

  /** One optimiser step. Returns the gradient's norm; if that is not finite, the weights are untouched. */
  update(settings: UpdateSettings): Promise<number> {
    this.#updates++;
    return this.#client.call("update", [this.#id, settings]);
  }

  /** The trainable weights and the optimiser's moments, as one file. */
  saveState(file: string): Promise<void> {
    return this.#client.call("saveState", [this.#id, file]);
  }

  restoreState(file: string): Promise<void> {
    return this.#client.call("restoreState", [this.#id, file]);
  }

  /** A PEFT adapter, or after full training a model folder. */
  saveWeights(folder: string): Promise<void> {
    return this.#client.call("saveWeights", [this.#id, folder, this.files.base]);
  }

  close(): Promise<void> {
    return this.#client.call("close", [this.#id]);
  }
}
