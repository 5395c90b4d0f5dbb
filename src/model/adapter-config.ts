// adapter_config.json, as PEFT reads and writes it.
import { join } from "node:path";
import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { readJson, writeJson } from "../base/files.js";

export const adapterConfigFile = "adapter_config.json";
export const adapterWeightsFile = "adapter_model.safetensors";

export interface LoraShape {
  rank: number;
  /** The update is scaled by alpha / rank. */
  alpha: number;
}

const only = "only plain LoRA adapters are supported";
const moduleNames = z.union([z.string(), z.array(z.string())]).nullish();
/** The other ways to start, such as PiSSA and OLoRA, take the adapter's first value out of the base's weights. */
const startsThatKeepTheBase = ["gaussian", "eva", "orthogonal", "mica", "nora"];
/** By itself, PEFT doubles the rank and alpha where experts' gate and up projections are one matrix. */
const fusedPattern = String.raw`.*\.gate_up_proj`;
const forFusedExperts = z.strictObject({ [fusedPattern]: z.int().positive().optional() }, only).nullish();
const peftConfig = z.looseObject({
  peft_type: z.literal("LORA", only),
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
  r: z.int().positive(),
  lora_alpha: z.number().positive(),
  use_rslora: z.boolean().default(false),
  bias: z.literal("none", only).optional(),
  init_lora_weights: z
    .union([z.boolean(), z.string()])
    .refine((start) => typeof start === "boolean" || startsThatKeepTheBase.includes(start.toLowerCase()), {
      error: ({ input }) =>
        `"${input}" adapts changed base weights, which the adapter does not hold. ` +
        "Merge it in PEFT, or save it there with path_initial_model_for_weight_conversion",
    })
    .nullish(),
  target_parameters: z.array(z.string()).nullish(),
  rank_pattern: forFusedExperts,
  alpha_pattern: forFusedExperts,
  target_modules: moduleNames,
  exclude_modules: moduleNames,
  layers_to_transform: z.union([z.int().transform((layer) => [layer]), z.array(z.int())]).nullish(),
});

/** Settings that can't change what a saved adapter computes. Any other must be read above, or be off. */
const harmless = new Set([
  "astra_config",
  "auto_mapping",
  "corda_config",
  "ensure_weight_tying",
  "eva_config",
  "fan_in_fan_out",
  "inference_mode",
  "layers_pattern",
  "loftq_config",
  "lora_dropout",
  "lora_ga_config",
  "megatron_core",
  "peft_version",
  "qalora_group_size",
  "runtime_config",
  "task_type",
]);

function isOn(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}

/** The setting by which PEFT would leave this module alone, if any. Patterns are taken to match the weights. */
function settingAgainst(config: z.output<typeof peftConfig>, module: string): string | undefined {
  const { target_modules: targets, exclude_modules: excluded, layers_to_transform: layers } = config;
  const isIn = (names: string[]): boolean => names.some((name) => `.${module}`.endsWith(`.${name}`));
  const isParameter = isOn(config.target_parameters) && isIn(["gate", "experts", "experts.base_layer"]);
  if (Array.isArray(targets) && !isIn(targets) && !isParameter) return "target_modules";
  if (Array.isArray(excluded) && isIn(excluded)) return "exclude_modules";
  if (layers?.length && !layers.includes(Number(/\.(\d+)\./.exec(module)?.[1]))) return "layers_to_transform";
  return undefined;
}

export interface BaseModel {
  /** A hub id or a folder. */
  name: string;
  revision?: string;
}

export interface AdapterConfig extends LoraShape {
  base?: BaseModel;
  /** The stored ranks, of which `rank` is the larger: of a module, and of experts' fused gate and up projections. */
  moduleRank: number;
  fusedRank: number;
}

/** `modules` are those that the adapter has weights for, which its settings must all target. */
export function readAdapterConfig(folder: string, modules: string[] = []): AdapterConfig {
  const file = join(folder, adapterConfigFile);
  const config = parseInput(peftConfig, readJson(file), file);
  const unsupported = Object.keys(config).filter(
    (key) => !Object.hasOwn(peftConfig.shape, key) && !harmless.has(key) && isOn(config[key]),
  );
  if (unsupported.length > 0) {
    throw new InputError(
      `${file}: ${unsupported.join(", ")}: ${only}. If PEFT can merge this one, use the merged model.`,
    );
  }
  for (const module of modules) {
    const setting = settingAgainst(config, module);
    if (setting)
      throw new InputError(`${file}: ${setting} leaves out ${module}, which the adapter has weights for`);
  }
  const fusedRank = config.rank_pattern?.[fusedPattern] ?? config.r;
  const scaleOf = (alpha: number, rank: number): number =>
    alpha / (config.use_rslora ? Math.sqrt(rank) : rank);
  const scale = scaleOf(config.lora_alpha, config.r);
  if (scaleOf(config.alpha_pattern?.[fusedPattern] ?? config.lora_alpha, fusedRank) !== scale) {
    throw new InputError(`${file}: rank_pattern and alpha_pattern must leave every module the same scale`);
  }
  const rank = Math.max(config.r, fusedRank);
  const name = config.base_model_name_or_path;
  return {
    rank,
    alpha: config.lora_alpha * (config.use_rslora ? Math.sqrt(config.r) : 1) * (rank / config.r),
    moduleRank: config.r,
    fusedRank,
    base: name ? { name, revision: config.revision ?? undefined } : undefined,
  };
}

export function writeAdapterConfig(
  folder: string,
  {
    rank,
    alpha,
    base,
    targets,
    transposed,
  }: LoraShape & { base: BaseModel; targets: string[]; transposed: boolean },
): void {
  writeJson(join(folder, adapterConfigFile), {
    peft_type: "LORA",
    task_type: "CAUSAL_LM",
    base_model_name_or_path: base.name,
    revision: base.revision ?? null,
    r: rank,
    lora_alpha: alpha,
    lora_dropout: 0,
    bias: "none",
    target_modules: targets,
    fan_in_fan_out: transposed,
    inference_mode: true,
  });
}
