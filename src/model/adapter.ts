// LoRA: one pair of fp32 matrices per linear module, named as PEFT names them. The base is never merged into
// while training, so it can't drift.
import { join } from "node:path";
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
import { type Architecture, linearsOf, weightShapes } from "./architecture.js";
import type { LinearLayout, Part } from "./blocks/block.js";
import { isOutsideText, peftModules, storedModule } from "./families/multimodal.js";
import { expectTensor, listTensors, readTensor, sourcesOf, writeTensors } from "./safetensors.js";
import { type Parameter, singleParameter } from "./weights.js";

type Module = Part & { inputs: number };

function modulesOf(architecture: Architecture): Module[] {
  return linearsOf(architecture).flatMap(({ parts, inputs }) => parts.map((part) => ({ ...part, inputs })));
}

const peftPrefix = "base_model.model.";

function peftName(module: string, matrix: "A" | "B"): string {
  return `${peftPrefix}${module}.lora_${matrix}.weight`;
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

  /** One that changes nothing yet. `targets` are module names such as `q_proj`; the default is all of them. */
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
    const chosen = modules.filter((module) => targets?.includes(shortName(module.name)) ?? true);
    return new Adapter(architecture, { rank, alpha }, chosen, ({ name, inputs, outputs }) => ({
      down: randomLinear(rank, inputs, new Random(seed, "lora", name), device),
      up: ops.zeros([outputs, rank], "f32", device),
    }));
  }

  static load(architecture: Architecture, device: string, folder: string): Adapter {
    const file = join(folder, adapterWeightsFile);
    const forText = [...listTensors(file).values()].filter(
      ({ name }) => !isOutsideText(name.replace(peftPrefix, "")),
    );
    const moduleOf = (name: string): string => name.replace(peftPrefix, "").replace(/\.lora_.*/, "");
    const { rank, alpha } = readAdapterConfig(
      folder,
      forText.map(({ name }) => moduleOf(name)),
    );
    const stored = new Map(
      forText.map((tensor) => {
        const module = moduleOf(tensor.name);
        return [tensor.name.replace(module, storedModule(module, architecture)), tensor];
      }),
    );
    const modules = modulesOf(architecture).filter(({ name }) => stored.has(peftName(name, "A")));
    const shapes = new Map(
      modules.flatMap(({ name, inputs, outputs }) => [
        [peftName(name, "A"), [rank, inputs]],
        [peftName(name, "B"), [outputs, rank]],
      ]),
    );
    const stray = [...stored.keys()].find((name) => !shapes.has(name));
    if (stray)
      throw new InputError(`${file}: ${stray} is not LoRA on a linear module of this model's layers`);
    const checked = new Map(
      [...shapes].map(([name, shape]) => [name, expectTensor(stored.get(name), name, shape, file)]),
    );
    const read = (name: string): Tensor =>
      ops.to(readTensor(checked.get(name) ?? expectTensor(undefined, name, [], file)), "f32", device);
    return new Adapter(architecture, { rank, alpha }, modules, ({ name }) => ({
      down: read(peftName(name, "A")),
      up: read(peftName(name, "B")),
    }));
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
