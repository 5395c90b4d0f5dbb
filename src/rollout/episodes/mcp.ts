// Tools from an MCP server, over stdio or HTTP. All episodes share one connection, which is made again if it drops.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ErrorCode, McpError } from "@modelcontextprotocol/sdk/types.js";
import { InputError, messageOf } from "../../base/errors.js";
import { version } from "../../base/version.js";
import type { Tool, ToolSet } from "../../config/agent-types.js";
import type { McpOptions } from "../../config/episodes.js";
import { withTimeLimit } from "./clock.js";
import { textOfMcpResult } from "./mcp-result.js";
import { Fault } from "./types.js";

/** The episode's own limit ends a call, by its signal. */
const noTimeLimitMs = 2 ** 31 - 1;

function transportOf(options: McpOptions): StdioClientTransport | StreamableHTTPClientTransport {
  if ("command" in options) return new StdioClientTransport(options);
  const { url, apiKeyEnv } = options;
  const key = apiKeyEnv && process.env[apiKeyEnv]?.trim();
  if (apiKeyEnv && !key) throw new Error(`set the environment variable ${apiKeyEnv} to its key`);
  const headers = key ? { authorization: `Bearer ${key}` } : undefined;
  return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
}

async function disconnect(client: Client): Promise<void> {
  const { transport } = client;
  if (transport instanceof StreamableHTTPClientTransport)
    await withTimeLimit(5, undefined, () => transport.terminateSession()).catch(() => {});
  await client.close();
}

export class McpServer {
  readonly #options: McpOptions;
  #client: Promise<Client> | undefined;

  constructor(options: McpOptions) {
    this.#options = options;
  }

  get #name(): string {
    return `the MCP server ${"command" in this.#options ? this.#options.command : this.#options.url}`;
  }

  async tools(): Promise<ToolSet> {
    const tools: [string, Tool][] = [];
    try {
      const client = await this.#connect();
      let cursor: string | undefined;
      do {
        const page = await client.listTools({ cursor });
        for (const { name, description, inputSchema } of page.tools)
          tools.push([
            name,
            { description, inputSchema, execute: (args, { signal }) => this.#call(name, args, signal) },
          ]);
        cursor = page.nextCursor;
      } while (cursor);
    } catch (error) {
      throw new InputError(`tools: ${this.#name} could not be asked for its tools: ${messageOf(error)}`);
    }
    return Object.fromEntries(tools);
  }

  async close(): Promise<void> {
    const connecting = this.#client;
    this.#client = undefined;
    await connecting?.then(disconnect).catch(() => {});
  }

  #connect(): Promise<Client> {
    this.#client ??= (async () => {
      const client = new Client({ name: "rlvr-ts", version });
      await client.connect(transportOf(this.#options));
      return client;
    })();
    return this.#client;
  }

  async #call(name: string, args: Record<string, unknown>, signal: AbortSignal): Promise<string> {
    const connecting = this.#connect();
    const options = { signal, timeout: noTimeLimitMs };
    const result = await connecting
      .then((client) => client.callTool({ name, arguments: args }, undefined, options))
      .catch(async (error: unknown) => {
        const hasAnswered = error instanceof McpError && error.code !== ErrorCode.ConnectionClosed;
        if (hasAnswered || signal.aborted) throw error;
        if (this.#client === connecting) await this.close();
        throw new Fault(`${this.#name} failed: ${messageOf(error)}`);
      });
    return textOfMcpResult(result);
  }
}
