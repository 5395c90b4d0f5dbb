// Requests to an OpenAI-compatible server, with a time-out, retries and a limit on how many run at once.

import pLimit, { type LimitFunction } from "p-limit";
import { z } from "zod";
import { InputError } from "./errors.js";
import type { Send } from "./http.js";
import { causeOf, HttpError, httpClient, isTransient, proxiesFor, withRetries } from "./http.js";
import { isRecord, pick } from "./objects.js";

function holdsSecret(address: string): boolean {
  const { username, password, searchParams } = new URL(address);
  return (
    Boolean(username || password) || [...searchParams.keys()].some((key) => /key|token|secret|sig/i.test(key))
  );
}

/** An address that can be stored. `instead` says where its secret should go. */
export function urlSchema(example: string, instead: string): z.ZodURL {
  return z
    .url({ protocol: /^https?$/, abort: true, error: `expected the server's address, such as ${example}` })
    .refine((url) => !holdsSecret(url), `must hold no key or password: ${instead} instead`);
}

/** The options of a server as a config gives them. They hold no secret, so a run can store them. */
export const endpointShape = {
  url: urlSchema("http://HOST:PORT/v1", "name a variable in apiKeyEnv"),
  /** The environment variable that holds the API key. Without it, no key is sent. */
  apiKeyEnv: z
    .string()
    .regex(/^[A-Z_][A-Z0-9_]*$/, "expected the name of an environment variable, in capitals, not the key")
    .optional(),
  /** Seconds for one try, not counting its wait for a turn. */
  timeout: z.number().positive().max(86_400).default(60),
  retries: z.int().min(0).max(20).default(3),
  concurrency: z.int().min(1).max(1024).default(8),
};

/** A server that writes completions. Nine retries come to two minutes, which is time for it to restart. */
export const samplingServerShape = {
  ...endpointShape,
  timeout: endpointShape.timeout.unwrap().default(600),
  retries: endpointShape.retries.unwrap().default(9),
};

export type EndpointOptions = z.output<z.ZodObject<typeof endpointShape>>;

interface RequestOptions {
  body?: unknown;
  query?: Record<string, string>;
  /** Fields of `body` that can be done without. One that the server refuses by name is left out from then on. */
  optional?: readonly string[];
  /** A status that would usually be tried again, and here should not be. */
  finalStatus?: number;
  signal?: AbortSignal;
  /** Hears of each failure that another try will follow. */
  onRetry?: (error: HttpError) => void;
}

const largestReply = 256 * 2 ** 20;
/** After this many requests in a row have used up their retries, each gets one try until the server answers. */
const failuresUntilDown = 8;

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export class Endpoint {
  readonly #options: EndpointOptions;
  readonly #key: string | undefined;
  readonly #scheme: string;
  readonly #limit: LimitFunction;
  readonly #send: Send;
  readonly #refusedFields = new Set<string>();
  #failuresInARow = 0;

  /** `credentials` are for a server with its own way of naming them, in place of `apiKeyEnv`. */
  constructor(options: EndpointOptions, credentials?: { scheme: string; key: string }) {
    this.#options = options;
    this.#limit = pLimit(options.concurrency);
    const proxies = proxiesFor(new URL(options.url).hostname);
    this.#send = httpClient({ proxies, timeoutMs: 1000 * options.timeout, maxBytes: largestReply });
    const { apiKeyEnv } = options;
    this.#key = apiKeyEnv ? process.env[apiKeyEnv]?.trim() : credentials?.key;
    this.#scheme = credentials?.scheme ?? "Bearer";
    if (apiKeyEnv && !/^[!-~]+$/.test(this.#key ?? "")) {
      throw new InputError(`apiKeyEnv: set the environment variable ${apiKeyEnv} to the API key`);
    }
  }

  /**
   * POSTs `body` as JSON, or GETs without one. A `path` such as `chat/completions` lies under the URL, which
   * means `/v1` if it has no path; one that starts with a slash lies under the server's root. Resolves to the
   * reply's JSON, or its text if it is none. Rejects with an HttpError, or with the reason of `signal`.
   */
  request(path: string, options: RequestOptions = {}): Promise<unknown> {
    return this.#limit(() => this.#withoutRefused(this.#address(path, options.query), options));
  }

  async #withoutRefused(url: URL, options: RequestOptions): Promise<unknown> {
    const sent = (options.optional ?? []).filter((field) => !this.#refusedFields.has(field));
    const isLeftOut = (field: string): boolean =>
      options.optional?.includes(field) === true && !sent.includes(field);
    const body = isRecord(options.body) ? pick(options.body, (field) => !isLeftOut(field)) : options.body;
    try {
      return await this.#retrying(url, { ...options, body });
    } catch (error) {
      const isRefusal = error instanceof HttpError && (error.status === 400 || error.status === 422);
      const named = isRefusal
        ? sent.find((field) => new RegExp(`\\b${field}\\b`).test(error.message))
        : undefined;
      if (!named) throw error;
      this.#refusedFields.add(named);
      return this.#withoutRefused(url, options);
    }
  }

  #address(path: string, query: Record<string, string> = {}): URL {
    const url = new URL(this.#options.url);
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    const base = url.pathname.replace(/(\/chat)?(\/completions)?\/?$/, "") || "/v1";
    url.pathname = path.startsWith("/") ? base.replace(/\/v1$/, "") + path : `${base}/${path}`;
    return url;
  }

  async #retrying(url: URL, { body, finalStatus, signal, onRetry }: RequestOptions): Promise<unknown> {
    const shouldRetry = (error: HttpError): boolean => {
      if (finalStatus && error.status === finalStatus) return false;
      const isDown = this.#failuresInARow >= failuresUntilDown && error.status !== 429;
      if (!isDown) onRetry?.(error);
      return !isDown;
    };
    try {
      const options = { retries: this.#options.retries, pauseMs: 250, signal, shouldRetry };
      const reply = await withRetries(() => this.#tryOnce(url, body, signal), options);
      this.#failuresInARow = 0;
      return reply;
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof HttpError && isTransient(error.status)) this.#failuresInARow++;
      throw error;
    }
  }

  async #tryOnce(url: URL, body: unknown, signal: AbortSignal | undefined): Promise<unknown> {
    const where = url.origin + url.pathname;
    const deadline = AbortSignal.timeout(Math.ceil(1000 * this.#options.timeout));
    const fail = (error: unknown): never => {
      const isLate = deadline.aborted || /_TIMEOUT$/.test(causeOf(error));
      const fault = isLate
        ? `did not answer in ${this.#options.timeout} s`
        : `could not be reached (${causeOf(error)})`;
      throw new HttpError(`${where} ${fault}`);
    };
    const response = await this.#send(url, {
      method: body === undefined ? "GET" : "POST",
      headers: {
        "content-type": "application/json",
        ...(this.#key && { authorization: `${this.#scheme} ${this.#key}` }),
      },
      body: JSON.stringify(body),
      signal: AbortSignal.any(signal ? [deadline, signal] : [deadline]),
    }).catch(fail);
    const text = await response.text().catch(fail);
    // Some servers echo the key. A short one is a dummy, and hiding it would mangle honest replies.
    const isHidden = this.#key !== undefined && (this.#key.length >= 12 || !response.ok);
    const clean = isHidden ? text.replaceAll(this.#key, "***") : text;
    if (response.ok) return jsonOrText(clean);
    const message = `${where} answered ${response.status} ${clean.slice(0, 300).replace(/\s+/g, " ")}`;
    throw new HttpError(message.trim(), response);
  }
}
