import { Tinypool } from "tinypool";
import { packagePath } from "../../../base/paths.js";
import { allowManyListeners } from "../../../base/signals.js";
import type { Outcome, Runner } from "../types.js";

/** Runs QuickJS on threads of its own, which start on first use. */
export function javascriptRunner(threads: number): { run: Runner; close(): Promise<void> } {
  let pool: Tinypool | undefined;
  return {
    async *run(job, signal) {
      pool ??= new Tinypool({
        filename: packagePath("dist/verify/code/javascript/worker.js"),
        minThreads: 1,
        maxThreads: threads,
        idleTimeout: 30_000,
        // Wasm frames live on the thread's stack, which must outlast the limit that QuickJS checks.
        resourceLimits: { stackSizeMb: 64 },
      });
      allowManyListeners(signal);
      yield* (await pool.run(job, { signal })) as Outcome[];
    },
    async close() {
      await pool?.destroy();
      pool = undefined;
    },
  };
}
