// LFM2: short convolutions, with attention in a few layers.
import { z } from "zod";
import type { LayerLayout } from "../architecture.js";
import { linear } from "../blocks/block.js";
import { shortConvolution } from "../blocks/short-convolution.js";
import { type Family, positive, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const ownConfig = z.object({
  norm_eps: positive.default(1e-5),
  conv_bias: z.boolean().default(false),
  conv_L_cache: size.min(2).max(64).default(3),
  full_attn_idxs: z.array(z.int()).nullish(),
  block_auto_adjust_ff_dim: z.boolean().default(true),
  block_ffn_dim_multiplier: positive.nullable().default(1),
  block_multiple_of: size.default(256),
  block_use_swiglu: z.literal(true).nullish(),
});

function mlpWidth(stated: number, config: z.output<typeof ownConfig>): number {
  const { block_ffn_dim_multiplier: multiplier, block_multiple_of: step } = config;
  if (!config.block_auto_adjust_ff_dim) return stated;
  const twoThirds = Math.floor((2 * stated) / 3);
  return multiplier ? step * Math.ceil(Math.floor(multiplier * twoThirds) / step) : twoThirds;
}

export const lfm2: Family = (checkpoint) => {
  const { block_ff_dim, intermediate_size, tie_embedding, tie_word_embeddings } = checkpoint.config;
  const renamed = {
    ...checkpoint.config,
    intermediate_size: block_ff_dim ?? intermediate_size,
    tie_word_embeddings: tie_embedding ?? tie_word_embeddings ?? true,
  };
  const defaults = { num_key_value_heads: 8, max_position_embeddings: 128_000, rope_theta: 1_000_000 };
  const parts = new LlamaLike({ ...checkpoint, config: renamed }, { defaults });
  const config = parts.read(ownConfig);
  const { hidden, heads, headSize } = parts;
  const width = mlpWidth(parts.config.intermediate_size, config);
  const types = parts.layerTypes(["full_attention", "conv"], (index) =>
    (config.full_attn_idxs?.includes(index) ?? true) ? "full_attention" : "conv",
  );
  const layers = types.map((type, index): LayerLayout => {
    const mixer =
      type === "conv"
        ? shortConvolution({
            name: parts.module(index, "conv"),
            hidden,
            taps: config.conv_L_cache,
            bias: config.conv_bias,
          })
        : parts.attention(index, {
            out: linear(parts.module(index, "self_attn"), heads * headSize, { out_proj: hidden }),
            queryNorm: parts.norm(index, "self_attn.q_layernorm", headSize),
            keyNorm: parts.norm(index, "self_attn.k_layernorm", headSize),
          });
    const owner = parts.module(index, "feed_forward");
    const mlp = parts.mlp(index, {
      up: linear(owner, hidden, { w1: width, w3: width }),
      down: linear(owner, width, { w2: hidden }),
    });
    return {
      mixer: { before: parts.norm(index, "operator_norm"), block: mixer },
      mlp: { before: parts.norm(index, "ffn_norm"), block: mlp },
    };
  });
  return parts.model(layers, {
    norm: { kind: "rms", epsilon: config.norm_eps },
    finalNorm: { name: `${checkpoint.trunk}.embedding_norm`, size: hidden },
  });
};
