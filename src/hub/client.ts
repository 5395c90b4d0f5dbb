// Requests to a server of files, such as the hub, through its redirects. It knows nothing of the cache.

import { at } from "../base/arrays.js";
import { RunError } from "../base/errors.js";
import type { Send } from "../base/http.js";
import { causeOf, HttpError, isTransient, withRetries } from "../base/http.js";

export interface FileClient {
  /** With no slash at its end. */
  endpoint: string;
  /** The header's value. Only the endpoint's own origin is sent it. */
  authorization: string | undefined;
  /** The environment variable that names the endpoint, for messages. */
  setting: string;
  /** For questions about a file, and for its bytes. Their time-outs differ. */
  send: Record<"answer" | "download", Send>;
  signal: AbortSignal | undefined;
  /** The first pause before trying again, in milliseconds. */
  retryDelay: number;
}

export interface Reply {
  response: Response;
  /** The first value of a header along the redirects, since the hub describes a file before it redirects. */
  header(name: string): string | undefined;
}

interface RequestOptions {
  method: "HEAD" | "GET";
  kind: keyof FileClient["send"];
  headers?: Record<string, string>;
}

const mostRedirects = 10;

async function followRedirects(client: FileClient, url: URL, options: RequestOptions): Promise<Response[]> {
  const { endpoint, authorization } = client;
  const { method, kind } = options;
  const chain: Response[] = [];
  for (let next = url; chain.length <= mostRedirects; ) {
    const headers = {
      "user-agent": "rlvr-ts",
      "accept-encoding": "identity",
      ...options.headers,
      ...(authorization && next.origin === new URL(endpoint).origin && { authorization }),
    };
    const response = await client.send[kind](next, { method, headers, signal: client.signal });
    chain.push(response);
    const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
    const described = method === "HEAD" && response.headers.has("x-linked-size");
    if (!location || described) return chain;
    await response.body?.cancel();
    next = new URL(location, next);
  }
  throw new Error("too many redirects");
}

/** One request for a path under the endpoint, or a whole address. Throws an HttpError where trying again may help. */
export async function request(client: FileClient, path: string, options: RequestOptions): Promise<Reply> {
  const url = new URL(path, `${client.endpoint}/`);
  const chain = await followRedirects(client, url, options).catch((error: unknown) => {
    throw new HttpError(`${url.host} could not be reached (${causeOf(error)})`);
  });
  const response = at(chain, -1);
  if (isTransient(response.status)) {
    await response.body?.cancel();
    throw new HttpError(`${url.host} answered with status ${response.status}`, response);
  }
  const header = (name: string): string | undefined =>
    chain.find(({ headers }) => headers.has(name))?.headers.get(name) ?? undefined;
  return { response, header };
}

/** Tries `attempt` up to five times, and then says what the user can do about `what`. */
export async function persistently<T>(
  client: FileClient,
  what: string,
  attempt: () => Promise<T>,
): Promise<T> {
  try {
    return await withRetries(attempt, { retries: 4, pauseMs: client.retryDelay, signal: client.signal });
  } catch (error) {
    client.signal?.throwIfAborted();
    if (!(error instanceof HttpError)) throw error;
    throw new RunError(
      `${what} could not be downloaded: ${error.message}. Check the network and ${client.setting}, ` +
        "then run the command again: it keeps what has arrived.",
    );
  }
}
