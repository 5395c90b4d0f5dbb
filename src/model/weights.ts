// A checkpoint's weights on a device, arranged as the decoder uses them: q, k and v as one matrix, gate and
// up as another. They are either all frozen or all trainable in fp32.
import { at, sum } from "../base/arrays.js";
import { InputError } from "../base/errors.js";
import type { Backend, Frozen, Projection } from "../tensor/backend.js";
import * as ops from "../tensor/ops.js";
import { Arena, scope, type Tensor } from "../tensor/tensor.js";
import { floats } from "../tensor/transfer.js";
import {
  type Architecture,
  type LinearLayout,
  type LinearRole,
  linearRoles,
  type Part,
  weightShapes,
} from "./architecture.js";
import { readArchitecture } from "./families/index.js";
import { areIdentical, expectTensor, listModelTensors, readTensor } from "./safetensors.js";

export interface Norm {
  weight: Tensor;
  bias?: Tensor;
}

export interface Layer extends Record<LinearRole, Projection> {
  attentionNorm: Norm;
  mlpNorm: Norm;
  headNorms?: { query: Norm; key: Norm };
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
  const head = stored.get("lm_head.weight");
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
  "architecture" | "backend" | "embedding" | "positions" | "layers" | "finalNorm" | "head"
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
  /** The learned table, or RoPE's frequencies. */
  readonly positions: Tensor;
  readonly layers: Layer[];
  readonly finalNorm: Norm;
  readonly head: Projection;
  readonly #arena = new Arena();
  readonly #options: WeightOptions;
  readonly #shapes: Map<string, number[]>;
  readonly #read: (name: string) => Tensor;

  constructor(options: WeightOptions) {
    const architecture = readArchitecture(options.folder);
    const { embedding, positions, head, vocabulary, hidden } = architecture;
    this.architecture = architecture;
    this.backend = options.backend;
    this.#options = options;
    this.#shapes = weightShapes(architecture);
    this.#read = weightReader(options.folder, architecture);
    try {
      // A tied head and its embedding are one tensor, in the form that the head needs.
      const headName = head ?? embedding;
      this.head = this.#projection(
        { parts: [{ name: headName, outputs: vocabulary }], inputs: hidden, bias: false },
        true,
      );
      this.embedding = head ? this.#table(`${embedding}.weight`) : this.head.weight;
      this.positions =
        "table" in positions
          ? this.#table(`${positions.table}.weight`)
          : this.#own(() =>
              floats(positions.frequencies, [positions.frequencies.length], this.backend.device),
            );
      this.layers = architecture.layers.map((layout) => ({
        attentionNorm: this.#norm(layout.attentionNorm),
        mlpNorm: this.#norm(layout.mlpNorm),
        headNorms: layout.headNorms && {
          query: this.#norm(layout.headNorms.query),
          key: this.#norm(layout.headNorms.key),
        },
        qkv: this.#projection(layout.qkv),
        out: this.#projection(layout.out),
        up: this.#projection(layout.up),
        down: this.#projection(layout.down),
      }));
      this.finalNorm = this.#norm(architecture.finalNorm);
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
    if (!toInt8) throw new InputError("samplerPrecision: int8 needs the CPU in fp32. Use auto or full.");
    const layers = this.layers.map((layer, index) => {
      const layout = at(this.architecture.layers, index);
      const small = linearRoles.map((role) => [
        role,
        { ...layer[role], ...toInt8(layer[role], layout[role].inputs) },
      ]);
      return { ...layer, ...Object.fromEntries(small) } as Layer;
    });
    return { ...this, layers, head: { ...this.head, ...toInt8(this.head, this.architecture.hidden) } };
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

  /** Rows are looked up, so a frozen table keeps its stored type. */
  #table(name: string): Tensor {
    const { trainable, storage } = this.#options;
    if (trainable) return this.#parameter([{ name, outputs: this.#rowsOf(name) }], () => this.#read(name));
    return this.#own(() => ops.to(this.#read(name), storage && "bf16", this.backend.device));
  }

  #vector(modules: string[], suffix: string): Tensor {
    const parts = modules.map((module) => ({
      name: `${module}.${suffix}`,
      outputs: this.#rowsOf(`${module}.${suffix}`),
    }));
    const stacked = (): Tensor =>
      ops.cat(
        parts.map((part) => this.#read(part.name)),
        0,
      );
    if (this.#options.trainable) return this.#parameter(parts, stacked);
    return this.#own(() => ops.to(stacked(), this.backend.dtype, this.backend.device));
  }

  #rowsOf(name: string): number {
    return at(this.#shapes.get(name) ?? [], 0);
  }

  #norm(name: string): Norm {
    const bias = this.architecture.norm.kind === "layer" ? this.#vector([name], "bias") : undefined;
    return { weight: this.#vector([name], "weight"), bias };
  }

  /** The head is never stored transposed, and never goes below 16 bits. */
  #projection({ parts, bias }: LinearLayout, isHead = false): Projection {
    const { trainable, storage, adjust = (_, weight) => weight } = this.#options;
    const transposed = this.architecture.transposed && !isHead;
    const module = ({ name }: Part): Tensor => {
      const stored = this.#read(`${name}.weight`);
      return adjust(name, transposed ? ops.transpose(stored, 0, 1) : stored);
    };
    const stacked = (): Tensor => ops.cat(parts.map(module), 0);
    const frozen = (): Frozen =>
      storage === "nf4" && !isHead
        ? this.backend.freeze(stacked(), storage)
        : this.backend.freeze(ops.to(stacked(), storage && "bf16"));
    const names = parts.map(({ name, outputs }) => ({ name: `${name}.weight`, outputs }));
    return {
      ...(trainable ? { weight: this.#parameter(names, stacked, transposed) } : this.#own(frozen)),
      outputs: sum(parts.map((part) => part.outputs)),
      bias: bias
        ? this.#vector(
            parts.map((part) => part.name),
            "bias",
          )
        : undefined,
    };
  }
}
