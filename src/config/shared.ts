// Keys that several commands share.

import { z } from "zod";
import { columnsSchema } from "../data/source-schema.js";
import { deviceName } from "../tensor/device.js";
import type { PromptSettings } from "../text/prompt-settings.js";
import type { EpisodeSettings } from "./episodes.js";
import { incidental } from "./keys.js";

/** Fields to spread into the schema of any config that runs a model. */
export const deviceSettingsShape = {
  device: incidental(
    z
      .string()
      .regex(deviceName, "expected auto, cpu, mps, cuda or cuda:N")
      .default("auto")
      .describe("auto picks CUDA, then MPS, then the CPU."),
  ),
  threads: incidental(
    z.int().min(1).optional().describe("CPU threads. The default, and the most, is one for each core."),
  ),
  precision: z
    .enum(["auto", "fp32", "bf16", "fp16"])
    .default("auto")
    .describe("What to compute in. auto is bf16 on CUDA cards from Ampere on, and fp32 elsewhere."),
};

export const revisionSchema = z.string().min(1).optional().describe("The hub model's branch, tag or commit.");

export const columnsKeySchema = columnsSchema
  .optional()
  .describe("Which column holds what, as in {prompt: question}.");

export const maxTokensSchema = z.int().min(1).default(256).describe("The cap on a completion's length.");

/** The columns that a row needs for a model to be prompted with it. A template, an environment or an agent may make a prompt of any. */
export function promptColumns({
  promptTemplate,
  environment,
  agent,
}: PromptSettings & EpisodeSettings): string[] {
  return (promptTemplate ?? environment ?? agent) === undefined ? ["prompt"] : [];
}
