// Phi-3 and Phi-4 are Llama with projections that are stored fused, and may turn only part of each head.
import { z } from "zod";
import { linear } from "../blocks/block.js";
import { type Family, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const defaults = {
  max_position_embeddings: 4096,
  original_max_position_embeddings: 4096,
  rms_norm_eps: 1e-5,
};

export const phi3: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint, { defaults, partialRotation: true });
  const { hidden, heads, keyHeads, headSize, config } = parts;
  const { sliding_window } = parts.read(z.object({ sliding_window: size.nullish() }));
  const layers = parts
    .windows(sliding_window, () => true)
    .map((window, index) => {
      const qkv = linear(parts.module(index, "self_attn"), hidden, {
        qkv_proj: (heads + 2 * keyHeads) * headSize,
      });
      const up = linear(parts.module(index, "mlp"), hidden, { gate_up_proj: 2 * config.intermediate_size });
      return parts.layer(index, parts.attention(index, { window, qkv }), parts.mlp(index, { up }));
    });
  return parts.model(layers);
};
