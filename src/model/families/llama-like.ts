// The settings and module names that most families share with Llama. A family takes these parts, changes some, and
// says which go in each layer.
import { z } from "zod";
import { range } from "../../base/arrays.js";
import { InputError, parseInput } from "../../base/errors.js";
import type { Architecture, LayerLayout, Mixer, Mlp } from "../architecture.js";
import { type Attention, type AttentionLayout, attention } from "../blocks/attention.js";
import { linear, type NormLayout } from "../blocks/block.js";
import { type Dense, type DenseLayout, dense } from "../blocks/dense.js";
import type { Rope } from "../blocks/rotation.js";
import { activation, type Checkpoint, positive, size } from "./family.js";
import { readRope } from "./rope.js";

const sharedConfig = z.object({
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size.max(1024),
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.max(4096).nullish(),
  max_position_embeddings: size.default(2048),
  rms_norm_eps: positive.default(1e-6),
  hidden_act: activation.default("silu"),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  tie_word_embeddings: z.boolean().default(false),
  layer_types: z.array(z.string()).nullish(),
  per_layer_config: z.strictObject({}).nullish(),
});

interface Options {
  /** What transformers assumes for this family where config.json is silent. */
  defaults?: Record<string, unknown>;
  /** Norms multiply by 1 + weight. */
  normsAddOne?: boolean;
  /** The family reads `partial_rotary_factor`. */
  partialRotation?: boolean;
}

export class LlamaLike {
  readonly config: z.output<typeof sharedConfig>;
  readonly hidden: number;
  readonly heads: number;
  readonly keyHeads: number;
  readonly headSize: number;
  readonly #checkpoint: Checkpoint;
  readonly #options: Options;

  constructor(checkpoint: Checkpoint, options: Options = {}) {
    this.#checkpoint = { ...checkpoint, config: { ...options.defaults, ...checkpoint.config } };
    this.#options = options;
    this.config = this.read(sharedConfig);
    this.hidden = this.config.hidden_size;
    this.heads = this.config.num_attention_heads;
    this.keyHeads = this.config.num_key_value_heads ?? this.heads;
    this.headSize = this.config.head_dim ?? this.hidden / this.heads;
  }

  /** The family's own settings. */
  read<Schema extends z.ZodType>(schema: Schema): z.output<Schema> {
    return parseInput(schema, this.#checkpoint.config, this.#checkpoint.file);
  }

  refuse(reason: string): never {
    throw new InputError(`${this.#checkpoint.file}: ${reason}`);
  }

  /** `layer_types`, which may hold only the `known` ones. Without it, each layer is of its `usual` type. */
  layerTypes<Type extends string>(known: Type[], usual: (index: number) => NoInfer<Type>): Type[] {
    const count = this.config.num_hidden_layers;
    const schema = z.object({ layer_types: z.array(z.enum(known)).length(count).nullish() });
    return this.read(schema).layer_types ?? range(count).map(usual);
  }

  /** Each layer's window, given that of the layers that slide. */
  windows(
    window: number | null | undefined,
    usuallySlides: (index: number) => boolean,
  ): (number | undefined)[] {
    const types = window
      ? this.layerTypes(["full_attention", "sliding_attention"], (index) =>
          usuallySlides(index) ? "sliding_attention" : "full_attention",
        )
      : this.layerTypes(["full_attention"], () => "full_attention");
    return types.map((type) => (window && type === "sliding_attention" ? window : undefined));
  }

  /** `changes` replace keys of the config. */
  rope(changes: object = {}, headSize = this.headSize): Rope {
    const { config, file } = this.#checkpoint;
    return readRope({ ...config, ...changes }, file, headSize, this.#options.partialRotation);
  }

  /** The module of a layer, or one inside it. */
  module(index: number, ...path: string[]): string {
    return [this.#checkpoint.trunk, "layers", index, ...path].join(".");
  }

  norm(index: number, path: string, size = this.hidden): NormLayout {
    return { name: this.module(index, path), size, addsOne: this.#options.normsAddOne };
  }

  /** Norms over each head of the queries and keys. */
  headNorms(index: number, headSize = this.headSize): Pick<AttentionLayout, "queryNorm" | "keyNorm"> {
    return {
      queryNorm: this.norm(index, "self_attn.q_norm", headSize),
      keyNorm: this.norm(index, "self_attn.k_norm", headSize),
    };
  }

  attention(index: number, changes: Partial<AttentionLayout> = {}): Attention {
    const { heads, hidden } = this;
    const { keyHeads = this.keyHeads, headSize = this.headSize, gated } = changes;
    if (heads % keyHeads !== 0 || headSize % 2 !== 0) {
      this.refuse(`${heads} heads of size ${headSize} can't share ${keyHeads} key heads`);
    }
    const owner = this.module(index, "self_attn");
    const bias = this.config.attention_bias;
    const keyWidth = keyHeads * headSize;
    const widths = { q_proj: heads * headSize * (gated ? 2 : 1), k_proj: keyWidth, v_proj: keyWidth };
    return attention({
      heads,
      keyHeads,
      headSize,
      qkv: linear(owner, hidden, widths, bias),
      out: linear(owner, heads * headSize, { o_proj: hidden }, bias),
      rope: "rope" in changes ? undefined : this.rope(),
      ...changes,
    });
  }

  mlp(index: number, changes: Partial<DenseLayout> = {}, width = this.config.intermediate_size): Dense {
    const { hidden_act: activation, mlp_bias: bias } = this.config;
    const owner = this.module(index, "mlp");
    return dense({
      up: linear(owner, this.hidden, { gate_proj: width, up_proj: width }, bias),
      down: linear(owner, width, { down_proj: this.hidden }, bias),
      activation,
      ...changes,
    });
  }

  /** With a norm before each block. */
  layer(index: number, mixer: Mixer, mlp: Mlp = this.mlp(index)): LayerLayout {
    return {
      mixer: { before: this.norm(index, "input_layernorm"), block: mixer },
      mlp: { before: this.norm(index, "post_attention_layernorm"), block: mlp },
    };
  }

  model(layers: LayerLayout[], changes: Partial<Architecture> = {}): Architecture {
    const { config, hidden } = this;
    const { trunk, head } = this.#checkpoint;
    const limits = layers.flatMap(({ mixer: { block } }) =>
      block.kind === "attention" ? (block.rope?.maxPositions ?? []) : [],
    );
    return {
      vocabulary: config.vocab_size,
      hidden,
      maxPositions: limits.length > 0 ? Math.min(...limits) : config.max_position_embeddings,
      norm: { kind: "rms", epsilon: config.rms_norm_eps },
      transposed: false,
      prefix: `${trunk}.`,
      embedding: `${trunk}.embed_tokens`,
      layers,
      finalNorm: { name: `${trunk}.norm`, size: hidden, addsOne: this.#options.normsAddOne },
      head: config.tie_word_embeddings ? undefined : head,
      ...changes,
    };
  }
}
