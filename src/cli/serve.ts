import type { Command } from "commander";
import { type ServeConfig, serveConfigShape } from "../serve/config.js";
import { type ModelServer, serve } from "../serve/serve.js";
import { addConfigFlags, configFromFlags } from "./config-flags.js";
import { terminalReporter } from "./reporter.js";
import { print, printable } from "./terminal.js";

/** SIGTERM lets the requests in flight finish, and Ctrl-C drops them. */
async function serveUntilStopped(config: ServeConfig): Promise<ModelServer> {
  const { signal, ...reporter } = terminalReporter();
  const starting = new AbortController();
  let stop: () => unknown = () => starting.abort();
  signal.addEventListener("abort", () => stop());
  const server = await serve({ ...config, ...reporter, signal: starting.signal });
  stop = server.drain;
  process.on("SIGINT", server.close);
  return server;
}

export function define(command: Command): void {
  command.argument("[model]", "the same as --model");
  addConfigFlags(command, serveConfigShape);
  command
    .option("--json", "Print the URL and the model's name as one JSON object.")
    .action(async (given: string | undefined, flags: Record<string, unknown>) => {
      const config = configFromFlags({ model: given }, flags, serveConfigShape) as ServeConfig;
      const { url, model } = await serveUntilStopped(config);
      print(
        flags.json ? JSON.stringify({ url, model }) : printable(`Serving ${model} at ${url} until Ctrl-C.`),
      );
    });
}
