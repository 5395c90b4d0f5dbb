// Granite is Llama with four constant factors. Granite 4 also stores its MLP fused, and may have no positions.
import { z } from "zod";
import type { Architecture, LayerLayout } from "../architecture.js";
import { linear } from "../blocks/block.js";
import { type Family, positive, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const factorConfig = z.object({
  embedding_multiplier: positive.default(1),
  attention_multiplier: positive.default(1),
  residual_multiplier: positive.default(1),
  logits_scaling: positive.default(1),
});

/** `layerOf` takes the scale of attention. */
function withFactors(parts: LlamaLike, layerOf: (index: number, scale: number) => LayerLayout): Architecture {
  const config = parts.read(factorConfig);
  const types = parts.layerTypes(["attention", "full_attention"], () => "attention");
  const layers = types.map((_, index) => layerOf(index, config.attention_multiplier));
  return parts.model(layers, {
    embeddingScale: config.embedding_multiplier,
    residualScale: config.residual_multiplier,
    logitScale: 1 / config.logits_scaling,
  });
}

export const granite: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint);
  return withFactors(parts, (index, scale) => parts.layer(index, parts.attention(index, { scale })));
};

const noMamba = "Granite's Mamba layers are not supported";
const granite4Config = z.object({
  num_local_experts: z.literal(0, "Granite's mixture of experts is not supported"),
  layer_types: z
    .array(z.string(), noMamba)
    .refine((types) => types.every((type) => /^(full_)?attention$/.test(type)), noMamba),
  shared_intermediate_size: size.default(1024),
  position_embedding_type: z.enum(["rope", "nope"]).nullish(),
});

export const granite4: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint);
  const { shared_intermediate_size: width, position_embedding_type: positions } = parts.read(granite4Config);
  const rope = positions === "rope" ? parts.rope() : undefined;
  return withFactors(parts, (index, scale) => {
    const owner = parts.module(index, "shared_mlp");
    const up = linear(owner, parts.hidden, { input_linear: 2 * width });
    const down = linear(owner, width, { output_linear: parts.hidden });
    return parts.layer(index, parts.attention(index, { scale, rope }), parts.mlp(index, { up, down }));
  });
};
