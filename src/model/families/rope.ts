import { z } from "zod";
import { range } from "../../base/arrays.js";
import { InputError, parseInput } from "../../base/errors.js";

const positive = z.number().positive();
const parameters = z.looseObject({
  rope_theta: positive.optional(),
  rope_type: z.string().optional(),
  type: z.string().optional(),
  partial_rotary_factor: z.literal(1).nullish(),
});
// transformers 5 gathers under `rope_parameters` what was `rope_theta` and `rope_scaling`.
const ropeConfig = z.object({
  rope_theta: positive.default(10_000),
  rope_scaling: parameters.nullish(),
  rope_parameters: parameters.nullish(),
  partial_rotary_factor: z.literal(1).nullish(),
});
const linearScaling = z.object({ factor: positive });
const llama3Scaling = linearScaling.extend({
  low_freq_factor: positive,
  high_freq_factor: positive,
  original_max_position_embeddings: positive,
});

export function ropeFrequencies(raw: unknown, file: string, headSize: number): number[] {
  const config = parseInput(ropeConfig, raw, file);
  const scaling = config.rope_scaling ?? config.rope_parameters ?? {};
  const theta = scaling.rope_theta ?? config.rope_theta;
  const frequencies = range(headSize / 2).map((pair) => theta ** ((-2 * pair) / headSize));
  const kind = scaling.rope_type ?? scaling.type ?? "default";
  if (kind === "default") return frequencies;
  if (kind === "linear") {
    const { factor } = parseInput(linearScaling, scaling, file);
    return frequencies.map((frequency) => frequency / factor);
  }
  if (kind !== "llama3") {
    throw new InputError(
      `${file}: RoPE scaling "${kind}" is not supported. Supported: default, linear, llama3.`,
    );
  }
  // Slow waves are stretched by the factor, fast ones are left alone, and those between are blended.
  const llama3 = parseInput(llama3Scaling, scaling, file);
  return frequencies.map((frequency) => {
    const turns = (llama3.original_max_position_embeddings * frequency) / (2 * Math.PI);
    const blend = (turns - llama3.low_freq_factor) / (llama3.high_freq_factor - llama3.low_freq_factor);
    const kept = Math.min(1, Math.max(0, blend));
    return frequency * (kept + (1 - kept) / llama3.factor);
  });
}
