// LoRA: one pair of fp32 matrices per linear module, named as PEFT names them. The base is never merged into
// while training, so it can't drift.
import { join } from "node:path";
import { at } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import { Random } from "../base/random.js";
import type { LowRank } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { floats } from "../tensor/transfer.js";
import {
  adapterWeightsFile,
  type BaseModel,
  type LoraShape,
  readAdapterConfig,
  writeAdapterConfig,
} from "./adapter-config.js";
import { peftName, readPairs } from "./adapter-file.js";
import { type Architecture, linearsOf, weightShapes } from "./architecture.js";
import type { LinearLayout, Part } from "./blocks/block.js";
import { peftModules } from "./families/multimodal.js";
import { sourcesOf, writeTensors } from "./safetensors.js";
import { type Parameter, singleParameter } from "./weights.js";

type Module = Part & Pick<LinearLayout, "inputs" | "isRouter">;

function modulesOf(architecture: Architecture): Module[] {
  return linearsOf(architecture).flatMap(({ parts, inputs, isRouter }) =>
    parts.map((part) => ({ ...part, inputs, isRouter })),
  );
}

function shortName(module: string): string {
  return module.slice(module.lastIndexOf(".") + 1);
}

/** Uniform within ±1/√inputs, as PyTorch starts a linear layer. */
function randomLinear(outputs: number, inputs: number, random: Random, device: string): Tensor {
  const values = new Float32Array(outputs * inputs).map(() => (2 * random.uniform() - 1) / Math.sqrt(inputs));
  return floats(values, [outputs, inputs], device);
}

export class Adapter {
  readonly parameters: Parameter[] = [];
  readonly #pairs = new Map<string, LowRank>();
  readonly #arena = new Arena();
  readonly #architecture: Architecture;
  readonly #shape: LoraShape;

  private constructor(
    architecture: Architecture,
    shape: LoraShape,
    modules: Module[],
    make: (module: Module) => LowRank,
  ) {
    this.#architecture = architecture;
    this.#shape = shape;
    for (const module of modules) {
      const pair = this.#arena.run(() => scope(() => make(module)));
      this.#pairs.set(module.name, pair);
      this.parameters.push(
        singleParameter(peftName(module.name, "A"), pair.down),
        singleParameter(peftName(module.name, "B"), pair.up),
      );
    }
  }

  /** One that changes nothing yet. `targets` are module names such as `q_proj`; the default is all but routers. */
  static create(
    architecture: Architecture,
    device: string,
    { rank, alpha, targets, seed }: LoraShape & { targets?: string[]; seed: number },
  ): Adapter {
    const modules = modulesOf(architecture);
    const known = new Set(modules.map((module) => shortName(module.name)));
    const unknown = targets?.find((target) => !known.has(target));
    if (unknown)
      throw new InputError(`lora.targets: this model has no ${unknown}. It has ${[...known].join(", ")}.`);
    const chosen = modules.filter((module) => targets?.includes(shortName(module.name)) ?? !module.isRouter);
    return new Adapter(architecture, { rank, alpha }, chosen, ({ name, inputs, outputs }) => ({
      down: randomLinear(rank, inputs, new Random(seed, "lora", name), device),
      up: ops.zeros([outputs, rank], "f32", device),
    }));
  }

  static load(architecture: Architecture, device: string, folder: string): Adapter {
    const { rank, alpha } = readAdapterConfig(folder);
    return scope(() => {
      const pairs = readPairs(architecture, folder);
      const modules = modulesOf(architecture).filter(({ name }) => pairs.has(name));
      return new Adapter(architecture, { rank, alpha }, modules, ({ name }) => {
        const { down, up } = pairs.get(name) as LowRank;
        // Zeros bring a narrower pair up to the adapter's rank. Their gradients are zero, so they stay so.
        const spare = rank - at(down.shape, 0);
        const padded = (matrix: Tensor, padding: number[]): Tensor =>
          ops.contiguous(ops.to(ops.pad(matrix, padding), "f32", device));
        return { down: padded(down, [0, 0, 0, spare]), up: padded(up, [0, spare]) };
      });
    });
  }

  /** The pairs of these modules stacked as their weights are, with the scale folded in. */
  stack({ parts }: LinearLayout): LowRank | undefined {
    const downs = parts.flatMap(({ name }) => this.#pairs.get(name)?.down ?? []);
    const device = downs[0]?.device;
    if (!device) return undefined;
    return scope(() => {
      const ups = parts.map(
        ({ name, outputs }) => this.#pairs.get(name)?.up ?? ops.zeros([outputs, 0], "f32", device),
      );
      return { down: ops.cat(downs, 0), up: ops.scale(ops.blockDiagonal(ups), this.#scale) };
    });
  }

  /** A module's weight, [outputs, inputs], with the update added in fp32. */
  merge(module: string, weight: Tensor): Tensor {
    const pair = this.#pairs.get(module);
    if (!pair) return weight;
    return scope(() => {
      const update = ops.scale(ops.linear(pair.up, ops.transpose(pair.down, 0, 1)), this.#scale);
      return ops.add(ops.to(weight, "f32"), ops.to(update, "f32", weight.device));
    });
  }

  save(folder: string, base: BaseModel): void {
    const tensors = [...this.#pairs].flatMap(([name, { down, up }]) =>
      peftModules(name, this.#architecture).flatMap((module): [string, Tensor][] => [
        [peftName(module, "A"), down],
        [peftName(module, "B"), up],
      ]),
    );
    writeTensors(join(folder, adapterWeightsFile), sourcesOf(tensors));
    const { transposed } = this.#architecture;
    writeAdapterConfig(folder, { ...this.#shape, base, targets: this.#targets(), transposed });
  }

  free(): void {
    this.#arena.free();
  }

  get #scale(): number {
    return this.#shape.alpha / this.#shape.rank;
  }

  /** Short names such as `q_proj`, unless PEFT would take them for modules that have no pair here. */
  #targets(): string[] {
    const names = [...this.#pairs.keys()];
    const short = new Set(names.map(shortName));
    const paths = [...weightShapes(this.#architecture).keys()].map((name) => name.replace(/\.\w+$/, ""));
    const isAmbiguous = paths.some(
      (path) => !this.#pairs.has(path) && path.split(".").some((part) => short.has(part)),
    );
    return isAmbiguous ? names.flatMap((name) => peftModules(name, this.#architecture)) : [...short];
  }
}
