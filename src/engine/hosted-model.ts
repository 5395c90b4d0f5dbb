// One open model inside the engine's thread: its network, its optimiser, the pass in flight and its sampler.
import { setImmediate as nextTurn } from "node:timers/promises";
import { sum } from "../base/arrays.js";
import { Network, type NetworkSpec } from "../model/network.js";
import { Optimizer, type UpdateSettings } from "../model/optimizer.js";
import type { Sequence } from "../model/packing.js";
import { Pass, type PassOptions, type PerToken } from "../model/pass.js";
import { tokenizerFolderOf } from "../model/tokenizer-folder.js";
import { type Job, Sampler } from "../sampler/sampler.js";
import type { SampleEvents, SampleRequest } from "../sampler/types.js";
import type { Backend } from "../tensor/backend.js";
import type { Tensor } from "../tensor/tensor.js";
import { compileGrammar } from "../text/grammar.js";
import { stopDetector } from "../text/stop.js";
import { loadTokenizer, type Tokenizer } from "../text/tokenizer.js";

export class HostedModel {
  readonly network: Network;
  readonly #optimizer?: Optimizer;
  readonly #samplers: Record<"full" | "int8", Sampler>;
  readonly #spec: NetworkSpec;
  /** How to fail each job that is being sampled. */
  readonly #jobs = new Map<Job, (error: unknown) => void>();
  #sampling = false;
  #closed = false;
  #tokenizer?: Tokenizer;
  #pass?: Pass;
  /** Multiplies what goes into a backward pass, since small gradients vanish in fp16. */
  #lossScale: number;

  constructor(spec: NetworkSpec, backend: Backend) {
    this.network = new Network(spec, backend);
    this.#optimizer = spec.train && new Optimizer(this.network.parameters);
    this.#samplers = { full: new Sampler(this.network), int8: new Sampler(this.network, { int8: true }) };
    this.#spec = spec;
    this.#lossScale = backend.dtype === "f16" ? 1024 : 1;
  }

  get optimizer(): Optimizer {
    if (!this.#optimizer) throw new Error("this model was not opened for training");
    return this.#optimizer;
  }

  /** Requests that overlap are decoded together. */
  async sample(request: SampleRequest, events: SampleEvents): Promise<void> {
    const sampler = this.#samplers[request.int8 ? "int8" : "full"];
    const job: Job = { ...events, request, onEnd: () => {} };
    const { stop, eosIds } = request;
    if (stop?.length) job.watchForStop = stopDetector.bind(undefined, this.#loadTokenizer(), stop);
    const { vocabulary } = this.network.weights.architecture;
    const grammar =
      request.grammar &&
      (await compileGrammar(request.grammar, { tokenizer: this.#loadTokenizer(), vocabulary, eosIds }));
    job.startFilter = grammar && (() => grammar.startFilter());
    try {
      events.signal?.throwIfAborted();
      if (this.#closed) throw new Error("the model was closed");
      await new Promise<void>((resolve, reject) => {
        const fail = (error: unknown): void => {
          sampler.cancel(job);
          reject(error);
        };
        job.onEnd = resolve;
        sampler.add(job);
        this.#jobs.set(job, fail);
        events.signal?.addEventListener("abort", () => fail(events.signal?.reason));
        void this.#decode();
      });
    } finally {
      this.#jobs.delete(job);
      grammar?.free();
    }
  }

  get tokensRun(): number {
    return sum(Object.values(this.#samplers).map((sampler) => sampler.tokensRun));
  }

  /** By default all of them. */
  releaseSessions(names?: readonly string[]): void {
    for (const sampler of Object.values(this.#samplers)) sampler.releaseSessions(names);
  }

  /** Must follow every change to the parameters: what sessions keep was computed with the old ones. */
  parametersChanged(): void {
    this.network.parametersChanged();
    this.releaseSessions();
  }

  forward(sequences: readonly Sequence[], options: PassOptions): PerToken[] {
    if (options.grad) this.#endPass();
    const pass = new Pass(this.network, sequences, options);
    if (options.grad) this.#pass = pass;
    else pass.free();
    return pass.outputs;
  }

  backward(coefficients: readonly PerToken[]): void {
    if (!this.#pass) throw new Error("backward needs a forward pass with grad first");
    try {
      this.#pass.backward(coefficients, this.#lossScale);
    } finally {
      this.#endPass();
    }
  }

  /** Forgets the passes since the last update. */
  clearGradients(): void {
    this.#endPass();
    this.optimizer.clearGradients();
  }

  update(settings: UpdateSettings, addOthers?: (gradients: Tensor[]) => void): number {
    this.parametersChanged();
    const norm = this.optimizer.update(settings, { lossScale: this.#lossScale, addOthers });
    if (!Number.isFinite(norm)) this.#lossScale = Math.max(1, this.#lossScale / 8);
    return norm;
  }

  free(): void {
    this.#closed = true;
    this.#failJobs(new Error("the model was closed"));
    this.releaseSessions();
    this.#endPass();
    this.#optimizer?.free();
    this.network.free();
  }

  #loadTokenizer(): Tokenizer {
    this.#tokenizer ??= loadTokenizer(tokenizerFolderOf(this.#spec));
    return this.#tokenizer;
  }

  #endPass(): void {
    this.#pass?.free();
    this.#pass = undefined;
  }

  #failJobs(error: unknown): void {
    for (const fail of this.#jobs.values()) fail(error);
  }

  /** Yields between steps, so that new requests and cancellations are heard. */
  async #decode(): Promise<void> {
    if (this.#sampling) return;
    this.#sampling = true;
    const samplers = Object.values(this.#samplers);
    while (samplers.some((sampler) => sampler.busy)) {
      try {
        for (const sampler of samplers) if (sampler.busy) sampler.step();
      } catch (error) {
        this.#failJobs(error);
      }
      await nextTurn();
    }
    this.#sampling = false;
  }
}
