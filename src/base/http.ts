// The one HTTP client: connections, proxies and time-outs are undici's, and retries are p-retry's.

import { setTimeout as sleep } from "node:timers/promises";
import pRetry from "p-retry";
import { codeOf, InputError, messageOf, RunError } from "./errors.js";
import { isLoopback } from "./loopback.js";

export interface Proxies {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

export interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

/** Sends one request. It follows no redirect, which could take a key or a prompt to another server. */
export type Send = (url: URL, request: HttpRequest) => Promise<Response>;

/** A request that failed. */
export class HttpError extends RunError {
  constructor(
    message: string,
    /** Undefined if no whole reply came. */
    readonly response?: Pick<Response, "status" | "headers">,
    /** Part of a download arrived, so trying again gets further. */
    readonly advanced = false,
  ) {
    super(message);
  }

  get status(): number | undefined {
    return this.response?.status;
  }
}

const longestBackOffMs = 60_000;
/** The hub counts requests over five minutes. */
const longestRequestedPauseMs = 310_000;

/** Whether trying again may help: there was no reply, or the server is busy or at fault. */
export function isTransient(status: number | undefined): boolean {
  return status === undefined || status === 408 || status === 429 || status >= 500;
}

export function readProxies(env: NodeJS.ProcessEnv): Proxies {
  const address = (name: string): string => {
    const written = env[name.toLowerCase()] || env[name];
    if (!written) return "";
    const url = written.includes("://") ? written : `http://${written}`;
    // The message leaves the address out, since it may hold a password.
    if (!/^https?:/i.test(url) || !URL.canParse(url))
      throw new InputError(`${name} must be an http:// or https:// address.`);
    return url;
  };
  const [httpProxy, httpsProxy] = [address("HTTP_PROXY"), address("HTTPS_PROXY")];
  return { httpProxy, httpsProxy, noProxy: env.no_proxy || env.NO_PROXY || "" };
}

/** None for this machine, since a proxy would take "localhost" to mean itself. */
export function proxiesFor(hostname: string): Proxies {
  return readProxies(isLoopback(hostname) ? {} : process.env);
}

/** `timeoutMs` limits each wait: for the connection, for the headers, and between two pieces of the body. */
export function httpClient(options: { proxies: Proxies; timeoutMs: number; maxBytes?: number }): Send {
  const { proxies, maxBytes } = options;
  const timeout = Math.ceil(options.timeoutMs);
  // undici takes a tenth of a second to load, and most commands make no request.
  const loading = import("undici").then(({ fetch, EnvHttpProxyAgent }) => ({
    fetch,
    dispatcher: new EnvHttpProxyAgent({
      ...proxies,
      connectTimeout: timeout,
      headersTimeout: timeout,
      bodyTimeout: timeout,
      maxResponseSize: maxBytes,
    }),
  }));
  return async (url, request) => {
    const { fetch, dispatcher } = await loading;
    return (await fetch(url, { ...request, dispatcher, redirect: "manual" })) as unknown as Response;
  };
}

/** Why a connection failed, without the address: a signed download address is itself a secret. */
export function causeOf(error: unknown): string {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  return codeOf(cause) ?? messageOf(cause).replace(/https?:\/\/\S+/g, "the server");
}

export interface RetryOptions {
  retries: number;
  /** The first pause. Each later one is twice as long, unless the server asks for longer. */
  pauseMs: number;
  signal?: AbortSignal;
  /** Asked before each further try. */
  shouldRetry?: (error: HttpError) => boolean;
}

/** From `Retry-After`, in seconds or as a date, or from the time until a spent `RateLimit` is renewed. */
function requestedPauseMs({ response }: HttpError): number {
  const after = response?.headers.get("retry-after") ?? "";
  const renewal =
    response?.status === 429 ? /;\s*t=(\d+)/.exec(response.headers.get("ratelimit") ?? "")?.[1] : undefined;
  const pause = 1000 * Number(after) || Date.parse(after) - Date.now() || 1000 * Number(renewal) || 0;
  return Math.min(pause, longestRequestedPauseMs);
}

/** Repeats `attempt` while it throws a transient HttpError. An attempt that advanced a download is not counted. */
export function withRetries<Result>(attempt: () => Promise<Result>, options: RetryOptions): Promise<Result> {
  const { retries, pauseMs, signal, shouldRetry = () => true } = options;
  return pRetry(attempt, {
    retries,
    signal,
    minTimeout: 0,
    shouldConsumeRetry: ({ error }) => !(error instanceof HttpError && error.advanced),
    async shouldRetry({ error, retriesConsumed }) {
      signal?.throwIfAborted();
      if (!(error instanceof HttpError && isTransient(error.status) && shouldRetry(error))) return false;
      const pause = Math.max(
        Math.min(pauseMs * 2 ** retriesConsumed, longestBackOffMs),
        requestedPauseMs(error),
      );
      await sleep(pause, undefined, { signal }).catch(() => signal?.throwIfAborted());
      return true;
    },
  });
}
