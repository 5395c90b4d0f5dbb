// What llama.cpp calls each family, and the settings that it needs beyond the common ones. Its code fixes much that
// a config.json leaves open, so a model that it would run differently is refused.
import { at } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import type { Architecture } from "../../model/architecture.js";
import type { Attention } from "../../model/blocks/attention.js";
import type { Rope } from "../../model/blocks/rotation.js";
import type { Metadata } from "./file.js";

export interface GgufFamily {
  name: string;
  /** Its RoPE turns neighbouring dimensions together, where transformers turns a head's two halves. */
  interleaved?: boolean;
  /** The tensors in which it can take a divisor for each of RoPE's frequencies. */
  divisorTensors?: string[];
  /** It has sliding windows. */
  slides?: boolean;
  /** Its activation is GELU, and not SiLU. */
  gelu?: boolean;
  /** Its MLPs' activations pass the range of f16, to which llama.cpp rounds them beside f16 weights. */
  overflowsF16?: boolean;
  /** It takes the gate and up projections as one matrix. */
  fusedMlp?: boolean;
  /** What it multiplies attention's scores by, where the file can't say. */
  scale?(architecture: Architecture, attention: Attention): number;
  /** Its names for norms, where they are not the usual ones. */
  mlpNorm?: string;
  finalNorm?: string;
  metadata?(architecture: Architecture): Metadata;
}

/** `what` is something in the model that llama.cpp has no way to follow. */
export function refuseUnless(condition: unknown, what: string): asserts condition {
  if (!condition)
    throw new InputError(`llama.cpp can't run this model as we do: it has ${what}. Use the format merged.`);
}

export function attentionsOf({ layers }: Architecture): Attention[] {
  return layers.flatMap(({ mixer: { block } }) => (block.kind === "attention" ? block : []));
}

/** The first attention that sees every token. */
export function fullAttention(architecture: Architecture): Attention {
  const all = attentionsOf(architecture);
  refuseUnless(all.length > 0, "no attention layer");
  return all.find((one) => !one.window) ?? at(all, 0);
}

/** The n for which every nth flag is set, and no other. */
function periodOf(flags: boolean[], what: string): number {
  const period = flags.indexOf(true) + 1 || flags.length + 1;
  refuseUnless(
    flags.every((flag, index) => flag === ((index + 1) % period === 0)),
    `${what} at uneven places in layer_types`,
  );
  return period;
}

function sliding(architecture: Architecture): { metadata: Metadata; attention?: Attention; rope?: Rope } {
  const attention = attentionsOf(architecture).find((one) => one.window);
  if (!attention?.rope) return { metadata: {} };
  const { window, rope } = attention;
  refuseUnless(rope.kind === "default", "RoPE scaling in its sliding layers");
  return {
    metadata: { "attention.sliding_window": window, "rope.freq_base_swa": { float: rope.base } },
    attention,
    rope,
  };
}

function slidingPeriod(architecture: Architecture): Metadata {
  const areFull = attentionsOf(architecture).map((one) => !one.window);
  return { "attention.sliding_window_pattern": periodOf(areFull, "full attention") };
}

const logitCap = ({ logitCap: cap = 0 }: Architecture): Metadata => ({
  final_logit_softcapping: { float: cap },
});

const llama: GgufFamily = { name: "llama", interleaved: true, divisorTensors: ["rope_freqs"] };

const qwen3Moe: GgufFamily = {
  name: "qwen3moe",
  metadata({ layers }) {
    const { block } = at(layers, 0).mlp;
    refuseUnless(
      block.kind === "experts" && layers.every(({ mlp }) => mlp.block.kind === "experts"),
      "dense layers among its experts (mlp_only_layers or decoder_sparse_step)",
    );
    refuseUnless(block.normalised, "norm_topk_prob: false");
    return {
      expert_count: block.experts.length,
      expert_used_count: block.perToken,
      expert_feed_forward_length: at(block.experts, 0).down.inputs,
    };
  },
};

const qwen35: GgufFamily = {
  name: "qwen35",
  mlpNorm: "post_attention_norm",
  metadata(architecture) {
    const mixers = architecture.layers.map(({ mixer }) => mixer.block);
    const net = mixers.find((mixer) => mixer.kind === "delta-net");
    refuseUnless(net, "no linear_attention layer");
    refuseUnless(net.keySize === net.valueSize, "a linear_key_head_dim other than its linear_value_head_dim");
    const areFull = mixers.map((mixer) => mixer.kind === "attention");
    const pairs = fullAttention(architecture).rope?.frequencies.length ?? 0;
    // RoPE's pairs are dealt in turn to an image's three axes.
    const sections = [0, 1, 2].map((axis) => Math.ceil((pairs - axis) / 3));
    return {
      full_attention_interval: periodOf(areFull, "full attention"),
      "rope.dimension_sections": Int32Array.of(...sections, 0),
      "ssm.conv_kernel": net.taps,
      "ssm.inner_size": net.heads * net.valueSize,
      "ssm.state_size": net.keySize,
      "ssm.time_step_rank": net.heads,
      "ssm.group_count": net.keyHeads,
    };
  },
};

const gemma3: GgufFamily = {
  name: "gemma3",
  gelu: true,
  slides: true,
  // It knows the 27B model by its depth.
  scale: ({ layers, hidden }, { heads, headSize }) =>
    (layers.length === 62 ? hidden / heads : headSize) ** -0.5,
  metadata: (architecture) => ({
    ...sliding(architecture).metadata,
    ...slidingPeriod(architecture),
    ...logitCap(architecture),
  }),
};

const gemma4: GgufFamily = {
  name: "gemma4",
  gelu: true,
  slides: true,
  divisorTensors: ["rope_freqs"],
  metadata(architecture) {
    const all = attentionsOf(architecture);
    const { metadata, attention = fullAttention(architecture) } = sliding(architecture);
    refuseUnless(
      fullAttention(architecture).rope?.kind === "proportional",
      "full layers whose RoPE is not proportional",
    );
    const borrowers = all.filter((one) => one.borrows);
    const lenderOf = (one: Attention): Attention | undefined =>
      all[all.length - borrowers.length - (one.window ? 2 : 1)];
    refuseUnless(
      borrowers.every((one) => lenderOf(one)?.lends === one.borrows),
      "layers that share other keys than those of the two layers before them (num_kv_shared_layers)",
    );
    return {
      ...metadata,
      ...logitCap(architecture),
      "attention.sliding_window": attention.window ?? architecture.maxPositions,
      "attention.sliding_window_pattern": { booleans: all.map((one) => Boolean(one.window)) },
      "attention.shared_kv_layers": borrowers.length,
      "attention.key_length_swa": attention.headSize,
      "attention.value_length_swa": attention.headSize,
      "rope.dimension_count_swa": attention.headSize,
      embedding_length_per_layer_input: architecture.opening?.norms[0]?.size ?? 0,
    };
  },
};

const lfm2: GgufFamily = {
  name: "lfm2",
  finalNorm: "token_embd_norm",
  metadata({ layers }) {
    const convolution = layers
      .map(({ mixer }) => mixer.block)
      .find(({ kind }) => kind === "short-convolution");
    refuseUnless(convolution?.kind === "short-convolution", "no conv layer");
    refuseUnless(!convolution.bias, "conv_bias");
    return { "shortconv.l_cache": convolution.taps };
  },
};

const ministral3: GgufFamily = {
  ...llama,
  name: "mistral3",
  metadata(architecture) {
    const { sharpening } = fullAttention(architecture);
    return {
      "attention.temperature_scale": { float: sharpening?.beta ?? 0 },
      "rope.scaling.original_context_length": sharpening?.period,
    };
  },
};

const smollm3: GgufFamily = {
  name: "smollm3",
  interleaved: true,
  metadata(architecture) {
    refuseUnless(
      attentionsOf(architecture).every(({ rope }, index) => !rope === ((index + 1) % 4 === 0)),
      "no_rope_layers other than every fourth",
    );
    return {};
  },
};

const phi3: GgufFamily = {
  name: "phi3",
  fusedMlp: true,
  // The same divisors go in both, since the model's limit is where the long ones would start.
  divisorTensors: ["rope_factors_long", "rope_factors_short"],
  metadata: ({ maxPositions }) => ({
    "attention.sliding_window": 0,
    "rope.scaling.original_context_length": maxPositions,
  }),
};

const olmo: GgufFamily = {
  name: "olmo2",
  slides: true,
  metadata(architecture) {
    const { metadata, rope } = sliding(architecture);
    if (!rope) return {};
    refuseUnless(rope.base === fullAttention(architecture).rope?.base, "two values of rope_theta");
    return { ...metadata, ...slidingPeriod(architecture) };
  },
};

const granite: GgufFamily = {
  ...llama,
  name: "granite",
  metadata(architecture) {
    const { embeddingScale = 1, residualScale = 1, logitScale = 1 } = architecture;
    const { scale = 1, rope } = fullAttention(architecture);
    return {
      embedding_scale: { float: embeddingScale },
      residual_scale: { float: residualScale },
      logit_scale: { float: 1 / logitScale },
      "attention.scale": { float: scale },
      // For Granite, this key says whether there is RoPE at all.
      "rope.scaling.finetuned": Boolean(rope),
    };
  },
};

/** By the text model's `model_type`. */
export const ggufFamilies = new Map<string, GgufFamily>(
  Object.entries({
    llama,
    qwen2: { name: "qwen2" },
    qwen3: { name: "qwen3" },
    gpt2: { name: "gpt2", gelu: true },
    qwen3_moe: qwen3Moe,
    qwen3_5_text: qwen35,
    gemma3_text: gemma3,
    gemma4_text: gemma4,
    lfm2,
    mistral: llama,
    ministral: llama,
    ministral3,
    smollm3,
    phi3,
    olmo2: olmo,
    olmo3: olmo,
    granite,
    granitemoehybrid: { ...granite, overflowsF16: true },
  }),
);
