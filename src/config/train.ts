// The one config of the library, of YAML and JSON files, and of the flags.

import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { withoutUndefined } from "../base/objects.js";
import { defaultRewardOf } from "../data/source.js";
import { evalDataSchema } from "../data/split.js";
import { algorithmSchema } from "../objective/algorithm.js";
import { rememberedPrompt } from "../store/find-model.js";
import { promptSettingsShape } from "../text/prompt-settings.js";
import { termSpecSchema } from "../verify/episode-rewards.js";
import {
  agentKeyOf,
  episodeSettingsShape,
  limitsOf,
  withEnvironmentReward,
  withPatchDefault,
} from "./episodes.js";
import { adjustable, incidental, input, strictSchema } from "./keys.js";
import { isMix, setsOf, trainDataSchema } from "./mix.js";
import { samplerServerSchema } from "./sampler-server.js";
import { columnsKeySchema, deviceSettingsShape, maxTokensSchema, revisionSchema } from "./shared.js";
import { watchSettingsShape } from "./watching.js";

const count = z.int().min(1);
const every = z.int().min(0);
const beta = z.number().min(0).lt(1);

const loraSchema = z.strictObject({
  rank: count.max(1024).optional(),
  /** The update is scaled by alpha / rank. */
  alpha: z.number().positive().optional(),
  /** Module names such as q_proj. */
  targets: z.array(z.string()).min(1).optional(),
});

const optimizerSchema = z.strictObject({
  schedule: z.enum(["constant", "linear", "cosine"]).default("constant"),
  warmupSteps: every.default(0),
  betas: z.tuple([beta, beta]).default([0.9, 0.999]),
  epsilon: z.number().positive().default(1e-8),
  weightDecay: z.number().min(0).default(0),
  /** 0 turns clipping off. */
  maxGradNorm: z.number().min(0).default(1),
  /** Otherwise momentum moves the weights on in an update that has no gradient. */
  skipWithoutGradient: z.boolean().optional(),
});

export const trainConfigShape = {
  model: input(
    "model",
    z
      .string({
        error: ({ input }) =>
          `${input === undefined ? "missing. Name" : "name"} a hub id, a folder, an earlier run or random:tiny`,
      })
      .min(1)
      .describe(
        "A hub id, a folder, a PEFT adapter, an earlier run, recipe:sweep, or random:tiny, random:small or random:medium.",
      ),
  ),
  revision: revisionSchema,
  data: input(
    "data",
    trainDataSchema.describe("A file, a hub data set, task:NAME, or a mix of several by name."),
  ),
  evalData: input(
    "data",
    evalDataSchema
      .optional()
      .describe("Held-out rows: one set, or several by name. Default: split from data."),
  ),
  evalSize: count
    .optional()
    .describe("The most rows in each held-out set. Default: all of evalData, or 300."),
  splitBy: z
    .string()
    .min(1)
    .optional()
    .describe(
      "A column, such as a template. Rows that share its value stay on one side of the split, and count as one problem.",
    ),
  columns: columnsKeySchema,
  ...promptSettingsShape,
  ...episodeSettingsShape,
  rewards: input(
    "rewards",
    z
      .array(termSpecSchema)
      .optional()
      .describe("Built-in rewards, modules or functions. The first is the outcome."),
  ),
  algorithm: input(
    "algorithm",
    algorithmSchema
      .prefault("dr-grpo")
      .describe("A preset, or {use: PRESET} with options. Default: dr-grpo."),
  ),
  steps: adjustable(count.default(100).describe("Training steps.")),
  promptsPerStep: count
    .max(65_536)
    .optional()
    .describe("Rows in each step. Default: 4, or 16 for an offline method."),
  groupSize: count.max(4096).default(8).describe("Completions sampled for each prompt."),
  maxTokens: maxTokensSchema,
  temperature: z.number().min(0.01).max(100).default(1).describe("The sampling temperature."),
  learningRate: z.number().min(0).optional().describe("Default: 1e-4 with LoRA, and 1e-5 without."),
  optimizer: optimizerSchema
    .prefault({})
    .describe(
      "AdamW's schedule, warmupSteps, betas, epsilon, weightDecay, maxGradNorm and skipWithoutGradient.",
    ),
  lora: z
    .union([z.boolean(), loraSchema], "expected false or { rank, alpha, targets }")
    .default(true)
    .describe(
      "LoRA's rank (16), alpha (twice the rank) and targets (all linear layers). false trains every weight.",
    ),
  evalEvery: incidental(
    every.default(20).describe("Steps between evaluations. 0: none, and nothing is split off."),
  ),
  checkpointEvery: incidental(every.default(20).describe("Steps between checkpoints. 0: only at the end.")),
  ...watchSettingsShape,
  ...deviceSettingsShape,
  samplerPrecision: adjustable(
    z
      .enum(["auto", "full", "int8"])
      .default("auto")
      .describe("The precision of the weights that sample. auto is full."),
  ),
  samplerServer: adjustable(
    samplerServerSchema.optional().describe("A vLLM server to sample from: its URL, or {url} with options."),
  ),
  baseWeights: z
    .enum(["auto", "bf16", "nf4"])
    .default("auto")
    .describe("How to hold the frozen weights under LoRA. auto keeps the checkpoint's type; nf4 is QLoRA."),
  memoryLimit: incidental(
    z.number().positive().optional().describe("Gigabytes to plan for. Default: what the device has free."),
  ),
  microBatchTokens: incidental(
    count
      .optional()
      .describe("Tokens in each training pass. It changes memory, not the gradient. Default: what fits."),
  ),
  activationCheckpointing: incidental(
    z
      .boolean()
      .optional()
      .describe("Run each layer twice, to keep far less in memory. Default: only if needed to fit."),
  ),
  seed: z.int().default(0).describe("Seeds the order of rows, the sampling and LoRA's start."),
  out: incidental(z.string().min(1).optional().describe("The run's folder. Default: a new one under runs/.")),
};

const trainConfigSchema = strictSchema(trainConfigShape);

export type TrainConfig = z.input<typeof trainConfigSchema>;

type Parsed = z.output<typeof trainConfigSchema>;

/** A config with its defaults filled in. LoRA's are settled once the model is known. */
export type Settings = Omit<Parsed, "lora"> &
  Required<Pick<Parsed, "rewards" | "promptsPerStep" | "learningRate">> & {
    lora: z.output<typeof loraSchema> | false;
  };

function refuseContradictions({
  algorithm,
  lora,
  samplerServer,
  samplerPrecision,
  baseWeights,
}: Parsed): void {
  const reason = [
    !lora &&
      baseWeights !== "auto" &&
      "baseWeights: with lora: false every weight is trained, in fp32. Use LoRA, or leave it unset.",
    samplerServer &&
      !lora &&
      "samplerServer: a running vLLM takes new weights only as a LoRA adapter. Use LoRA, or sample locally.",
    samplerServer &&
      algorithm.kind === "offline" &&
      `samplerServer: ${algorithm.use} samples nothing. Leave it unset.`,
    samplerServer &&
      samplerPrecision === "int8" &&
      "samplerPrecision: int8 is for local sampling. Leave it unset with samplerServer.",
  ].find(Boolean);
  if (reason) throw new InputError(reason);
}

export function resolveConfig(config: unknown): Settings {
  const parsed = parseInput(trainConfigSchema, withPatchDefault(config), "bad config");
  refuseContradictions(parsed);
  const online = parsed.algorithm.kind === "online";
  const { data } = parsed;
  const taskReward = isMix(data) ? undefined : defaultRewardOf(data);
  // A mix's tasks bring their rewards only while the shared list is empty. Each set gets the environment's anyway.
  const bringOwn =
    !parsed.rewards?.length &&
    isMix(data) &&
    setsOf(data, []).some((set) => set.rewards && defaultRewardOf(set.data));
  const rewards = bringOwn
    ? []
    : withEnvironmentReward(parsed.rewards ?? (taskReward ? [taskReward] : []), parsed);
  const unchecked = isMix(data)
    ? setsOf(data, rewards).flatMap((set) => (set.rewards ? [] : [`data.${set.name}.rewards`]))
    : ["rewards"];
  if (online && rewards.length === 0 && unchecked.length > 0) {
    throw new InputError(
      `${unchecked[0]}: say how completions are checked, as in --reward math or --reward ./my-reward.ts`,
    );
  }

  return {
    ...rememberedPrompt(parsed.model),
    ...(withoutUndefined(parsed) as Parsed),
    ...(agentKeyOf(parsed) && limitsOf(parsed)),
    rewards,
    promptsPerStep: parsed.promptsPerStep ?? (online ? 4 : 16),
    learningRate: parsed.learningRate ?? (parsed.lora ? 1e-4 : 1e-5),
    lora: parsed.lora === true ? {} : parsed.lora,
  };
}
