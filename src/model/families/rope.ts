// RoPE's frequencies, from a config in either of its spellings.
import { z } from "zod";
import { at, range } from "../../base/arrays.js";
import { InputError, parseInput } from "../../base/errors.js";
import type { Rope } from "../blocks/rotation.js";
import { type Checkpoint, positive } from "./family.js";

const share = positive.max(1).nullish();
const parameters = z.looseObject({
  rope_theta: positive.optional(),
  rope_type: z.string().optional(),
  type: z.string().optional(),
  partial_rotary_factor: share,
  original_max_position_embeddings: positive.optional(),
  full_attention: z.undefined("this family has one RoPE for all its layers").optional(),
});
// transformers 5 gathers under `rope_parameters` what was `rope_theta` and `rope_scaling`.
const ropeConfig = z.object({
  rope_theta: positive.default(10_000),
  rope_scaling: parameters.nullish(),
  rope_parameters: parameters.nullish(),
  partial_rotary_factor: share,
  max_position_embeddings: positive.default(2048),
  original_max_position_embeddings: positive.nullish(),
});

interface Unscaled extends Rope {
  /** The lengths of context before and after the scaling. */
  original: number;
  extended: number;
  read<Shape extends z.ZodRawShape>(shape: Shape): z.output<z.ZodObject<Shape>>;
}

/** `kept` says how much of each frequency stays as it is. The rest is divided by `factor`. */
function blend(
  frequencies: number[],
  factor: number,
  kept: (frequency: number, pair: number) => number,
): number[] {
  return frequencies.map((frequency, pair) => {
    const share = Math.min(1, Math.max(0, kept(frequency, pair)));
    return frequency * (share + (1 - share) / factor);
  });
}

/** Slow waves are stretched by the factor, fast ones are left alone, and those between are blended. */
function llama3({ frequencies, original, read }: Unscaled): Partial<Rope> {
  const {
    factor,
    low_freq_factor: low,
    high_freq_factor: high,
  } = read({ factor: positive, low_freq_factor: positive, high_freq_factor: positive });
  const turns = (frequency: number): number => (original * frequency) / (2 * Math.PI);
  return { frequencies: blend(frequencies, factor, (frequency) => (turns(frequency) - low) / (high - low)) };
}

/** Peng et al. 2023. It blends by the pair's place, and makes attention sharper as the factor grows. */
function yarn({ frequencies, base, original, extended, read }: Unscaled): Partial<Rope> {
  const optional = z.number().nonnegative().nullish();
  const config = read({
    factor: positive.nullish(),
    attention_factor: positive.nullish(),
    mscale: optional,
    mscale_all_dim: optional,
    beta_fast: optional,
    beta_slow: optional,
    truncate: z.boolean().default(true),
  });
  const factor = config.factor ?? extended / original;
  const pairThatTurns = (times: number): number =>
    (frequencies.length * Math.log(original / (2 * Math.PI * times))) / Math.log(base);
  const [mostTurns, fewestTurns] = [config.beta_fast || 32, config.beta_slow || 1];
  const [fast, slow] = [pairThatTurns(mostTurns), pairThatTurns(fewestTurns)];
  const first = Math.max(0, config.truncate ? Math.floor(fast) : fast);
  const last = Math.min(2 * frequencies.length - 1, config.truncate ? Math.ceil(slow) : slow);
  const gain = (weight: number): number => 1 + 0.1 * weight * Math.log(Math.max(1, factor));
  const { mscale, mscale_all_dim: allDimensions } = config;
  return {
    frequencies: blend(frequencies, factor, (_, pair) => 1 - (pair - first) / (last - first || 0.001)),
    amplitude:
      config.attention_factor ?? (mscale && allDimensions ? gain(mscale) / gain(allDimensions) : gain(1)),
    yarn: { factor, original, hasUsualRamp: config.truncate && mostTurns === 32 && fewestTurns === 1 },
    maxPositions: Math.max(extended, Math.floor(factor * original)),
  };
}

/**
 * Past its original length, LongRoPE changes the frequencies of every token. A prefix would then depend on what
 * follows it, and could be neither shared nor cached, so the model's limit is that length.
 */
function longRope({ frequencies, original, extended, read }: Unscaled): Partial<Rope> {
  const config = read({
    short_factor: z.array(positive).length(frequencies.length),
    factor: positive.nullish(),
    attention_factor: positive.nullish(),
  });
  const factor = Math.max(1, config.factor ?? extended / original);
  return {
    frequencies: frequencies.map((frequency, pair) => frequency / at(config.short_factor, pair)),
    amplitude: config.attention_factor ?? Math.sqrt(1 + Math.log(factor) / Math.log(original)),
    maxPositions: Math.min(original, extended),
  };
}

function linear({ frequencies, read }: Unscaled): Partial<Rope> {
  const { factor } = read({ factor: positive });
  return { frequencies: frequencies.map((frequency) => frequency / factor) };
}

const scalings = new Map<string, (unscaled: Unscaled) => Partial<Rope>>([
  ["default", () => ({})],
  // It differs from the default only past the model's limit.
  ["dynamic", () => ({})],
  ["linear", linear],
  ["llama3", llama3],
  ["yarn", yarn],
  ["longrope", longRope],
]);

/** `mayBePartial` if the family can turn just the first part of each head. */
export function readRope(raw: unknown, file: string, headSize: number, mayBePartial = false): Rope {
  const config = parseInput(ropeConfig, raw, file);
  const scaling = config.rope_scaling ?? config.rope_parameters ?? {};
  const named = scaling.rope_type ?? scaling.type ?? "default";
  // Early Phi-3 configs had other names for LongRoPE.
  const kind = scaling.short_factor && ["su", "yarn"].includes(named) ? "longrope" : named;
  const base = scaling.rope_theta ?? config.rope_theta;
  const turned = Math.floor(headSize * (scaling.partial_rotary_factor ?? config.partial_rotary_factor ?? 1));
  const powers = (size: number): number[] => range(size / 2).map((pair) => base ** ((-2 * pair) / size));
  const read: Unscaled["read"] = (shape) =>
    parseInput(z.object(shape), scaling, `${file}: RoPE scaling "${kind}"`);
  if (kind === "proportional") {
    // The whole head's frequencies, of which the slowest are stopped.
    const { factor } = read({ factor: positive.default(1) });
    const frequencies = powers(headSize).map((frequency, pair) =>
      2 * pair + 2 <= turned ? frequency / factor : 0,
    );
    return { frequencies, amplitude: 1, kind, base };
  }
  const scale = scalings.get(kind);
  if (!scale) {
    const known = [...scalings.keys(), "proportional"].join(", ");
    throw new InputError(`${file}: RoPE scaling "${kind}" is not supported. Supported: ${known}.`);
  }
  if (turned < headSize && !(mayBePartial && turned > 0 && turned % 2 === 0)) {
    throw new InputError(
      `${file}: partial_rotary_factor: this family can't turn ${turned} of a head's ${headSize} dimensions`,
    );
  }
  const rope = { frequencies: powers(turned), amplitude: 1, kind, base };
  const extended = config.max_position_embeddings;
  const original =
    config.original_max_position_embeddings ?? scaling.original_max_position_embeddings ?? extended;
  return { ...rope, ...scale({ ...rope, original, extended, read }) };
}

const byLayerType = z.object({
  rope_scaling: parameters.nullish(),
  rope_parameters: z
    .strictObject({ full_attention: parameters.nullish(), sliding_attention: parameters.nullish() })
    .nullish(),
});

/** For a family whose sliding layers have a RoPE of their own: each kind's keys, as `readRope` takes them. */
export function ropeByLayerType(
  { config, file }: Checkpoint,
  bases: { full: number; sliding: number },
): { full: object; sliding: object } {
  const { rope_parameters: own, rope_scaling: scaling } = parseInput(byLayerType, config, file);
  return {
    full: {
      rope_theta: bases.full,
      rope_scaling: { ...own?.full_attention, ...scaling },
      rope_parameters: null,
    },
    sliding: { rope_theta: bases.sliding, rope_scaling: own?.sliding_attention, rope_parameters: null },
  };
}
