// Our description of a model in llama.cpp's terms: its hyperparameters, and its tensors.
import { at } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import type { Architecture, Mlp } from "../../model/architecture.js";
import type { Dense } from "../../model/blocks/dense.js";
import { textModelType } from "../../model/families/multimodal.js";
import type { Take, WriteWeight } from "../merged-weights.js";
import type { ExportSource } from "../source.js";
import type { WeightType } from "../types.js";
import { attentionsOf, fullAttention, type GgufFamily, ggufFamilies, refuseUnless } from "./families.js";
import type { GgufTensor, Metadata, Value } from "./file.js";
import { type Placement, placeWeights } from "./layers.js";
import { q8Block, quantiseQ8 } from "./q8.js";

function familyOf({ config }: ExportSource): GgufFamily {
  const type = textModelType(config);
  const family = ggufFamilies.get(type);
  if (family) return family;
  throw new InputError(`GGUF can't be written for the model type ${type}. Use the format merged.`);
}

/** llama.cpp takes RoPE as a base, and either one factor or what each pair's frequency is divided by. */
function ropeOf(architecture: Architecture, family: GgufFamily): { metadata: Metadata; divisors?: number[] } {
  const { rope } = fullAttention(architecture);
  if (!rope) return { metadata: {} };
  const { kind, base, frequencies, amplitude, yarn } = rope;
  const metadata: Metadata = {
    "rope.dimension_count": 2 * frequencies.length,
    "rope.freq_base": { float: base },
  };
  const scaled = (type: string, factor: number): Metadata => ({
    ...metadata,
    "rope.scaling.type": type,
    "rope.scaling.factor": { float: factor },
  });
  if (yarn) {
    refuseUnless(yarn.hasUsualRamp, "YaRN with its own beta_fast, beta_slow or truncate");
    // It works out YaRN's usual amplitude by itself.
    const rest = { float: amplitude / (1 + 0.1 * Math.log(yarn.factor)) };
    const own = { "rope.scaling.original_context_length": yarn.original, "rope.scaling.attn_factor": rest };
    return { metadata: { ...scaled("yarn", yarn.factor), ...own } };
  }
  // No float32 divisor stops a pair altogether, but this one comes near enough.
  const divisors = frequencies.map((frequency, pair) =>
    Math.min(1e30, base ** (-pair / frequencies.length) / frequency),
  );
  if (kind === "linear") return { metadata: scaled("linear", at(divisors, 0)) };
  if (kind === "default" || kind === "dynamic") return { metadata };
  refuseUnless(family.divisorTensors, `the RoPE scaling "${kind}"`);
  return { metadata: { ...metadata, "rope.scaling.attn_factor": { float: amplitude } }, divisors };
}

/** One number if every layer has the same. */
function byLayer(values: number[]): Value {
  return new Set(values).size === 1 ? at(values, 0) : Int32Array.from(values);
}

export function modelMetadata(source: ExportSource): Metadata {
  const { architecture } = source;
  const { hidden, layers, norm, maxPositions, vocabulary } = architecture;
  const family = familyOf(source);
  const { heads, keyHeads, headSize } = fullAttention(architecture);
  refuseUnless(
    family.slides || attentionsOf(architecture).every(({ window = maxPositions }) => window >= maxPositions),
    `a sliding_window, which llama.cpp's ${family.name} ignores`,
  );
  const denseOf = (mlp: Mlp): Dense => (mlp.kind === "dense" ? mlp : at(mlp.experts, 0));
  const mlps = layers.map(({ mlp }) => denseOf(mlp.block));
  const { activation } = at(mlps, 0);
  refuseUnless((activation === "silu") !== Boolean(family.gelu), `the activation ${activation}`);
  // A layer with no key heads is how llama.cpp knows a short convolution.
  const keyHeadCounts = layers.map(({ mixer: { block } }) =>
    block.kind === "attention" ? block.keyHeads : block.kind === "short-convolution" ? 0 : keyHeads,
  );
  const own: Metadata = {
    vocab_size: vocabulary,
    context_length: maxPositions,
    embedding_length: hidden,
    block_count: layers.length,
    feed_forward_length: byLayer(mlps.map(({ down }) => down.inputs)),
    "attention.head_count": heads,
    "attention.head_count_kv": byLayer(keyHeadCounts),
    "attention.key_length": headSize,
    "attention.value_length": headSize,
    [`attention.layer_norm_${norm.kind === "rms" ? "rms_" : ""}epsilon`]: { float: norm.epsilon },
    ...ropeOf(architecture, family).metadata,
    ...family.metadata?.(architecture),
  };
  return {
    "general.architecture": family.name,
    ...Object.fromEntries(Object.entries(own).map(([key, value]) => [`${family.name}.${key}`, value])),
  };
}

/** q8_0 fits only rows that are whole blocks. */
function typeOf({ name, shape, precise }: Placement, wanted: WeightType, family: GgufFamily): WeightType {
  if (shape.length === 1 || precise) return "f32";
  const type = wanted === "q8_0" && at(shape, -1) % q8Block.weights !== 0 ? "f16" : wanted;
  return type === "f16" && family.overflowsF16 && name.includes(".ffn_down.") ? "f32" : type;
}

function quantising(take: Take): Take {
  return (bytes) => take(quantiseQ8(new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4)));
}

export function modelTensors(source: ExportSource, wanted: WeightType, write: WriteWeight): GgufTensor[] {
  const family = familyOf(source);
  const tensors = placeWeights(source.architecture, family).map((placement): GgufTensor => {
    const { name, shape, sources, arrange } = placement;
    const type = typeOf(placement, wanted, family);
    const writeAll = (take: Take): void => {
      for (const stored of sources) {
        if (type === "q8_0") write(stored, "f32", quantising(take), arrange);
        else write(stored, type, take, arrange);
      }
    };
    return { name, shape, type, write: writeAll };
  });
  const { divisors } = ropeOf(source.architecture, family);
  if (!divisors) return tensors;
  const bytes = new Uint8Array(Float32Array.from(divisors).buffer);
  const ropeTensors = (family.divisorTensors ?? []).map(
    (name): GgufTensor => ({
      name: `${name}.weight`,
      type: "f32",
      shape: [divisors.length],
      write: (take) => take(bytes),
    }),
  );
  return [...tensors, ...ropeTensors];
}
