// Qwen2 adds biases to Llama's queries, keys and values. Qwen3 norms each head instead, and may have experts.
import { z } from "zod";
import { range } from "../../base/arrays.js";
import { linear } from "../blocks/block.js";
import { dense } from "../blocks/dense.js";
import { type Experts, experts } from "../blocks/experts.js";
import { type Family, size } from "./family.js";
import { LlamaLike } from "./llama-like.js";

const windowConfig = z.object({
  use_sliding_window: z.boolean().nullish(),
  sliding_window: z.int().nonnegative().nullable().default(4096),
  max_window_layers: z.int().nullish(),
});

function windowsOf(parts: LlamaLike, everyLayerSlides = false): (number | undefined)[] {
  const config = parts.read(windowConfig);
  const window = config.use_sliding_window ? config.sliding_window : undefined;
  return parts.windows(window, (index) => everyLayerSlides || index >= (config.max_window_layers ?? 28));
}

export const qwen2: Family = (checkpoint) => {
  const parts = new LlamaLike({ ...checkpoint, config: { ...checkpoint.config, attention_bias: true } });
  const layers = windowsOf(parts).map((window, index) => {
    const out = linear(parts.module(index, "self_attn"), parts.heads * parts.headSize, {
      o_proj: parts.hidden,
    });
    return parts.layer(index, parts.attention(index, { window, out }));
  });
  return parts.model(layers);
};

export const qwen3: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint, { defaults: { head_dim: 128 } });
  const layers = windowsOf(parts).map((window, index) =>
    parts.layer(index, parts.attention(index, { window, ...parts.headNorms(index) })),
  );
  return parts.model(layers);
};

const expertsConfig = z.object({
  num_experts: size.max(4096).default(128),
  num_local_experts: size.max(4096).optional(),
  num_experts_per_tok: size.default(8),
  moe_intermediate_size: size.default(768),
  norm_topk_prob: z.boolean().default(false),
  decoder_sparse_step: size.default(1),
  mlp_only_layers: z.array(z.int()).nullish(),
});

export const qwen3Moe: Family = (checkpoint) => {
  const parts = new LlamaLike(checkpoint);
  const config = parts.read(expertsConfig);
  const { moe_intermediate_size: width, num_experts_per_tok: perToken } = config;
  const count = config.num_local_experts ?? config.num_experts;
  if (perToken > count) parts.refuse(`num_experts_per_tok is more than the ${count} experts`);
  const expertsOf = (index: number): Experts =>
    experts({
      name: parts.module(index, "mlp.experts"),
      router: { ...linear(parts.module(index, "mlp"), parts.hidden, { gate: count }), isRouter: true },
      experts: range(count).map((expert) => {
        const owner = parts.module(index, `mlp.experts.${expert}`);
        return dense({
          up: linear(owner, parts.hidden, { gate_proj: width, up_proj: width }),
          down: linear(owner, width, { down_proj: parts.hidden }),
          activation: parts.config.hidden_act,
        });
      }),
      perToken,
      normalised: config.norm_topk_prob,
    });
  const layers = windowsOf(parts, true).map((window, index) => {
    const isSparse =
      (index + 1) % config.decoder_sparse_step === 0 && !config.mlp_only_layers?.includes(index);
    const mixer = parts.attention(index, { window, ...parts.headNorms(index) });
    return parts.layer(index, mixer, isSparse ? expertsOf(index) : parts.mlp(index));
  });
  return parts.model(layers);
};
