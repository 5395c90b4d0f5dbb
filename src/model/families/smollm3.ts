// SmolLM3 is Llama with no positions in every fourth layer.
import { z } from "zod";
import { type Family, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const defaults = {
  num_key_value_heads: 4,
  max_position_embeddings: 32_768,
  rope_theta: 2_000_000,
  tie_word_embeddings: true,
};
const ownConfig = z.object({
  /** Despite the name, 1 marks the layers that have RoPE. */
  no_rope_layers: z.array(z.literal([0, 1])).nullish(),
  no_rope_layer_interval: size.default(4),
  use_sliding_window: z.boolean().nullish(),
  sliding_window: size.nullish(),
});

export const smollm3: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint, { defaults });
  const config = parts.read(ownConfig);
  const hasRope = (index: number): boolean =>
    Boolean(config.no_rope_layers?.[index] ?? (index + 1) % config.no_rope_layer_interval);
  const windows = parts.windows(
    config.use_sliding_window ? config.sliding_window : undefined,
    (index) => !hasRope(index),
  );
  const layers = windows.map((window, index) =>
    parts.layer(index, parts.attention(index, { window, rope: hasRope(index) ? parts.rope() : undefined })),
  );
  return parts.model(layers);
};
