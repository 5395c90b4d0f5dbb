import { z } from "zod";
import type { Family } from "./family.js";
import { LlamaLike } from "./llama-like.js";

export const llama: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint);
  parts.read(z.object({ use_sliding_window: z.literal(false, "a Llama has no sliding window").nullish() }));
  const types = parts.layerTypes(["full_attention"], () => "full_attention");
  return parts.model(types.map((_, index) => parts.layer(index, parts.attention(index))));
};
