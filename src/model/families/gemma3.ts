// Gemma 3: sliding windows in most layers, and a norm on both sides of every block.
import { z } from "zod";
import type { LayerLayout, Mixer, Mlp } from "../architecture.js";
import { activation, type Family, positive, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";
import { ropeByLayerType } from "./rope.js";

/** The text configs of multimodal checkpoints leave out whatever equals these. */
export const gemmaDefaults = {
  hidden_size: 2304,
  intermediate_size: 9216,
  num_attention_heads: 8,
  num_key_value_heads: 4,
  head_dim: 256,
  max_position_embeddings: 131_072,
  tie_word_embeddings: true,
};

export const gemmaConfig = z.object({
  hidden_activation: activation.default("gelu-tanh"),
  final_logit_softcapping: positive.nullish(),
  attn_logit_softcapping: z.null("a cap on attention scores is not supported").optional(),
  // Under "vision", only the tokens of an image see each other both ways.
  use_bidirectional_attention: z.literal([false, "vision"], "only causal attention is supported").nullish(),
});

export function gemmaLayer(parts: LlamaLike, index: number, mixer: Mixer, mlp: Mlp): LayerLayout {
  const norm = parts.norm.bind(parts, index);
  return {
    mixer: { before: norm("input_layernorm"), block: mixer, after: norm("post_attention_layernorm") },
    mlp: { before: norm("pre_feedforward_layernorm"), block: mlp, after: norm("post_feedforward_layernorm") },
  };
}

const ownConfig = gemmaConfig.extend({
  query_pre_attn_scalar: positive.default(256),
  sliding_window: size.nullable().default(4096),
  sliding_window_pattern: size.default(6),
  rope_theta: positive.default(1_000_000),
  rope_local_base_freq: positive.default(10_000),
});

export const gemma3: Family = (checkpoint) => {
  const defaults = { ...gemmaDefaults, vocab_size: 262_208, num_hidden_layers: 26 };
  const parts = new LlamaLike(checkpoint, { defaults, normsAddOne: true });
  const config = parts.read(ownConfig);
  const ropes = ropeByLayerType(checkpoint, {
    full: config.rope_theta,
    sliding: config.rope_local_base_freq,
  });
  const windows = parts.windows(
    config.sliding_window,
    (index) => (index + 1) % config.sliding_window_pattern !== 0,
  );
  const layers = windows.map((window, index) => {
    const mixer = parts.attention(index, {
      window,
      rope: parts.rope(window ? ropes.sliding : ropes.full),
      scale: config.query_pre_attn_scalar ** -0.5,
      ...parts.headNorms(index),
    });
    return gemmaLayer(parts, index, mixer, parts.mlp(index, { activation: config.hidden_activation }));
  });
  return parts.model(layers, {
    embeddingScale: Math.sqrt(parts.hidden),
    logitCap: config.final_logit_softcapping ?? undefined,
  });
};
