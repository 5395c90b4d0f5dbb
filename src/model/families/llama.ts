// Llama, and the Qwen families that differ from it only in biases and in norms over each head.
import { z } from "zod";
import { range } from "../../base/arrays.js";
import { InputError, parseInput } from "../../base/errors.js";
import type { Architecture, Family, LayerLayout, LinearLayout } from "../architecture.js";
import { ropeFrequencies } from "./rope.js";

const size = z.int().positive();
const llamaConfig = z.object({
  vocab_size: size,
  hidden_size: size,
  intermediate_size: size,
  num_hidden_layers: size.max(1024),
  num_attention_heads: size,
  num_key_value_heads: size.nullish(),
  head_dim: size.max(4096).nullish(),
  max_position_embeddings: size.default(2048),
  rms_norm_eps: z.number().positive().default(1e-6),
  hidden_act: z.literal("silu").optional(),
  attention_bias: z.boolean().default(false),
  mlp_bias: z.boolean().default(false),
  tie_word_embeddings: z.boolean().default(false),
  use_sliding_window: z.literal(false, "sliding-window attention is not supported").nullish(),
  layer_types: z.array(z.literal("full_attention")).nullish(),
  per_layer_config: z.strictObject({}).nullish(),
});

interface Variant {
  qkvBias?: true;
  headNorms?: true;
  defaultHeadSize?: number;
}

function describe(raw: unknown, file: string, variant: Variant): Architecture {
  const config = parseInput(llamaConfig, raw, file);
  const { hidden_size: hidden, intermediate_size: wide, num_attention_heads: heads } = config;
  const keyHeads = config.num_key_value_heads ?? heads;
  const headSize = config.head_dim ?? variant.defaultHeadSize ?? hidden / heads;
  if (heads % keyHeads !== 0 || headSize % 2 !== 0) {
    throw new InputError(`${file}: ${heads} heads of size ${headSize} can't share ${keyHeads} key heads`);
  }
  const layer = (index: number): LayerLayout => {
    const attention = `model.layers.${index}.self_attn`;
    const mlp = `model.layers.${index}.mlp`;
    const linear = (
      owner: string,
      inputs: number,
      outputs: Record<string, number>,
      bias: boolean,
    ): LinearLayout => ({
      parts: Object.entries(outputs).map(([name, count]) => ({
        name: `${owner}.${name}_proj`,
        outputs: count,
      })),
      inputs,
      bias,
    });
    const qkv = { q: heads * headSize, k: keyHeads * headSize, v: keyHeads * headSize };
    return {
      attentionNorm: `model.layers.${index}.input_layernorm`,
      mlpNorm: `model.layers.${index}.post_attention_layernorm`,
      headNorms: variant.headNorms && { query: `${attention}.q_norm`, key: `${attention}.k_norm` },
      qkv: linear(attention, hidden, qkv, variant.qkvBias ?? config.attention_bias),
      out: linear(attention, heads * headSize, { o: hidden }, !variant.qkvBias && config.attention_bias),
      up: linear(mlp, hidden, { gate: wide, up: wide }, config.mlp_bias),
      down: linear(mlp, wide, { down: hidden }, config.mlp_bias),
    };
  };
  return {
    vocabulary: config.vocab_size,
    hidden,
    heads,
    keyHeads,
    headSize,
    maxPositions: config.max_position_embeddings,
    norm: { kind: "rms", epsilon: config.rms_norm_eps },
    activation: "swiglu",
    positions: { frequencies: ropeFrequencies(raw, file, headSize) },
    transposed: false,
    prefix: "model.",
    embedding: "model.embed_tokens",
    layers: range(config.num_hidden_layers).map(layer),
    finalNorm: "model.norm",
    head: config.tie_word_embeddings ? undefined : "lm_head",
  };
}

export const llama: Family = (config, file) => describe(config, file, {});
export const qwen2: Family = (config, file) => describe(config, file, { qkvBias: true });
export const qwen3: Family = (config, file) =>
  describe(config, file, { headNorms: true, defaultHeadSize: 128 });
