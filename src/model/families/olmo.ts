// OLMo 2 norms each block's output and not its input, and norms queries and keys across all heads. OLMo 3 adds
// sliding windows.
import { z } from "zod";
import type { LayerLayout } from "../architecture.js";
import type { AttentionLayout } from "../blocks/attention.js";
import { type Family, positive, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";
import { ropeByLayerType } from "./rope.js";

const defaults = { rms_norm_eps: 1e-5 };

function olmoLayer(parts: LlamaLike, index: number, changes: Partial<AttentionLayout> = {}): LayerLayout {
  const mixer = parts.attention(index, {
    queryNorm: parts.norm(index, "self_attn.q_norm", parts.heads * parts.headSize),
    keyNorm: parts.norm(index, "self_attn.k_norm", parts.keyHeads * parts.headSize),
    ...changes,
  });
  return {
    mixer: { block: mixer, after: parts.norm(index, "post_attention_layernorm") },
    mlp: { block: parts.mlp(index), after: parts.norm(index, "post_feedforward_layernorm") },
  };
}

export const olmo2: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint, { defaults });
  const types = parts.layerTypes(["full_attention"], () => "full_attention");
  return parts.model(types.map((_, index) => olmoLayer(parts, index)));
};

const usualBase = 500_000;
const olmo3Config = z.object({
  sliding_window: size.nullable().default(4096),
  rope_theta: positive.default(usualBase),
});

export const olmo3: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint, { defaults });
  const config = parts.read(olmo3Config);
  const ropes = ropeByLayerType(checkpoint, { full: config.rope_theta, sliding: usualBase });
  const layers = parts
    .windows(config.sliding_window, (index) => (index + 1) % 4 !== 0)
    .map((window, index) =>
      olmoLayer(parts, index, { window, rope: parts.rope(window ? ropes.sliding : ropes.full) }),
    );
  return parts.model(layers);
};
