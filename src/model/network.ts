// A model as it runs: base weights, perhaps an adapter, perhaps a scalar head. Frozen weights are shared, so a
// LoRA policy, its reference and its critic cost one copy of the base.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../base/errors.js";
import type { Backend, LowRank, Projection } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { toBytes } from "../tensor/transfer.js";
import { Adapter } from "./adapter.js";
import type { BaseModel, LoraShape } from "./adapter-config.js";
import { weightShapes } from "./architecture.js";
import type { LinearLayout } from "./blocks/block.js";
import { copyConfig } from "./config-file.js";
import type { Decoder, Shared } from "./decoder.js";
import { readArchitecture } from "./families/index.js";
import {
  expectTensor,
  listTensors,
  readTensor,
  sourcesOf,
  type TensorSource,
  writeTensors,
} from "./safetensors.js";
import { copyTokenizer, tokenizerFolderOf } from "./tokenizer-folder.js";
import {
  type Parameter,
  type Storage,
  singleParameter,
  unstack,
  type WeightSet,
  Weights,
  weightReader,
} from "./weights.js";

export const scalarHeadFile = "scalar_head.safetensors";

export interface NetworkSpec {
  folder: string;
  /** A PEFT adapter to start from. Training with LoRA continues it; training every weight merges it first. */
  adapter?: string;
  /** What to train. Undefined leaves everything frozen. */
  train?: { lora: (LoraShape & { targets?: string[] }) | false; seed: number };
  /** Adds a scalar head: the one saved beside the weights, or else one of zeros. */
  scalarHead?: boolean;
  /** How to hold frozen weights. By default, as the checkpoint has them. */
  storage?: Storage;
}

const frozen = new Map<string, { weights: Weights; users: number }>();

function borrowFrozen(
  { folder, storage }: NetworkSpec,
  backend: Backend,
): { weights: Weights; release(): void } {
  const key = JSON.stringify([folder, backend.name, storage]);
  const entry = frozen.get(key) ?? {
    weights: new Weights({ folder, backend, storage, trainable: false }),
    users: 0,
  };
  frozen.set(key, entry);
  entry.users++;
  const release = (): void => {
    if (--entry.users > 0) return;
    frozen.delete(key);
    entry.weights.free();
  };
  return { weights: entry.weights, release };
}

export class Network {
  readonly weights: Weights;
  readonly parameters: Parameter[];
  readonly #spec: NetworkSpec;
  readonly #adapter?: Adapter;
  readonly #scalarHead?: Projection & { bias: Tensor };
  readonly #cleanUps: (() => void)[] = [];
  /** The adapter as the decoder reads it, stacked once per update and not once per decoded token. */
  readonly #stacked = new Map<LinearLayout, LowRank | undefined>();
  readonly #stackedArena = new Arena();
  #int8?: WeightSet;
  readonly #int8Arena = new Arena();

  constructor(spec: NetworkSpec, backend: Backend) {
    const { folder, train } = spec;
    const architecture = readArchitecture(folder);
    this.#spec = spec;
    try {
      const adapter = spec.adapter
        ? Adapter.load(architecture, backend.device, spec.adapter)
        : train?.lora
          ? Adapter.create(architecture, backend.device, { ...train.lora, seed: train.seed })
          : undefined;
      this.#cleanUps.push(() => adapter?.free());
      if (train?.lora === false) {
        this.weights = new Weights({
          folder,
          backend,
          trainable: true,
          adjust: adapter?.merge.bind(adapter),
        });
        this.#cleanUps.push(() => this.weights.free());
      } else {
        const { weights, release } = borrowFrozen(spec, backend);
        this.weights = weights;
        this.#adapter = adapter;
        this.#cleanUps.push(release);
      }
      this.parameters = [...(this.#adapter ?? this.weights).parameters];
      if (spec.scalarHead)
        this.#scalarHead = this.#loadScalarHead(join(spec.adapter ?? folder, scalarHeadFile));
    } catch (error) {
      this.free();
      throw error;
    }
  }

  /** Refuses what the decoder could not run. `promptLength` of the tokens are the prompt's. */
  checkTokens(tokens: readonly number[], promptLength: number): void {
    const { vocabulary, maxPositions } = this.weights.architecture;
    if (promptLength === 0) throw new InputError("a prompt has no tokens");
    if (tokens.length > maxPositions) {
      throw new InputError(
        `a sequence of ${tokens.length} tokens is over this model's limit of ${maxPositions}`,
      );
    }
    const stray = tokens.find((token) => !(Number.isInteger(token) && token >= 0 && token < vocabulary));
    if (stray !== undefined)
      throw new InputError(`token id ${stray} is outside the vocabulary of ${vocabulary}`);
  }

  /** One of the decoder's stages, with the adapter. */
  stage(decoder: Decoder, index: number, x: Tensor, shared: Shared, grad: boolean): [Tensor, Shared] {
    const adapter = this.#adapter;
    if (!adapter) return decoder.stage(index, x, shared);
    return decoder.stage(index, x, shared, (linear) => {
      if (grad) return adapter.stack(linear);
      if (!this.#stacked.has(linear)) {
        const stack = (): LowRank | undefined => {
          const pair = adapter.stack(linear);
          return pair && this.weights.backend.freezeLowRank(pair);
        };
        this.#stacked.set(
          linear,
          this.#stackedArena.run(() => scope(stack)),
        );
      }
      return this.#stacked.get(linear);
    });
  }

  /** The hidden states of `rows`, ready for a head. */
  trunk(decoder: Decoder, rows: number[], grad = false): Tensor {
    return scope(() => {
      const shared: Shared = {};
      let x = decoder.embed();
      for (let index = 0; index < decoder.stageCount; index++) {
        const [next, added] = this.stage(decoder, index, x, shared, grad);
        Object.assign(shared, added);
        x.free();
        x = next;
      }
      return decoder.finish(x, rows);
    });
  }

  /** Made on first use. Under LoRA it lasts, since the adapter is applied beside it and not merged in. */
  int8Weights(): WeightSet {
    this.#int8 ??= this.#int8Arena.run(() => this.weights.inInt8());
    return this.#int8;
  }

  scalarHead(): Projection {
    if (!this.#scalarHead) throw new Error("this model was opened without a scalar head");
    return this.#scalarHead;
  }

  /** Must follow every change to the parameters. */
  parametersChanged(): void {
    this.#stacked.clear();
    this.#stackedArena.free();
    if (this.#spec.train?.lora !== false) return;
    this.#int8 = undefined;
    this.#int8Arena.free();
  }

  /** Writes a PEFT adapter, or after full training a folder that transformers loads. */
  save(folder: string, base: BaseModel): void {
    if (this.#adapter) this.#adapter.save(folder, base);
    else this.#saveWhole(folder);
    const tokenizer = tokenizerFolderOf(this.#spec);
    if (!this.#adapter || tokenizer !== this.#spec.folder) copyTokenizer(tokenizer, folder);
    if (!this.#scalarHead) return;
    const { weight, bias } = this.#scalarHead;
    writeTensors(
      join(folder, scalarHeadFile),
      sourcesOf(Object.entries({ "score.weight": weight, "score.bias": bias })),
    );
  }

  free(): void {
    this.#stackedArena.free();
    this.#int8Arena.free();
    for (const cleanUp of this.#cleanUps.splice(0)) cleanUp();
  }

  #saveWhole(folder: string): void {
    const source = this.#spec.folder;
    const { architecture, parameters } = this.weights;
    const read = weightReader(source, architecture);
    scope(() => {
      const trained = new Map(parameters.flatMap((parameter) => unstack(parameter, parameter.tensor)));
      const untrained = [...weightShapes(architecture)].filter(([name]) => !trained.has(name));
      const copies = untrained.map(
        ([name, shape]): TensorSource => ({
          name,
          shape,
          dtype: "f32",
          write: (take) => scope(() => toBytes(ops.to(read(name), "f32"), take)),
        }),
      );
      writeTensors(join(folder, "model.safetensors"), [...sourcesOf(trained), ...copies]);
    });
    copyConfig(source, folder, "float32");
  }

  #loadScalarHead(file: string): Projection & { bias: Tensor } {
    const { backend, architecture } = this.weights;
    const stored = existsSync(file) ? listTensors(file) : undefined;
    const arena = new Arena();
    this.#cleanUps.push(() => arena.free());
    const load = (name: string, shape: number[]): Tensor => {
      const start = (): Tensor =>
        stored ? readTensor(expectTensor(stored.get(name), name, shape, file)) : ops.zeros(shape, "f32");
      const tensor = arena.run(() => scope(() => ops.to(start(), "f32", backend.device)));
      this.parameters.push(singleParameter(name, tensor));
      return tensor;
    };
    return {
      weight: load("score.weight", [1, architecture.hidden]),
      bias: load("score.bias", [1]),
      outputs: 1,
    };
  }
}
