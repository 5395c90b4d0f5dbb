import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { type DataSource, defaultRewardOf } from "../data/source.js";
import type { RewardSpec } from "../verify/spec.js";
import { agentKeyOf, withPatchDefault } from "./episodes.js";
import { strictSchema } from "./keys.js";
import {
  checkTemperature,
  fallbackRewards,
  rankerNames,
  rewardsOf,
  sharedShape,
  withRunDefaults,
} from "./measuring.js";

export const formatNames = ["best", "sft", "pairs", "orm", "prm", "prompts"] as const;
export type FormatName = (typeof formatNames)[number];

const episodeFormats: FormatName[] = ["best", "sft", "prompts"];

const selections = ["verifier", "vote", "orm", "prm", "orm-vote", "prm-vote"] as const;
export type Selection = (typeof selections)[number];

const formatName = z.enum(formatNames);
const share = z.number().min(0).max(1);

export const sampleConfigShape = {
  ...sharedShape,
  samples: z.int().min(1).max(4096).default(8).describe("Completions sampled for each prompt."),
  format: z
    .union([formatName, z.array(formatName).min(1)], `expected one or a list of ${formatNames.join(", ")}`)
    .default("best")
    .describe(`What to write, or a list: ${formatNames.join(", ")}.`),
  select: z
    .enum(selections)
    .optional()
    .describe(
      `best: how to pick, out of ${selections.join(", ")}. Default: orm or prm if given, else verifier, or vote if there is no reward.`,
    ),
  keep: z
    .int()
    .min(1)
    .optional()
    .describe(
      "The most rows written for each prompt. Default: 1 for pairs, and otherwise all distinct ones.",
    ),
  solveRate: z
    .tuple([share, share])
    .refine(([low, high]) => low <= high, "expected [LOW, HIGH]")
    .optional()
    .describe("prompts: keep those solved at a rate in [LOW, HIGH]. Default: sometimes, but not always."),
  continuations: z.int().min(1).max(1024).default(4).describe("prm: rollouts from the end of each step."),
  stepThreshold: share
    .lt(1)
    .default(0)
    .describe("prm: a step is right if more than this share of its rollouts are."),
  out: z
    .string()
    .min(1)
    .optional()
    .describe(
      "A folder for the samples and what is written, or a .jsonl file. Default: in the run, or under runs/.",
    ),
};

const sampleConfigSchema = strictSchema(sampleConfigShape);

export type SampleConfig = z.input<typeof sampleConfigSchema>;
export type SampleSettings = z.output<typeof sampleConfigSchema> & {
  data: DataSource;
  /** Empty if nothing verifies the samples. */
  rewards: RewardSpec[];
};

type Choices = Pick<z.output<typeof sampleConfigSchema>, "format" | "select" | "orm" | "prm">;

export function formatsOf({ format }: Choices): FormatName[] {
  return [...new Set([format].flat())];
}

export function needsVerifier(choices: Choices): boolean {
  return choices.select === "verifier" || formatsOf(choices).some((name) => name !== "best");
}

export function selectionOf(settings: SampleSettings): Selection {
  const learned = rankerNames.find((name) => settings[name] !== undefined);
  return settings.select ?? learned ?? (settings.rewards.length > 0 ? "verifier" : "vote");
}

export function resolveSampleConfig(config: SampleConfig): SampleSettings {
  const given = withRunDefaults(config);
  const settings = parseInput(sampleConfigSchema, withPatchDefault(given), "bad config");
  const { data, samples, select, rewards = fallbackRewards(settings) } = settings;
  if (data === undefined) throw new InputError("data: name the prompts, as in --data problems.jsonl");
  checkTemperature(settings);
  if (samples < 2 && formatsOf(settings).some((name) => name === "pairs" || name === "prompts"))
    throw new InputError("samples: pairs and prompts compare a prompt's samples, so ask for at least 2");
  const agentKey = agentKeyOf(settings);
  const unfit = formatsOf(settings).find((name) => !episodeFormats.includes(name));
  if (agentKey && unfit)
    throw new InputError(
      `format: ${unfit} holds single completions. With ${agentKey}, write ${episodeFormats.join(", ")}.`,
    );
  const missing = rankerNames.find((name) => select?.startsWith(name) && settings[name] === undefined);
  if (missing) throw new InputError(`select: ${select} needs a trained scorer. Add --${missing} RUN.`);
  const isVerified = needsVerifier(settings) || rewards?.length || defaultRewardOf(data);
  return { ...settings, data, rewards: isVerified ? rewardsOf(rewards, data) : [] };
}
