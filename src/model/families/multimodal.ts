// The text model inside a multimodal checkpoint. Its other weights are never run, and are saved as they came.
import { z } from "zod";
import { parseInput } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import { type Architecture, weightShapes } from "../architecture.js";
import { hasModelTensors, listModelTensors, type StoredTensor } from "../safetensors.js";
import type { Family } from "./family.js";

/** By the wrapper's `model_type`: that of its text model, where `text_config` does not say. */
export const wrappers = new Map(
  Object.entries({
    qwen3_5: "qwen3_5_text",
    gemma3: "gemma3_text",
    gemma4: "gemma4_text",
    mistral3: "mistral",
  }),
);

/** Where transformers has the text model, and where checkpoints of Gemma 3 and Mistral 3 store it. */
const loadedTrunk = "model.language_model";
const olderTrunk = "language_model.model";

const tied = z.boolean().nullish();
const wrapperConfig = z.object({
  model_type: z.string(),
  tie_word_embeddings: tied,
  text_config: z.looseObject({ tie_word_embeddings: tied }),
});

/** The `model_type` of the text model, whether or not it has a wrapper. */
export function textModelType(config: Record<string, unknown>): string {
  const type = String(config.model_type);
  const usual = wrappers.get(type);
  return usual ? String((isRecord(config.text_config) && config.text_config.model_type) || usual) : type;
}

export function readMultimodal(
  raw: unknown,
  { folder, file }: { folder: string; file: string },
  familyOf: (config: object) => Family,
): Architecture {
  const wrapper = parseInput(wrapperConfig, raw, file);
  const stored = hasModelTensors(folder) ? listModelTensors(folder) : new Map<string, StoredTensor>();
  const trunk =
    [olderTrunk, "model"].find((name) => stored.has(`${name}.embed_tokens.weight`)) ?? loadedTrunk;
  const head = stored.has("language_model.lm_head.weight") ? "language_model.lm_head" : "lm_head";
  // Either level may say whether the head is tied. Where they disagree or are silent, the weights decide.
  const said = new Set(
    [wrapper.tie_word_embeddings ?? [], wrapper.text_config.tie_word_embeddings ?? []].flat(),
  );
  const config = {
    ...wrapper.text_config,
    model_type: textModelType(wrapper),
    tie_word_embeddings: said.size === 1 ? said.has(true) : !stored.has(`${head}.weight`),
    // transformers caps the logits of Gemma 3 only when it stands alone.
    ...(wrapper.model_type === "gemma3" && { final_logit_softcapping: null }),
  };
  const architecture = familyOf(config)({ config, file: `${file}: text_config`, trunk, head });
  const used = weightShapes(architecture).set(`${head}.weight`, []);
  const unused = [...stored.values()].filter(({ name }) => !used.has(name));
  return {
    ...architecture,
    unused: new Map(unused.map(({ name, shape }) => [name, shape])),
    loadsAlone: wrapper.model_type === "qwen3_5",
  };
}

/**
 * PEFT names a module by its place in the loaded model, and under another name would leave it unadapted. So where
 * transformers has two ways to load a model, an adapter holds each module under both names.
 */
export function peftModules(stored: string, { loadsAlone }: Architecture): string[] {
  const name = stored.replace(olderTrunk, loadedTrunk);
  return [...new Set([name, loadsAlone ? name.replace(loadedTrunk, "model") : name])];
}

/** The checkpoint's name for a module of an adapter, which was made with or without the wrapper. */
export function storedModule(module: string, { prefix }: Architecture): string {
  const trunk = [loadedTrunk, olderTrunk, "model"].find((name) => module.startsWith(`${name}.`));
  return trunk ? prefix + module.slice(trunk.length + 1) : module;
}

/** Whether a module is part of what reads images or sound. */
export function isOutsideText(module: string): boolean {
  return /^(model\.)?(visual|(vision|audio)_tower|multi_modal_projector|embed_(vision|audio))\./.test(module);
}
