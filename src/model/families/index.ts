import { join } from "node:path";
import { z } from "zod";
import { InputError, parseInput } from "../../base/errors.js";
import { readJson } from "../../base/files.js";
import type { Architecture } from "../architecture.js";
import type { Family } from "./family.js";
import { gemma3 } from "./gemma3.js";
import { gemma4 } from "./gemma4.js";
import { gpt2 } from "./gpt2.js";
import { granite, granite4 } from "./granite.js";
import { lfm2 } from "./lfm2.js";
import { llama } from "./llama.js";
import { ministral3, mistral } from "./mistral.js";
import { readMultimodal, wrappers } from "./multimodal.js";
import { olmo2, olmo3 } from "./olmo.js";
import { phi3 } from "./phi3.js";
import { qwen2, qwen3, qwen3Moe } from "./qwen.js";
import { qwen35 } from "./qwen3-5.js";
import { smollm3 } from "./smollm3.js";

/** By `model_type` in config.json. */
const families = new Map<string, Family>(
  Object.entries({
    llama,
    qwen2,
    qwen3,
    gpt2,
    qwen3_moe: qwen3Moe,
    qwen3_5_text: qwen35,
    gemma3_text: gemma3,
    gemma4_text: gemma4,
    lfm2,
    mistral,
    ministral: mistral,
    ministral3,
    smollm3,
    phi3,
    olmo2,
    olmo3,
    granite,
    granitemoehybrid: granite4,
  }),
);

const identity = z.looseObject({
  model_type: z.string(),
  architectures: z.array(z.string()).nullish(),
  is_causal: z.literal(true, "only causal attention is supported").nullish(),
  quantization_config: z
    .null("quantised checkpoints are not supported; use the model's original weights")
    .optional(),
});

function familyOf(config: unknown, file: string): Family {
  const { model_type: type, architectures } = parseInput(identity, config, file);
  const family = families.get(type);
  if (family) return family;
  throw new InputError(
    `${file}: the architecture ${architectures?.[0] ?? type} (model_type "${type}") is not supported. ` +
      `Use a model of one of these types: ${[...families.keys(), ...wrappers.keys()].join(", ")}.`,
  );
}

export function readArchitecture(folder: string): Architecture {
  const file = join(folder, "config.json");
  const config = parseInput(identity, readJson(file), file);
  if (wrappers.has(config.model_type))
    return readMultimodal(config, { folder, file }, (text) => familyOf(text, file));
  return familyOf(config, file)({ config, file, trunk: "model", head: "lm_head" });
}
