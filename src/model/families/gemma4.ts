// Gemma 4 adds to Gemma 3: wider heads in the full layers, last layers that borrow earlier layers' keys and values,
// and an embedding for each layer.
import { z } from "zod";
import { range } from "../../base/arrays.js";
import { parseInput } from "../../base/errors.js";
import type { LayerLayout } from "../architecture.js";
import type { Attention } from "../blocks/attention.js";
import { linear } from "../blocks/block.js";
import { layerInputGate, layerInputs } from "../blocks/layer-inputs.js";
import { type Family, size } from "./family.js";
import { gemmaConfig, gemmaDefaults, gemmaLayer } from "./gemma3.js";
import { LlamaLike } from "./llama-like.js";
import { ropeByLayerType } from "./rope.js";

const defaults = { ...gemmaDefaults, vocab_size: 262_144, num_hidden_layers: 30 };
const usualRopes = {
  sliding_attention: { rope_type: "default" },
  full_attention: { rope_type: "proportional", partial_rotary_factor: 0.25 },
};
const headSettings = z.strictObject({
  head_dim: size.max(4096).optional(),
  num_key_value_heads: size.optional(),
});
const ownConfig = gemmaConfig.extend({
  sliding_window: size.default(512),
  global_head_dim: size.max(4096).default(512),
  num_global_key_value_heads: size.nullish(),
  attention_k_eq_v: z.boolean().default(false),
  num_kv_shared_layers: z.int().nonnegative().default(0),
  use_double_wide_mlp: z.boolean().default(false),
  hidden_size_per_layer_input: z.int().nonnegative().nullable().default(256),
  vocab_size_per_layer_input: size.default(262_144),
  enable_moe_block: z.literal(false, "Gemma 4's mixture of experts is not supported").nullish(),
});

type Config = z.output<typeof ownConfig>;
type HeadSettings = z.output<typeof headSettings>;

/** transformers 5 turns the `global_` settings into a `per_layer_config`, whose keys may be padded with zeros. */
function headSettingsOf(
  config: Config,
  byLayer: Record<string, HeadSettings> | null | undefined,
  index: number,
  isFull: boolean,
): HeadSettings {
  if (byLayer) return Object.entries(byLayer).find(([key]) => Number(key) === index)?.[1] ?? {};
  if (!isFull) return {};
  const keyHeads = config.attention_k_eq_v ? config.num_global_key_value_heads : undefined;
  return { head_dim: config.global_head_dim, num_key_value_heads: keyHeads ?? undefined };
}

export const gemma4: Family = (checkpoint) => {
  const { per_layer_config, ...common } = checkpoint.config;
  const parts = new LlamaLike({ ...checkpoint, config: common }, { defaults });
  const config = parts.read(ownConfig);
  const byLayer = parseInput(
    z.record(z.string(), headSettings).nullish(),
    per_layer_config,
    `${checkpoint.file}: per_layer_config`,
  );
  const { hidden, heads } = parts;
  const { vocab_size: vocabulary, intermediate_size: width, attention_bias: bias } = parts.config;
  const ropeConfig = { rope_parameters: common.rope_parameters ?? usualRopes };
  const ropes = ropeByLayerType({ ...checkpoint, config: ropeConfig }, { full: 1_000_000, sliding: 10_000 });
  // The last layer never slides, whatever `layer_types` says.
  const windows = parts.windows(config.sliding_window, (index) => (index + 1) % 6 !== 0).with(-1, undefined);
  const firstBorrower = windows.length - config.num_kv_shared_layers;
  const lenderFor = (index: number): number =>
    windows.slice(0, Math.max(0, firstBorrower)).lastIndexOf(windows[index]);
  const lenders = range(windows.length).slice(Math.max(0, firstBorrower)).map(lenderFor);
  if (lenders.includes(-1)) parts.refuse("num_kv_shared_layers leaves some layers with no keys to share");

  const attentionOf = (index: number): Attention => {
    const window = windows[index];
    const own = headSettingsOf(config, byLayer, index, !window);
    const { head_dim: headSize = parts.headSize, num_key_value_heads: keyHeads = parts.keyHeads } = own;
    const borrows = index >= firstBorrower;
    const { queryNorm, keyNorm } = parts.headNorms(index, headSize);
    const widths = {
      q_proj: heads * headSize,
      ...(!borrows && { k_proj: keyHeads * headSize }),
      ...(!borrows && (window || !config.attention_k_eq_v) && { v_proj: keyHeads * headSize }),
    };
    return parts.attention(index, {
      keyHeads,
      headSize,
      qkv: linear(parts.module(index, "self_attn"), hidden, widths, bias),
      rope: parts.rope(window ? ropes.sliding : ropes.full, headSize),
      window,
      scale: 1,
      queryNorm,
      ...(borrows ? { borrows: `layer ${lenderFor(index)}` } : { keyNorm, valueNorm: { size: headSize } }),
      lends: lenders.includes(index) ? `layer ${index}` : undefined,
    });
  };

  const inputSize = config.hidden_size_per_layer_input;
  const inputs = inputSize
    ? { vocabulary: config.vocab_size_per_layer_input, hidden, layers: windows.length, size: inputSize }
    : undefined;
  if (inputs && inputs.vocabulary < vocabulary)
    parts.refuse("vocab_size_per_layer_input is below vocab_size");
  const activation = config.hidden_activation;
  const layers = windows.map((_, index): LayerLayout => {
    const isWide = config.use_double_wide_mlp && index >= firstBorrower;
    return {
      ...gemmaLayer(
        parts,
        index,
        attentionOf(index),
        parts.mlp(index, { activation }, isWide ? 2 * width : width),
      ),
      extra: inputs && {
        block: layerInputGate(parts.module(index), index, inputs, activation),
        after: parts.norm(index, "post_per_layer_input_norm"),
      },
      scale: { name: parts.module(index, "layer_scalar"), shape: [1], constant: true },
    };
  });
  return parts.model(layers, {
    embeddingScale: Math.sqrt(hidden),
    opening: inputs && layerInputs(checkpoint.trunk, inputs),
    logitCap: config.final_logit_softcapping ?? undefined,
  });
};
