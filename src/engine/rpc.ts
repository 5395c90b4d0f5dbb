// Typed calls from one thread to another, with events while a call runs, and cancellation.
import type { MessagePort, Worker } from "node:worker_threads";
import { codeOf, InputError, RunError } from "../base/errors.js";

/** The first argument of every method that is served. */
export interface Call<Event = never> {
  emit(event: Event): void;
  signal: AbortSignal;
}

type Method = (call: Call<unknown>, ...args: never[]) => unknown;
type Arguments<M> = M extends (call: never, ...args: infer Args) => unknown ? Args : never;
type EventOf<M> = M extends (call: Call<infer Event>, ...args: never[]) => unknown ? Event : never;

interface Failure {
  name: string;
  message: string;
  stack?: string;
  code?: string;
}

type Request = { id: number; method: string; args: unknown[] } | { id: number; cancel: true };
type Reply = { id: number } & ({ event: unknown } | { result: unknown } | { failure: Failure });

export function serve(port: MessagePort, methods: Record<string, Method>): void {
  const running = new Map<number, AbortController>();
  const reply = (message: Reply): void => port.postMessage(message);
  port.on("message", async (request: Request) => {
    const { id } = request;
    if ("cancel" in request) return running.get(id)?.abort();
    const controller = new AbortController();
    running.set(id, controller);
    try {
      const call = { emit: (event: unknown) => reply({ id, event }), signal: controller.signal };
      reply({ id, result: await (methods[request.method] as Method)(call, ...(request.args as never[])) });
    } catch (error) {
      const { name, message, stack } = error as Error;
      reply({ id, failure: { name, message, stack, code: codeOf(error) } });
    } finally {
      running.delete(id);
    }
  });
}

function revive({ name, message, stack, code }: Failure): Error {
  const kind = [InputError, RunError].find((known) => known.name === name) ?? Error;
  return Object.assign(new kind(message), { stack, code });
}

export class Client<Methods extends Record<string, Method>> {
  readonly #worker: Worker;
  readonly #pending = new Map<number, (reply: Reply) => void>();
  #calls = 0;
  #death?: Failure;

  /** The worker keeps the process alive only while a call is in flight. */
  constructor(worker: Worker) {
    this.#worker = worker;
    worker.on("message", (reply: Reply) => this.#pending.get(reply.id)?.(reply));
    const die = ({ message, stack }: Error): void => {
      const failure = this.#death ?? { name: "RunError", message: `the engine stopped: ${message}`, stack };
      this.#death = failure;
      for (const [id, settle] of this.#pending) settle({ id, failure });
    };
    worker.on("error", die);
    worker.on("exit", (code) => die(new Error(`its thread ended with code ${code}`)));
    worker.unref();
  }

  /** An abort, or a throw in `onEvent`, rejects the call once the worker has let go of it. */
  call<Name extends keyof Methods & string>(
    method: Name,
    args: Arguments<Methods[Name]>,
    { onEvent, signal }: { onEvent?: (event: EventOf<Methods[Name]>) => void; signal?: AbortSignal } = {},
  ): Promise<Awaited<ReturnType<Methods[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.#death) throw revive(this.#death);
      signal?.throwIfAborted();
      const id = this.#calls++;
      let cancelled: { reason: unknown } | undefined;
      const cancel = (reason: unknown): void => {
        cancelled ??= { reason };
        this.#worker.postMessage({ id, cancel: true });
      };
      const onAbort = (): void => cancel(signal?.reason);
      this.#worker.postMessage({ id, method, args });
      this.#worker.ref();
      signal?.addEventListener("abort", onAbort);
      this.#pending.set(id, (reply) => {
        if ("event" in reply) {
          try {
            if (!cancelled) onEvent?.(reply.event as EventOf<Methods[Name]>);
          } catch (error) {
            cancel(error);
          }
          return;
        }
        signal?.removeEventListener("abort", onAbort);
        this.#pending.delete(id);
        if (this.#pending.size === 0) this.#worker.unref();
        if (cancelled) reject(cancelled.reason);
        else if ("failure" in reply) reject(revive(reply.failure));
        else resolve(reply.result as Awaited<ReturnType<Methods[Name]>>);
      });
    });
  }
}
