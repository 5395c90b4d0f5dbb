// The keys that `sample` and `evaluate` share. They have the training config's names.

import { z } from "zod";
import { endpointShape, samplingServerShape } from "../base/endpoint.js";
import { InputError } from "../base/errors.js";
import { withoutUndefined } from "../base/objects.js";
import type { DataSource } from "../data/source.js";
import { dataSourceSchema, defaultRewardOf } from "../data/source.js";
import { rememberedPrompt } from "../store/find-model.js";
import { isRun, RunReader } from "../store/run-reader.js";
import { promptSettingsOf, promptSettingsShape } from "../text/prompt-settings.js";
import { termSpecSchema } from "../verify/episode-rewards.js";
import { type RewardSpec, rewardSpecSchema } from "../verify/spec.js";
import {
  agentKeyOf,
  episodeSettingsOf,
  episodeSettingsShape,
  limitsOf,
  withEnvironmentReward,
} from "./episodes.js";
import type { Config } from "./keys.js";
import { input } from "./keys.js";
import { columnsKeySchema, deviceSettingsShape, maxTokensSchema, revisionSchema } from "./shared.js";

export const serverSchema = z.strictObject({
  ...samplingServerShape,
  /** The name by which the server knows the model. */
  model: z.string().min(1).optional(),
  /** Further fields for every request, such as top_p. */
  body: z.record(z.string(), z.json()).optional(),
});

export const rankerNames = ["orm", "prm"] as const;

export type RankerName = (typeof rankerNames)[number];

const ranker = z.union([z.string().min(1), rewardSpecSchema]).optional();

export const sharedShape = {
  model: z
    .string()
    .min(1)
    .optional()
    .describe("A hub id, a folder, a PEFT adapter or a run. With endpoint, the server's name for the model."),
  revision: revisionSchema,
  endpoint: z
    .union([endpointShape.url, serverSchema])
    .optional()
    .describe("An OpenAI-compatible server: its URL, or {url, model, concurrency, timeout, retries, body}."),
  apiKeyEnv: endpointShape.apiKeyEnv.describe("The environment variable that holds the endpoint's key."),
  data: dataSourceSchema.optional().describe("A file, a hub data set, or task:NAME."),
  columns: columnsKeySchema,
  ...promptSettingsShape,
  ...episodeSettingsShape,
  rewards: z.array(termSpecSchema).optional(),
  orm: input("ranker", ranker.describe("An outcome reward model's run, to pick among samples.")),
  prm: input("ranker", ranker.describe("A process reward model's run, to pick among samples.")),
  sampleRows: z.int().min(1).optional().describe("How many of the rows are sampled. Default: all."),
  maxTokens: maxTokensSchema,
  temperature: z
    .number()
    .max(100)
    .refine((value) => value === 0 || value >= 0.01, "expected 0 or at least 0.01")
    .default(1)
    .describe("The temperature of samples. 0 is greedy."),
  seed: z.int().default(0).describe("Seeds the sampling."),
  ...deviceSettingsShape,
};

export type SharedSettings = z.output<z.ZodObject<typeof sharedShape>>;

/** The config that `model` was trained with, if it names a run. */
export function runConfigOf(model: unknown): Config | undefined {
  return typeof model === "string" && isRun(model) ? new RunReader(model).manifest().config : undefined;
}

/** A run brings its prompt settings, its rewards, its episodes and its token cap, unless `given` has others. */
export function withRunDefaults(given: object): Config {
  const config = withoutUndefined(given);
  const run = runConfigOf(config.model);
  if (!run) return { ...(typeof config.model === "string" && rememberedPrompt(config.model)), ...config };
  const rewards = Array.isArray(run.rewards) && run.rewards.length > 0 ? run.rewards : undefined;
  const episodes = agentKeyOf(config) ? limitsOf(run) : episodeSettingsOf(run);
  return {
    ...promptSettingsOf(run),
    ...episodes,
    ...withoutUndefined({ rewards, maxTokens: run.maxTokens }),
    ...config,
  };
}

/** An environment's own rewards, if neither the config, its run nor its task has any. */
export function fallbackRewards(settings: SharedSettings): RewardSpec[] | undefined {
  const { model, data, environment } = settings;
  const inherited = runConfigOf(model)?.rewards as unknown[] | undefined;
  if (environment === undefined || inherited?.length || (data !== undefined && defaultRewardOf(data)))
    return undefined;
  return withEnvironmentReward([], settings);
}

export function rewardsOf(given: RewardSpec[] | undefined, data: DataSource | undefined): RewardSpec[] {
  const taskReward = data === undefined ? undefined : defaultRewardOf(data);
  if (given?.length) return given;
  if (taskReward) return [taskReward];
  throw new InputError(
    "rewards: say how completions are checked, as in --reward math or --reward ./my-reward.ts",
  );
}

export function checkTemperature({ samples, temperature }: { samples: number; temperature: number }): void {
  if (temperature > 0 || samples < 2) return;
  throw new InputError(
    `temperature: at 0 all ${samples} samples are the same. Raise it, or set samples to 1.`,
  );
}
