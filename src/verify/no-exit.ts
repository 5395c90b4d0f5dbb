// A reward on the main thread shares its process with the run, and `process.exit` in it would end both unsaved.
import { AsyncLocalStorage } from "node:async_hooks";
import { isMainThread } from "node:worker_threads";

let inReward: AsyncLocalStorage<true> | undefined;

function interceptExit(): AsyncLocalStorage<true> {
  const storage = new AsyncLocalStorage<true>();
  const exit = process.exit.bind(process);
  process.exit = (...code) => {
    if (storage.getStore()) throw new Error(`it called process.exit(${code.join()})`);
    return exit(...code);
  };
  return storage;
}

/** Runs `call` so that `process.exit` throws inside it, and in what it awaits. Other code can still exit. */
export function withoutExit<Result>(call: () => Result): Result {
  if (!isMainThread) return call();
  inReward ??= interceptExit();
  return inReward.run(true, call);
}
