// Mistral and Ministral are Llama with sliding windows. Ministral 3 also sharpens attention far into the context.
import { z } from "zod";
import { type Family, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const windowConfig = z.object({ sliding_window: size.nullish() });

export const mistral: Family = (checkpoint) => {
  const defaults = { num_key_value_heads: 8, max_position_embeddings: 131_072, sliding_window: 4096 };
  const parts = new LlamaLike(checkpoint, { defaults });
  const windows = parts.windows(parts.read(windowConfig).sliding_window, () => true);
  return parts.model(windows.map((window, index) => parts.layer(index, parts.attention(index, { window }))));
};

const sharpeningConfig = z.object({
  rope_parameters: z.object({ llama_4_scaling_beta: z.number(), original_max_position_embeddings: size }),
});

export const ministral3: Family = (checkpoint) => {
  const defaults = {
    num_key_value_heads: 8,
    head_dim: 128,
    max_position_embeddings: 262_144,
    rms_norm_eps: 1e-5,
  };
  const parts = new LlamaLike(checkpoint, { defaults });
  const { llama_4_scaling_beta: beta, original_max_position_embeddings: period } =
    parts.read(sharpeningConfig).rope_parameters;
  const sharpening = { beta, period };
  const windows = parts.windows(parts.read(windowConfig).sliding_window, () => true);
  return parts.model(
    windows.map((window, index) => parts.layer(index, parts.attention(index, { window, sharpening }))),
  );
};
