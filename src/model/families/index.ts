import { join } from "node:path";
import { z } from "zod";
import { InputError, parseInput } from "../../base/errors.js";
import { readJson } from "../../base/files.js";
import type { Architecture, Family } from "../architecture.js";
import { gpt2 } from "./gpt2.js";
import { llama, qwen2, qwen3 } from "./llama.js";

/** By `model_type` in config.json. */
const families = new Map<string, Family>(Object.entries({ llama, qwen2, qwen3, gpt2 }));

const identity = z.object({
  model_type: z.string(),
  architectures: z.array(z.string()).nullish(),
  is_causal: z.literal(true, "only causal attention is supported").nullish(),
  quantization_config: z
    .null("quantised checkpoints are not supported; use the model's original weights")
    .optional(),
});

export function readArchitecture(folder: string): Architecture {
  const file = join(folder, "config.json");
  const config = readJson(file);
  const { model_type: type, architectures } = parseInput(identity, config, file);
  const family = families.get(type);
  if (family) return family(config, file);
  throw new InputError(
    `${file}: the architecture ${architectures?.[0] ?? type} (model_type "${type}") is not supported. ` +
      `Use a model of one of these types: ${[...families.keys()].join(", ")}.`,
  );
}
