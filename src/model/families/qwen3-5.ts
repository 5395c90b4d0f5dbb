// Qwen3.5: gated delta nets, with gated attention in every fourth layer. Its positions have three axes for images,
// which are all the same for text.
import { z } from "zod";
import { deltaNet } from "../blocks/delta-net.js";
import { type Family, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const defaults = {
  head_dim: 256,
  num_key_value_heads: 4,
  max_position_embeddings: 32_768,
  partial_rotary_factor: 0.25,
};
const silu = z.enum(["silu", "swish"]).nullish();
const ownConfig = z.object({
  full_attention_interval: size.default(4),
  linear_conv_kernel_dim: size.min(2).max(64).default(4),
  linear_key_head_dim: size.default(128),
  linear_value_head_dim: size.default(128),
  linear_num_key_heads: size.default(16),
  linear_num_value_heads: size.default(32),
  attn_output_gate: z.literal(true).nullish(),
  hidden_act: silu,
  output_gate_type: silu,
});

export const qwen35: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint, { defaults, normsAddOne: true, partialRotation: true });
  const config = parts.read(ownConfig);
  const sizes = {
    hidden: parts.hidden,
    taps: config.linear_conv_kernel_dim,
    heads: config.linear_num_value_heads,
    keyHeads: config.linear_num_key_heads,
    keySize: config.linear_key_head_dim,
    valueSize: config.linear_value_head_dim,
  };
  if (sizes.heads % sizes.keyHeads !== 0)
    parts.refuse("linear_num_key_heads must divide linear_num_value_heads");
  const types = parts.layerTypes(["full_attention", "linear_attention"], (index) =>
    (index + 1) % config.full_attention_interval === 0 ? "full_attention" : "linear_attention",
  );
  const layers = types.map((type, index) => {
    const mixer =
      type === "full_attention"
        ? parts.attention(index, { gated: true, ...parts.headNorms(index) })
        : deltaNet({ name: parts.module(index, "linear_attn"), ...sizes });
    return parts.layer(index, mixer);
  });
  return parts.model(layers);
};
