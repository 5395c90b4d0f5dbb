// An OpenEnv server as an environment. The model acts by the server's MCP tools, by one `act` tool, or in plain
// text that the user's `action` reads.

import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { Endpoint, endpointShape } from "../../base/endpoint.js";
import { InputError, messageOf } from "../../base/errors.js";
import { toJson } from "../../base/json.js";
import { isRecord, pick } from "../../base/objects.js";
import type { StepOutcome, Tool, ToolSet } from "../../config/agent-types.js";
import type { OpenEnvOptions } from "../../config/episodes.js";
import type { TranscriptMessage } from "../../data/transcript.js";
import type { PromptSettings } from "../../text/prompt-settings.js";
import { untilAborted, withTimeLimit } from "./clock.js";
import { type Driver, isFault, type LiveEpisode } from "./live-episode.js";
import { type OwnSession, openingOf, sessionDriver } from "./loop.js";
import { textOfMcpResult } from "./mcp-result.js";
import { AtCapacity, OpenEnvSocket } from "./openenv-socket.js";
import { cutResult } from "./toolbox.js";
import { Fault } from "./types.js";

type Fields = Record<string, unknown>;

const fields = z.record(z.string(), z.unknown());
const stepSchema = z.object({
  observation: fields.default({}),
  reward: z.union([z.number(), z.boolean().transform(Number)]).nullish(),
  done: z.boolean().default(false),
});
const toolListSchema = z.object({
  result: z.object({
    tools: z
      .array(z.object({ name: z.string(), description: z.string().nullish(), inputSchema: fields }))
      .min(1),
  }),
});

const retryMs = 250;

/** Every action and observation has `metadata`, which is not meant for the model. */
function withoutMetadata(all: Fields): Fields {
  return pick(all, (name) => name !== "metadata");
}

/** One episode's place on the server. */
class Game {
  observation: Fields = {};
  readonly #socket: OpenEnvSocket;
  readonly #options: OpenEnvOptions;
  /** Since `takeProgress` was last called. */
  #reward: number | undefined;
  #done = false;

  constructor(socket: OpenEnvSocket, options: OpenEnvOptions) {
    this.#socket = socket;
    this.#options = options;
  }

  async reset(seed: number): Promise<void> {
    this.observation = stepSchema.parse(await this.#socket.send("reset", { seed })).observation;
  }

  async act(action: unknown): Promise<void> {
    if (this.#done) throw new Error("the episode is over");
    const step = stepSchema.safeParse(await this.#socket.send("step", action)).data;
    if (!step) throw new Fault("the OpenEnv server answered a step with no observation");
    this.observation = step.observation;
    this.#done = step.done;
    if (step.reward !== undefined && step.reward !== null) this.#reward = (this.#reward ?? 0) + step.reward;
  }

  async show(): Promise<string> {
    const { observation = (all: Fields): string => toJson(withoutMetadata(all)) } = this.#options;
    try {
      return String(await observation(this.observation));
    } catch (error) {
      throw new Fault(`the function observation threw: ${messageOf(error)}`);
    }
  }

  /** An MCP environment's observation holds the tool's result or its error. */
  async callTool(name: string, args: Fields): Promise<string> {
    await this.act({ type: "call_tool", tool_name: name, arguments: args });
    if (this.#options.observation) return this.show();
    const { error, result } = this.observation;
    if (error) throw new Error(isRecord(error) ? String(error.message) : String(error));
    return textOfMcpResult(result);
  }

  takeProgress(): { reward: number | undefined; done: boolean } {
    const reward = this.#reward;
    this.#reward = undefined;
    return { reward, done: this.#done };
  }
}

/** A place may be held by another process, or not yet be freed. */
async function connect(options: OpenEnvOptions, episode: LiveEpisode): Promise<[OpenEnvSocket, Game]> {
  for (;;) {
    const socket = new OpenEnvSocket(options.openenv);
    const game = new Game(socket, options);
    try {
      await untilAborted(game.reset(episode.groupSeed), episode.signal);
      return [socket, game];
    } catch (error) {
      await socket.close();
      if (!(error instanceof AtCapacity)) throw error;
      episode.stepAside();
      await sleep(retryMs, undefined, { signal: episode.signal });
    }
  }
}

/** The server says how many sessions it allows only by refusing one more. */
async function countPlaces(url: string, wanted: number): Promise<number> {
  const sockets: OpenEnvSocket[] = [];
  try {
    while (sockets.length < wanted) {
      const socket = new OpenEnvSocket(url);
      sockets.push(socket);
      const isFull = await withTimeLimit(60, undefined, () => socket.send("state")).then(
        () => false,
        isFault,
      );
      if (isFull) return Math.max(1, sockets.length - 1);
    }
    return wanted;
  } finally {
    await Promise.all(sockets.map((socket) => socket.close()));
  }
}

async function readActionSchema(address: string): Promise<Fields> {
  const url = address.replace(/^ws/i, "http").replace(/(\/ws)?\/?$/, "");
  const endpoint = new Endpoint(z.object(endpointShape).parse({ url: `${url}/v1` }));
  try {
    const { action } = z.object({ action: fields }).parse(await endpoint.request("/schema"));
    const properties = withoutMetadata(isRecord(action.properties) ? action.properties : {});
    return { ...action, properties };
  } catch (error) {
    throw new InputError(
      `environment.openenv: no OpenEnv server gave its schema at ${url}: ${messageOf(error)}`,
    );
  }
}

async function toolsOf(socket: OpenEnvSocket, game: Game, actionSchema: Fields): Promise<ToolSet> {
  const reply = await socket
    .send("mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" })
    .catch(() => undefined);
  const listed = toolListSchema
    .safeParse(reply)
    .data?.result.tools.map(({ name, description, inputSchema }) => {
      const tool: Tool = {
        description: description ?? undefined,
        inputSchema,
        execute: (args) => game.callTool(name, args),
      };
      return [name, tool];
    });
  if (listed) return Object.fromEntries(listed);
  const execute = (action: Fields): Promise<string> => game.act(action).then(() => game.show());
  return {
    act: {
      description: "Takes an action, and returns what is then observed.",
      inputSchema: actionSchema,
      execute,
    },
  };
}

export async function openEnvDriver(options: OpenEnvOptions, prompt: PromptSettings): Promise<Driver> {
  const actionSchema = await readActionSchema(options.openenv);
  const { action } = options;

  async function sessionOf(socket: OpenEnvSocket, game: Game, episode: LiveEpisode): Promise<OwnSession> {
    const said = (text: string): TranscriptMessage => ({
      role: "user",
      content: cutResult(text, episode.limits.maxToolResult),
    });
    const step = async (reply: TranscriptMessage): Promise<StepOutcome> => {
      // Without `action`, a reply that calls no tool is the model's last word.
      if (!action) return { done: true };
      try {
        await game.act(await action(reply));
      } catch (error) {
        if (isFault(error)) throw error;
        return { messages: [said(`Error: ${messageOf(error)}`)] };
      }
      return { messages: [said(await game.show())], ...game.takeProgress() };
    };
    const own = openingOf(episode.row, { promptTemplate: prompt.promptTemplate });
    const asked = own.at(-1)?.role === "user" ? own.pop()?.content : undefined;
    const isBlank = asked !== undefined && Object.keys(withoutMetadata(game.observation)).length === 0;
    const content = [asked ?? [], isBlank ? [] : said(await game.show()).content].flat().join("\n\n");
    return {
      messages: [...own, { role: "user", content }],
      tools: action ? {} : await toolsOf(socket, game, actionSchema),
      step,
      afterCalls: () => game.takeProgress(),
      result: () => game.observation,
      close: () => socket.close(),
    };
  }

  const driver = sessionDriver(async (episode) => {
    const [socket, game] = await connect(options, episode);
    return untilAborted(sessionOf(socket, game, episode), episode.signal).catch(async (error: unknown) => {
      await socket.close();
      throw error;
    });
  }, prompt);
  let mostPlaces = 0;
  const capacity = async (wanted: number): Promise<number> => {
    if (wanted > mostPlaces) mostPlaces = Math.max(mostPlaces, await countPlaces(options.openenv, wanted));
    return Math.min(wanted, mostPlaces);
  };
  return { ...driver, capacity };
}
