// Reads what a model folder says about its tokenizer, wherever each generation of transformers put it.
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { readJson } from "../base/files.js";

/** `config.json` is read too, if it is there. */
export const tokenizerFiles = {
  required: ["tokenizer.json"],
  optional: [
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "generation_config.json",
  ],
};

/** In an exported folder: the prompt settings, as a config spells them. */
export const promptFile = "prompt_settings.json";

/** In an exported chat template, what comes before this line applies those settings for other tools. */
export const ownTemplateMarker = "{#- The model's own template follows. #}\n";

const stage = z.looseObject({ type: z.string() }).nullable().default(null);
const addedToken = z.looseObject({ content: z.string() });
const pipelineSchema = z.object({
  added_tokens: z.array(addedToken.extend({ id: z.int().min(0) })).default([]),
  normalizer: stage,
  pre_tokenizer: stage,
  model: z.looseObject({}),
  post_processor: stage,
  decoder: stage,
});
const configSchema = z.looseObject({
  added_tokens_decoder: z.record(z.string(), addedToken).nullish(),
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .nullish(),
});
const eosSchema = z.object({ eos_token_id: z.union([z.int(), z.array(z.int())]).nullish() });

export type Stage = z.output<typeof stage>;

export interface TokenizerDescription {
  pipeline: z.output<typeof pipelineSchema>;
  /** By the names that chat templates use, such as `bos_token`. */
  specialTokens: Record<string, string>;
  chatTemplate: string | undefined;
  responseTemplate?: unknown;
  /** From `generation_config.json` and `config.json`. */
  listedEosIds: number[];
}

function specialTokensIn(config: Record<string, unknown>): Record<string, string> {
  const entries = Object.entries(config).flatMap(([name, value]) => {
    const content = typeof value === "string" ? value : addedToken.safeParse(value).data?.content;
    return name.endsWith("_token") && content ? [[name, content]] : [];
  });
  return Object.fromEntries(entries);
}

/** An export's settings are read from its `promptFile`, where they can be overridden, unless it came by hub id. */
function ownTemplate(template: string, folder: string): string {
  const marker = template.indexOf(ownTemplateMarker);
  const hasSettings = existsSync(join(folder, promptFile)) && basename(dirname(folder)) !== "snapshots";
  return marker >= 0 && hasSettings ? template.slice(marker + ownTemplateMarker.length) : template;
}

export function readTokenizerFiles(folder: string): TokenizerDescription {
  const read = <Schema extends z.ZodType>(name: string, schema: Schema): z.output<Schema> => {
    const path = join(folder, name);
    return parseInput(schema, existsSync(path) ? readJson(path) : {}, path);
  };
  if (!existsSync(join(folder, "tokenizer.json"))) {
    throw new InputError(
      `${folder} has no tokenizer.json. Copy it from the base model, or write it with transformers' ` +
        "AutoTokenizer.from_pretrained(folder).save_pretrained(folder).",
    );
  }
  const pipeline = read("tokenizer.json", pipelineSchema);
  const config = read("tokenizer_config.json", configSchema);
  // Fine-tunes sometimes list their new tokens in the config alone.
  const added = new Set(pipeline.added_tokens.map(({ id }) => id));
  for (const [id, token] of Object.entries(config.added_tokens_decoder ?? {})) {
    if (!added.has(Number(id))) pipeline.added_tokens.push({ ...token, id: Number(id) });
  }
  const templateFile = join(folder, "chat_template.jinja");
  const inline = Array.isArray(config.chat_template)
    ? config.chat_template.find(({ name }) => name === "default")?.template
    : config.chat_template;
  const template = existsSync(templateFile) ? readFileSync(templateFile, "utf8") : inline;
  return {
    pipeline,
    specialTokens: {
      ...specialTokensIn(read("special_tokens_map.json", z.looseObject({}))),
      ...specialTokensIn(config),
    },
    chatTemplate: ownTemplate(template ?? "", folder) || undefined,
    responseTemplate: config.response_template ?? undefined,
    listedEosIds: ["generation_config.json", "config.json"]
      .flatMap((name) => read(name, eosSchema).eos_token_id ?? [])
      .filter((id) => id >= 0),
  };
}
