import { z } from "zod";
import { range } from "../../base/arrays.js";
import { InputError, parseInput } from "../../base/errors.js";
import type { LayerLayout } from "../architecture.js";
import { attention } from "../blocks/attention.js";
import { linear } from "../blocks/block.js";
import { dense } from "../blocks/dense.js";
import { activation, type Family, size } from "./family.js";

const gpt2Config = z.object({
  vocab_size: size.default(50257),
  n_embd: size.default(768),
  n_head: size.default(12),
  n_layer: size.max(1024).default(12),
  n_inner: size.nullish(),
  n_positions: size.default(1024),
  layer_norm_epsilon: z.number().positive().default(1e-5),
  activation_function: activation.default("gelu-tanh"),
  tie_word_embeddings: z.boolean().default(true),
  scale_attn_weights: z.literal(true).optional(),
  scale_attn_by_inverse_layer_idx: z.literal(false).optional(),
  add_cross_attention: z.literal(false).optional(),
});

export const gpt2: Family = ({ config: raw, file, head }) => {
  const config = parseInput(gpt2Config, raw, file);
  const { n_embd: hidden, n_head: heads } = config;
  if (hidden % heads !== 0) throw new InputError(`${file}: n_head must divide n_embd`);
  const wide = config.n_inner ?? 4 * hidden;
  const layer = (index: number): LayerLayout => {
    const owner = `transformer.h.${index}`;
    const mixer = attention({
      heads,
      keyHeads: heads,
      headSize: hidden / heads,
      qkv: linear(`${owner}.attn`, hidden, { c_attn: 3 * hidden }, true),
      out: linear(`${owner}.attn`, hidden, { c_proj: hidden }, true),
    });
    const mlp = dense({
      up: linear(`${owner}.mlp`, hidden, { c_fc: wide }, true),
      down: linear(`${owner}.mlp`, wide, { c_proj: hidden }, true),
      activation: config.activation_function,
    });
    return {
      mixer: { before: { name: `${owner}.ln_1`, size: hidden }, block: mixer },
      mlp: { before: { name: `${owner}.ln_2`, size: hidden }, block: mlp },
    };
  };
  return {
    vocabulary: config.vocab_size,
    hidden,
    maxPositions: config.n_positions,
    norm: { kind: "layer", epsilon: config.layer_norm_epsilon },
    transposed: true,
    prefix: "transformer.",
    embedding: "transformer.wte",
    positionTable: { name: "transformer.wpe.weight", shape: [config.n_positions, hidden], use: "table" },
    layers: range(config.n_layer).map(layer),
    finalNorm: { name: "transformer.ln_f", size: hidden },
    head: config.tie_word_embeddings ? undefined : head,
  };
};
