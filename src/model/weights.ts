// A checkpoint's weights on a device, arranged as the decoder uses them: q, k and v as one matrix, gate and
// up as another. They are either all frozen or all trainable in fp32.
import { at, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Backend, Frozen, Projection } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { fromNf4 } from "../tensor/plain-nf4.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { byteLength } from "../tensor/transfer.js";
import { type Architecture, linearsOf, weightLayouts, weightShapes } from "./architecture.js";
import { type LinearLayout, outputsOf, type Part, type TensorLayout } from "./blocks/block.js";
import { readArchitecture } from "./families/index.js";
import { areIdentical, expectTensor, listModelTensors, readTensor } from "./safetensors.js";

export function projectionKey({ parts }: LinearLayout): string {
  return at(parts, 0).name;
}

/** A trainable tensor, and the tensors of the checkpoint that are stacked in it. */
export interface Parameter {
  tensor: Tensor;
  parts: Part[];
  transposed?: boolean;
}

export function singleParameter(name: string, tensor: Tensor): Parameter {
  return { tensor: tensor.requireGrad(), parts: [{ name, outputs: at(tensor.shape, 0) }] };
}

/** Cuts `tensor` (a parameter's value, gradient or moment) back into the checkpoint's tensors. */
export function unstack({ parts, transposed }: Parameter, tensor: Tensor): [string, Tensor][] {
  const sizes = parts.map((part) => part.outputs);
  return ops
    .split(ops.detach(tensor), sizes, 0)
    .map((piece, index) => [at(parts, index).name, transposed ? ops.transpose(piece, 0, 1) : piece]);
}

/** Reads a folder's weights by name, on the CPU. Every name and shape is checked before any is read. */
export function weightReader(folder: string, architecture: Architecture): (name: string) => Tensor {
  const stored = listModelTensors(folder);
  const checked = new Map(
    [...weightShapes(architecture)].map(([name, shape]) => {
      const found = stored.get(name) ?? stored.get(name.replace(architecture.prefix, ""));
      return [name, expectTensor(found, name, shape, folder)];
    }),
  );
  const head = stored.get("lm_head.weight") ?? stored.get("language_model.lm_head.weight");
  const embedding = checked.get(`${architecture.embedding}.weight`);
  if (!architecture.head && head && embedding && !areIdentical(head, embedding)) {
    throw new InputError(
      `${folder}: config.json ties the head to the embedding, but ${head.name} differs from it. ` +
        'Set "tie_word_embeddings": false there to keep that head.',
    );
  }
  return (name) => readTensor(checked.get(name) ?? expectTensor(undefined, name, [], folder));
}

export type Storage = "bf16" | "nf4";

/** What a decoder reads. */
export type WeightSet = Pick<
  Weights,
  "architecture" | "backend" | "embedding" | "tensors" | "projections" | "head" | "parameters"
>;

export interface WeightOptions {
  folder: string;
  backend: Backend;
  trainable: boolean;
  /** How to hold the layers' frozen weights. By default, as the checkpoint has them. */
  storage?: Storage;
  /** Changes a linear module's weight, [outputs, inputs], as it loads. */
  adjust?: (module: string, weight: Tensor) => Tensor;
}

export class Weights {
  readonly architecture: Architecture;
  readonly backend: Backend;
  readonly parameters: Parameter[] = [];
  readonly embedding: Tensor;
  /** Norms and all else that is not a linear module, by the checkpoint's names. */
  readonly tensors = new Map<string, Tensor>();
  /** By `projectionKey`. */
  readonly projections = new Map<string, Projection>();
  readonly head: Projection;
  readonly #arena = new Arena();
  readonly #options: WeightOptions;
  readonly #read: (name: string) => Tensor;

  constructor(options: WeightOptions) {
    const architecture = readArchitecture(options.folder);
    const { embedding, head, vocabulary, hidden } = architecture;
    this.architecture = architecture;
    this.backend = options.backend;
    this.#options = options;
    this.#read = weightReader(options.folder, architecture);
    try {
      // A tied head and its embedding are one tensor, in the form that the head needs.
      const headName = head ?? embedding;
      this.head = this.#projection(
        { parts: [{ name: headName, outputs: vocabulary }], inputs: hidden, bias: false },
        true,
      );
      this.embedding = head
        ? this.#tensor({ name: `${embedding}.weight`, shape: [vocabulary, hidden], use: "table" })
        : this.head.weight;
      for (const layout of weightLayouts(architecture)) {
        if ("parts" in layout) this.projections.set(projectionKey(layout), this.#projection(layout));
        else this.tensors.set(layout.name, this.#tensor(layout));
      }
    } catch (error) {
      this.free();
      throw error;
    }
  }

  free(): void {
    this.#arena.free();
  }

  /** The same model with 8-bit projections, whose tensors belong to the arena that is running. */
  inInt8(): WeightSet {
    const { toInt8 } = this.backend;
    if (!toInt8) throw new Error("this backend has no 8-bit products");
    const small = (projection: Projection, inputs: number): Projection => ({
      ...projection,
      ...toInt8(projection, inputs),
    });
    const projections = new Map(this.projections);
    for (const linear of linearsOf(this.architecture).filter(({ isRouter }) => !isRouter)) {
      const key = projectionKey(linear);
      projections.set(key, small(projections.get(key) as Projection, linear.inputs));
    }
    return { ...this, projections, head: small(this.head, this.architecture.hidden) };
  }

  /**
   * The same model with its NF4 weights widened once, and not at every token, if that takes under a third of the
   * device's free memory. The new tensors belong to the arena that is running.
   */
  widenedIfRoomy(): WeightSet {
    const { dtype, freeBytes } = this.backend;
    const linears = linearsOf(this.architecture);
    const count = sum(linears.map((linear) => linear.inputs * outputsOf(linear)));
    if (this.#options.storage !== "nf4" || !freeBytes || 3 * byteLength([count], dtype) > freeBytes())
      return this;
    const projections = new Map(this.projections);
    for (const linear of linears) {
      const { weight, scales, ...rest } = projections.get(projectionKey(linear)) as Projection;
      const wide = scales ? scope(() => ops.to(fromNf4({ weight, scales }, linear.inputs), dtype)) : weight;
      projections.set(projectionKey(linear), { ...rest, weight: wide });
    }
    return { ...this, projections };
  }

  #own<T>(make: () => T): T {
    return this.#arena.run(() => scope(make));
  }

  /** `parts` say what `make` stacks. */
  #parameter(parts: Part[], make: () => Tensor, transposed = false): Tensor {
    const tensor = this.#own(() => ops.contiguous(ops.to(make(), "f32", this.backend.device))).requireGrad();
    this.parameters.push({ tensor, parts, transposed });
    return tensor;
  }

  #tensor({ name, shape, use, constant }: TensorLayout): Tensor {
    const { trainable, storage } = this.#options;
    if (trainable && !constant)
      return this.#parameter([{ name, outputs: at(shape, 0) }], () => this.#read(name));
    const tableType = storage && "bf16";
    const dtype = use === "table" ? tableType : use === "precise" ? "f32" : this.backend.dtype;
    return this.#own(() => ops.to(this.#read(name), dtype, this.backend.device));
  }

  #bias(modules: Part[]): Tensor {
    const parts = modules.map(({ name, outputs }) => ({ name: `${name}.bias`, outputs }));
    const stacked = (): Tensor =>
      ops.cat(
        parts.map((part) => this.#read(part.name)),
        0,
      );
    if (this.#options.trainable) return this.#parameter(parts, stacked);
    return this.#own(() => ops.to(stacked(), this.backend.dtype, this.backend.device));
  }

  /** The head is never stored transposed, and never goes below 16 bits. */
  #projection(layout: LinearLayout, isHead = false): Projection {
    const { parts, bias, isRouter } = layout;
    const { trainable, storage, adjust = (_, weight) => weight } = this.#options;
    const transposed = this.architecture.transposed && !isHead;
    const module = ({ name }: Part): Tensor => {
      const stored = this.#read(`${name}.weight`);
      return adjust(name, transposed ? ops.transpose(stored, 0, 1) : stored);
    };
    const stacked = (): Tensor => (parts.length > 1 ? ops.cat(parts.map(module), 0) : module(at(parts, 0)));
    const frozen = (): Frozen =>
      storage === "nf4" && !isHead && !isRouter
        ? this.backend.freeze(stacked(), storage)
        : this.backend.freeze(ops.to(stacked(), storage && "bf16"));
    const names = parts.map(({ name, outputs }) => ({ name: `${name}.weight`, outputs }));
    return {
      ...(trainable ? { weight: this.#parameter(names, stacked, transposed) } : this.#own(frozen)),
      outputs: outputsOf(layout),
      bias: bias ? this.#bias(parts) : undefined,
    };
  }
}
