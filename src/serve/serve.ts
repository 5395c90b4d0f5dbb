import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { resolveRecipeModel } from "../api/recipes.js";
import { CleanUps } from "../base/clean-up.js";
import { codeOf, InputError, messageOf } from "../base/errors.js";
import type { Reporter } from "../base/progress.js";
import { openPolicy } from "../rollout/local-model.js";
import { openScorer } from "../rollout/rewards.js";
import { isRun } from "../store/run-reader.js";
import { resolveServeConfig, type ServeConfig, type ServeSettings } from "./config.js";
import { Models } from "./models.js";
import { createApp } from "./routes.js";

export interface ModelServer {
  /** The base URL for an OpenAI client. It ends in `/v1`. */
  url: string;
  /** The name to give as `model`. */
  model: string;
  /** Drops the requests in flight, and frees the model. */
  close(): Promise<void>;
  /** Takes no more connections, answers the requests in flight, and then closes. */
  drain(): Promise<void>;
}

async function listen(server: Server, { host, port }: ServeSettings): Promise<string> {
  try {
    await once(server.listen(port, host.replace(/^\[|\]$/g, "")), "listening");
  } catch (error) {
    throw new InputError(
      codeOf(error) === "EADDRINUSE"
        ? `port: ${port} is in use. Choose another, or 0 for any free one.`
        : `can't listen on ${host}, port ${port}: ${messageOf(error)}`,
    );
  }
  const { address, family, port: bound } = server.address() as AddressInfo;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${bound}/v1`;
}

/** Returns a function that resolves when no request is in flight. */
function watchRequests(server: Server): () => Promise<void> {
  const inFlight = new Set<Promise<unknown>>();
  server.on("request", (_, response) => {
    const ended = new Promise((resolve) => response.once("close", resolve));
    inFlight.add(ended);
    void ended.then(() => inFlight.delete(ended));
  });
  return async () => {
    while (inFlight.size > 0) await Promise.all(inFlight);
  };
}

const temperatureNote =
  "This run was measured at temperature 0, and a request that gives none is sampled at 1. " +
  "For the answers that were measured, send temperature: 0, or serve with --temperature 0.";

/** Starts an OpenAI-compatible server, and resolves once it is listening. Aborting `signal` closes it. */
export async function serve(options: ServeConfig & Reporter): Promise<ModelServer> {
  const { onProgress, onWarning, signal, ...config } = options;
  const settings = resolveServeConfig(config);
  const cleanUps = new CleanUps();
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= cleanUps.run();
    return closing;
  };
  try {
    const rewards = settings.rewards && (await openScorer(settings.rewards, settings));
    cleanUps.add(async () => rewards?.close());

    const model = await resolveRecipeModel(settings.model, { onProgress, onWarning, signal });
    const policy = await openPolicy({ ...settings, model }, { onProgress, signal });
    const models = new Models(policy.model, settings);
    cleanUps.add(() => models.close());

    const app = createApp({ policy, models, rewards, settings, onWarning });
    // The listener's own clean-up would cut a connection whose refused body is still arriving.
    const server = createServer(
      getRequestListener(app.fetch, { overrideGlobalObjects: false, autoCleanupIncoming: false }),
    );
    // Longer than clients keep an idle connection, so that none sends a request into one that is closing.
    server.keepAliveTimeout = 75_000;
    const whenIdle = watchRequests(server);
    const url = await listen(server, settings);
    const closed = once(server, "close");
    cleanUps.add(() => {
      server.close().closeAllConnections();
      return closed;
    });
    const drain = (): Promise<void> => {
      server.close();
      return whenIdle().then(close);
    };
    signal?.throwIfAborted();
    signal?.addEventListener("abort", close, { once: true });
    if (isRun(model) && config.temperature === undefined) onProgress?.(temperatureNote, { transient: false });
    return { url, model: models.name, close, drain };
  } catch (error) {
    await close();
    throw error;
  }
}
