// The keys that make an attempt at a problem an episode of several calls.

import { z } from "zod";
import { endpointShape } from "../base/endpoint.js";
import { InputError } from "../base/errors.js";
import { isModulePath } from "../base/module.js";
import { isRecord, mapValues, pick } from "../base/objects.js";
import type { TranscriptMessage } from "../data/transcript.js";
import { commandOptions } from "../verify/command/options.js";
import { isEnvironmentTerm } from "../verify/episode-rewards.js";
import { type FullSpec, isPlaceholder, placeholder, type RewardSpec } from "../verify/spec.js";
import { mapLeaves, storableSpec } from "../verify/stored-spec.js";
import type { Agent, Environment, ToolSet } from "./agent-types.js";
import { type Config, input } from "./keys.js";

/** A run takes at most one of these. */
export const agentKeys = ["tools", "environment", "agent"] as const;

export type AgentKey = (typeof agentKeys)[number];

function functionSchema<Fn>(): z.ZodType<Fn, Fn> {
  return z.custom<Fn>((value) => typeof value === "function" || isPlaceholder(value), "expected a function");
}

const modulePath = z
  .string()
  .refine((path) => isModulePath(path) || isPlaceholder(path), "expected the path of a .ts or .js module");

const mcpSchema = z.strictObject({
  mcp: z.union(
    [
      z.strictObject({
        command: z.string().min(1),
        args: z.array(z.string()).optional(),
        env: z.record(z.string(), z.string()).optional(),
        cwd: z.string().optional(),
      }),
      z.strictObject({ url: endpointShape.url, apiKeyEnv: endpointShape.apiKeyEnv }),
    ],
    "expected { command, args } or { url }",
  ),
});

const openEnvSchema = z.strictObject({
  openenv: z.url({
    protocol: /^(http|ws)s?$/,
    error: "expected the server's address, such as http://HOST:PORT",
  }),
  /** Makes an action of a reply. The model is then given no tool. */
  action: functionSchema<(reply: TranscriptMessage) => unknown>().optional(),
  observation:
    functionSchema<(observation: Record<string, unknown>) => string | Promise<string>>().optional(),
});

const { protect, env, mounts, memoryMb, processes, diskMb, outputMb, sandbox, concurrency } =
  commandOptions.shape;

export const workspaceSchema = z.strictObject({
  workspace: z.string().min(1),
  protect,
  env,
  mounts,
  /** Seconds for one command. Default: toolTimeout. */
  timeout: commandOptions.shape.timeout.unwrap().optional(),
  memoryMb,
  processes,
  diskMb,
  outputMb,
  sandbox,
  concurrency,
});

export type McpOptions = z.output<typeof mcpSchema>["mcp"];
export type OpenEnvOptions = z.output<typeof openEnvSchema>;
export type WorkspaceOptions = z.output<typeof workspaceSchema>;

const toolSetSchema = z.custom<ToolSet>(
  (tools) => isRecord(tools) && !(isRecord(tools.mcp) && !("execute" in tools.mcp)),
);

/** What each key may be, apart from the path of a module that exports it. */
export const agentValueSchemas = {
  tools: z.union([toolSetSchema, mcpSchema], "expected tools by name, { mcp }, or a module's path"),
  environment: z
    .union([functionSchema<Environment>(), z.record(z.string(), z.unknown())], {
      error: "expected a function, { openenv }, { workspace }, or a module's path",
    })
    .superRefine((value, context) => {
      if (!isRecord(value)) return;
      const schema = "workspace" in value ? workspaceSchema : openEnvSchema;
      for (const issue of schema.safeParse(value).error?.issues ?? []) context.addIssue({ ...issue });
    }) as z.ZodType<EnvironmentValue, EnvironmentValue>,
  agent: functionSchema<Agent>(),
};

type EnvironmentValue = Environment | OpenEnvOptions | z.input<typeof workspaceSchema>;

function orModule<Schema extends z.ZodType>(
  schema: Schema,
  expected: string,
): z.ZodOptional<z.ZodUnion<readonly [typeof modulePath, Schema]>> {
  return z
    .union([modulePath, schema], `expected ${expected}, or the path of a module that exports it`)
    .optional();
}

const count = z.int().min(1);
const seconds = z.number().positive().max(86_400);

/** The limits have no default in the schema, so that a config with no agent is stored as it always was. */
export const episodeSettingsShape = {
  tools: input(
    "agent",
    orModule(agentValueSchemas.tools, "tools by name or { mcp }").describe(
      "Tools that the model may call: a module that exports them, {mcp: {command, args}} or {mcp: {url}}.",
    ),
  ),
  environment: input(
    "agent",
    orModule(agentValueSchemas.environment, "a function, { openenv } or { workspace }").describe(
      "What answers each reply: a module that exports a function, {openenv: URL} or {workspace: FOLDER}.",
    ),
  ),
  agent: input(
    "agent",
    orModule(agentValueSchemas.agent, "a function").describe(
      "A module that exports your own loop, which calls the model through an OpenAI-compatible client.",
    ),
  ),
  maxTurns: count.max(1000).optional().describe("The most calls to the model in an episode. Default: 8."),
  maxEpisodeTokens: count
    .optional()
    .describe("The cap on an episode's context. Default: 4096, or the model's limit if less."),
  toolTimeout: seconds.optional().describe("Seconds for one call of a tool. Default: 30."),
  episodeTimeout: seconds
    .optional()
    .describe("Seconds that an episode may spend outside the model. Default: 600."),
  maxToolResult: count.optional().describe("Characters at which a tool's result is cut. Default: 4000."),
};

export type EpisodeSettings = z.output<z.ZodObject<typeof episodeSettingsShape>>;

const defaultLimits = {
  maxTurns: 8,
  maxEpisodeTokens: 4096,
  toolTimeout: 30,
  episodeTimeout: 600,
  maxToolResult: 4000,
};

export type EpisodeLimits = typeof defaultLimits;

export function limitsOf(settings: EpisodeSettings): EpisodeLimits {
  return { ...defaultLimits, ...pick(settings, (key, value) => key in defaultLimits && value !== undefined) };
}

/** The key that makes this config's attempts episodes, if any does. */
export function agentKeyOf(config: object): AgentKey | undefined {
  const [key, other] = agentKeys.filter((name) => (config as Config)[name] != null);
  if (other) throw new InputError(`${key} and ${other}: give only one of tools, environment and agent`);
  return key;
}

/** The episode settings that are set in `config`, and no other key. */
export function episodeSettingsOf(config: object): EpisodeSettings {
  return pick(config, (key, value) => key in episodeSettingsShape && value != null);
}

/** The value of one of `agentKeys` as JSON. Code and secrets are only named. */
export function storableAgent(value: unknown, key: string): unknown {
  if (typeof value === "string") return value;
  const isCode = !isRecord(value) || (key === "tools" && !mcpSchema.safeParse(value).success);
  if (isCode) return placeholder(`the ${key} given in code`);
  const { use: _, ...stored } = storableSpec({ ...value, use: key }) as FullSpec;
  return stored;
}

export function isWorkspace(environment: unknown): environment is z.input<typeof workspaceSchema> {
  return isRecord(environment) && environment.workspace !== undefined;
}

/** Changes each `command` reward that is not told to write the reply to a file. */
function mapCommands(rewards: readonly unknown[], change: (spec: FullSpec) => FullSpec): RewardSpec[] {
  const changeLeaf = (leaf: FullSpec): FullSpec =>
    leaf.use === "command" && leaf.file === undefined ? change(leaf) : leaf;
  return rewards.map((spec) => mapLeaves(spec, changeLeaf) as RewardSpec);
}

/** What an episode leaves in a workspace reaches the `command` reward as a patch, which a config need not say. */
export function withPatchDefault(config: unknown): unknown {
  if (!isRecord(config) || config.environment === undefined) return config;
  const patched = (rewards: unknown): unknown =>
    Array.isArray(rewards) ? mapCommands(rewards, (spec) => ({ patch: true, ...spec })) : rewards;
  const inSet = (set: unknown): unknown =>
    isRecord(set) && set.rewards ? { ...set, rewards: patched(set.rewards) } : set;
  const { rewards, evalRewards, data } = config;
  return {
    ...config,
    ...(rewards !== undefined && { rewards: patched(rewards) }),
    ...(isRecord(evalRewards) && { evalRewards: mapValues(evalRewards, patched) }),
    ...(isRecord(data) && { data: mapValues(data, inSet) }),
  };
}

/** The `command` reward tests the workspace that the episodes had, under its limits and with its files protected. */
export function withWorkspaceOptions(
  rewards: readonly RewardSpec[],
  workspace: z.input<typeof workspaceSchema>,
): RewardSpec[] {
  const { timeout: _, ...shared } = workspace;
  return mapCommands(rewards, (spec) => ({
    ...shared,
    ...spec,
    protect: [shared.protect ?? [], spec.protect ?? []].flat(),
  }));
}

/** Adds the term that sums the rewards of an environment's steps, unless the list has it. It comes last. */
export function withEnvironmentReward(
  rewards: readonly RewardSpec[],
  { environment }: Pick<EpisodeSettings, "environment">,
): RewardSpec[] {
  const givesRewards = environment !== undefined && !isWorkspace(environment);
  const isListed = rewards.some(isEnvironmentTerm);
  return givesRewards && !isListed ? [...rewards, "environment"] : [...rewards];
}
