// From the keys `tools`, `environment` and `agent` to what makes an episode's calls.

import type { OnClose } from "../../base/clean-up.js";
import { InputError, parseInput } from "../../base/errors.js";
import { importUserModule } from "../../base/module.js";
import { isRecord } from "../../base/objects.js";
import type { Reporter } from "../../base/progress.js";
import type { ToolSet } from "../../config/agent-types.js";
import {
  type AgentKey,
  agentValueSchemas,
  type EpisodeSettings,
  limitsOf,
  type McpOptions,
  workspaceSchema,
} from "../../config/episodes.js";
import { type PromptSettings, promptSettingsOf } from "../../text/prompt-settings.js";
import { isPlaceholder } from "../../verify/spec.js";
import type { Driver } from "./live-episode.js";
import { sessionDriver } from "./loop.js";
import { Toolbox } from "./toolbox.js";

type Value<Key extends AgentKey> = Exclude<EpisodeSettings[Key], string | undefined>;

function holdsPlaceholder(value: unknown, depth = 0): boolean {
  if (isPlaceholder(value)) return true;
  return (
    isRecord(value) && depth < 3 && Object.values(value).some((inner) => holdsPlaceholder(inner, depth + 1))
  );
}

/** The value of a key, from its module if it names one. */
export async function loadAgentKey<Key extends AgentKey>(
  key: Key,
  settings: EpisodeSettings,
): Promise<Value<Key>> {
  const given = settings[key];
  if (holdsPlaceholder(given)) {
    throw new InputError(
      `${key}: code and secrets are not stored with a run. Give it again: in code, or with --${key} and a module.`,
    );
  }
  if (typeof given !== "string") return given as Value<Key>;
  const exported = (await importUserModule(given)).default;
  return parseInput(agentValueSchemas[key], exported, `${key}: the default export of ${given}`) as Value<Key>;
}

async function openTools(tools: Value<"tools">, onClose: OnClose): Promise<ToolSet> {
  if (!isRecord(tools.mcp) || "execute" in tools.mcp) return tools as ToolSet;
  const server = new (await import("./mcp.js")).McpServer(tools.mcp as McpOptions);
  onClose(() => server.close());
  return server.tools();
}

/** Servers and SDKs are loaded only where they are used. */
export async function openDriver(
  key: AgentKey,
  settings: EpisodeSettings & PromptSettings,
  reporter: Reporter,
  onClose: OnClose,
): Promise<Driver> {
  const prompt = promptSettingsOf(settings);
  if (key === "agent") {
    const agent = await loadAgentKey(key, settings);
    return (await import("./agent-endpoint.js")).agentDriver(agent, prompt, reporter, onClose);
  }
  if (key === "tools") {
    const toolbox = await Toolbox.of(await openTools(await loadAgentKey(key, settings), onClose));
    if (toolbox.definitions.length === 0) throw new InputError("tools: there are none. Give at least one.");
    return sessionDriver(() => ({ toolbox }), prompt);
  }
  const environment = await loadAgentKey(key, settings);
  if (typeof environment === "function")
    return sessionDriver(
      ({ row, groupSeed, signal }) => environment({ row, seed: groupSeed, signal }),
      prompt,
    );
  if ("openenv" in environment) return (await import("./openenv.js")).openEnvDriver(environment, prompt);
  const { workspaceSessions } = await import("./workspace.js");
  return sessionDriver(
    workspaceSessions(workspaceSchema.parse(environment), limitsOf(settings).toolTimeout),
    prompt,
  );
}
