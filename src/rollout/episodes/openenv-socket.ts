// One OpenEnv session, which is one WebSocket. Replies come in the order of the requests, with no ids.

import { WebSocket } from "undici";
import { z } from "zod";
import { toJson } from "../../base/json.js";
import { withTimeLimit } from "./clock.js";
import { Fault } from "./types.js";

const frameSchema = z.object({ type: z.string(), data: z.unknown() });
const errorSchema = z.object({ message: z.string(), code: z.string(), errors: z.unknown().optional() });

/** The server has as many sessions as it allows. */
export class AtCapacity extends Fault {}

/** These leave the session open: the server did not take the action. */
const actionErrors = ["INVALID_JSON", "VALIDATION_ERROR", "EXECUTION_ERROR"];

export class OpenEnvSocket {
  readonly #name: string;
  readonly #socket: WebSocket;
  readonly #opened: Promise<unknown>;
  readonly #closed: Promise<unknown>;
  readonly #waiting: { resolve(data: unknown): void; reject(error: Error): void }[] = [];
  #failure: Error | undefined;

  constructor(address: string) {
    const url = new URL(address.replace(/^http/i, "ws"));
    url.pathname = `${url.pathname.replace(/(\/ws)?\/?$/, "")}/ws`;
    this.#name = `the OpenEnv server ${url.host}`;
    this.#socket = new WebSocket(url);
    const once = (type: string): Promise<unknown> =>
      new Promise((resolve) => this.#socket.addEventListener(type, resolve));
    this.#opened = once("open");
    this.#closed = once("close").then(() =>
      this.#fail(new Fault(`${this.#name} is not there, or closed the connection`)),
    );
    this.#socket.addEventListener("message", ({ data }) => this.#receive(String(data)));
  }

  /** Resolves to the reply's data. Rejects with a Fault if the session is lost, and with an Error if only this request failed. */
  async send(type: string, data?: unknown): Promise<unknown> {
    const frame = toJson({ type, data });
    await Promise.race([this.#opened, this.#closed]);
    if (this.#failure) throw this.#failure;
    return new Promise((resolve, reject) => {
      this.#waiting.push({ resolve, reject });
      this.#socket.send(frame);
    });
  }

  /** Waits for the server to close its side, which is when it has freed the session. */
  async close(): Promise<void> {
    if (this.#socket.readyState === WebSocket.OPEN) {
      this.#socket.send(toJson({ type: "close" }));
      await withTimeLimit(2, undefined, () => this.#closed).catch(() => {});
    }
    this.#socket.close();
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    for (const { reject } of this.#waiting.splice(0)) reject(this.#failure);
  }

  #receive(text: string): void {
    try {
      const { type, data } = frameSchema.parse(JSON.parse(text));
      if (type === "error") this.#receiveError(errorSchema.parse(data));
      else this.#waiting.shift()?.resolve(data);
    } catch {
      this.#fail(new Fault(`${this.#name} does not answer as OpenEnv does`));
    }
  }

  #receiveError({ message, code, errors }: z.output<typeof errorSchema>): void {
    if (actionErrors.includes(code))
      this.#waiting.shift()?.reject(new Error(errors ? `${message}: ${toJson(errors)}` : message));
    else this.#fail(new (code === "CAPACITY_REACHED" ? AtCapacity : Fault)(`${this.#name}: ${message}`));
  }
}
