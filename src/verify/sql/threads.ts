// Threads for queries. sql.js can't interrupt a query, so one that runs out of time takes its thread with it.
import { on } from "node:events";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../base/errors.js";
import { packagePath } from "../../base/paths.js";
import type { Query, Result } from "./worker.js";

/** Starting a thread and copying the database are none of the query's doing, so they have their own limit. */
const START_SECONDS = 60;

export class QueryThreads {
  readonly #idle: Worker[] = [];

  /** Starts a thread if none is idle, so the caller limits how many run at once. */
  async run(query: Query, seconds: number, signal: AbortSignal): Promise<Result> {
    signal.throwIfAborted();
    const worker = this.#idle.pop() ?? new Worker(packagePath("dist/verify/sql/worker.js"), { execArgv: [] });
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    let timer = setTimeout(abort, START_SECONDS * 1000);
    signal.addEventListener("abort", abort);
    try {
      worker.postMessage(query);
      for await (const [message] of on(worker, "message", { signal: stop.signal })) {
        clearTimeout(timer);
        if (message !== "started") {
          worker.unref();
          this.#idle.push(worker);
          return message as Result;
        }
        // If this thread was busy, the query may have finished in time: read its result before judging.
        timer = setTimeout(() => setImmediate(abort), seconds * 1000);
      }
      return { error: "its thread ended" };
    } catch (error) {
      await worker.terminate();
      signal.throwIfAborted();
      return { error: stop.signal.aborted ? `timeout after ${seconds} s` : messageOf(error) };
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", abort);
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map((worker) => worker.terminate()));
  }
}
