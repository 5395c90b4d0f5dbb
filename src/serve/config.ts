import { z } from "zod";
import { InputError, parseInput } from "../base/errors.js";
import { isLoopback } from "../base/loopback.js";
import { deviceSettingsShape } from "../config/shared.js";
import { promptSettingsShape } from "../text/prompt-settings.js";
import { rewardSpecSchema } from "../verify/spec.js";

/** The most completions of one prompt that a request may ask for. */
export const maxChoices = 256;

export const selection = z.enum(["logprob", "reward", "vote"]);
export type Selection = z.output<typeof selection>;

export const serveConfigShape = {
  model: z.string("name a run, a folder or a hub id").min(1).describe("A run, a folder or a hub id."),
  revision: z.string().optional().describe("A hub model's branch, tag or commit."),
  name: z.string().min(1).optional().describe("What clients call the model. Default: the model as given."),
  host: z.string().min(1).default("127.0.0.1").describe("Any address but loopback needs an API key."),
  port: z.int().min(0).max(65_535).default(8000).describe("0 picks a free one."),
  apiKey: z
    .string()
    .min(1)
    .optional()
    .describe("What clients must send. RLVR_API_KEY keeps it off the command line."),
  ...promptSettingsShape,
  maxTokens: z.int().min(1).default(512).describe("For requests that give no max_tokens."),
  temperature: z.number().min(0).default(1).describe("For requests that give none."),
  inlineReasoning: z
    .boolean()
    .default(false)
    .describe("Leave <think> and its text in content, and send no reasoning_content."),
  bestOf: z
    .int()
    .min(1)
    .max(maxChoices)
    .default(1)
    .describe("Sample this many completions, and return the best."),
  select: selection
    .optional()
    .describe("How to choose: reward (the default with a reward), vote, or logprob (the default without)."),
  rewards: z.array(rewardSpecSchema).min(1).optional(),
  maxQueue: z
    .int()
    .min(1)
    .default(1024)
    .describe("Completions running or waiting, past which requests get 429."),
  maxBodyBytes: z.int().min(1).default(4_000_000).describe("Larger requests get 413."),
  vllm: z
    .boolean()
    .default(false)
    .describe("Also speak vLLM's rollout protocol. Clients can then load adapters from this disk."),
  ...deviceSettingsShape,
};

const serveConfig = z.strictObject(serveConfigShape);

export type ServeConfig = z.input<typeof serveConfig>;
export type ServeSettings = z.output<typeof serveConfig> & { select: Selection };

export function resolveServeConfig(config: ServeConfig): ServeSettings {
  const settings = parseInput(serveConfig, config, "serve");
  const { host, rewards, select = rewards ? "reward" : "logprob", bestOf, maxQueue } = settings;
  const apiKey = settings.apiKey ?? (process.env.RLVR_API_KEY || undefined);
  if (!apiKey && !isLoopback(host)) {
    throw new InputError(
      `host: other machines can reach ${host}, so it needs an API key. Set RLVR_API_KEY or --api-key.`,
    );
  }
  if (select === "reward" && !rewards)
    throw new InputError("select: reward needs a reward, as in --reward ./check.ts");
  if (bestOf > maxQueue)
    throw new InputError(`bestOf: ${bestOf} completions don't fit a maxQueue of ${maxQueue}`);
  return { ...settings, apiKey, select };
}
