// Calls a reward so that it ends: by returning, by throwing, or by running out of time.

import { createContext, Script } from "node:vm";
import { type Check, Refusal } from "./built-in.js";
import { withoutExit } from "./no-exit.js";
import { type Attempt, type Ruling, rulingsOf, threw, timedOut } from "./ruling.js";
import type { RewardInput } from "./types.js";

/** One ruling for each input, in order. It rejects only with a Refusal. */
export type Caller = (inputs: RewardInput[]) => Promise<Ruling[]>;

type Invoke = (inputs: RewardInput[]) => unknown;

function callerOf(
  check: Check,
  attempt: (invoke: Invoke, inputs: RewardInput[]) => Promise<Attempt>,
): Caller {
  if ("scoreGroup" in check) {
    return async (inputs) => rulingsOf(await attempt(check.scoreGroup, inputs), inputs.length, true);
  }
  const invoke: Invoke = ([input]) => input && check.score(input);
  return async (inputs) => {
    const attempts = await Promise.all(inputs.map((input) => attempt(invoke, [input])));
    return attempts.flatMap((one) => rulingsOf(one, 1, false));
  };
}

/** For rewards that bound their own time. */
export function directCaller(check: Check): Caller {
  return callerOf(check, async (invoke, inputs) => {
    try {
      return { value: await invoke(inputs) };
    } catch (error) {
      if (error instanceof Refusal) throw error;
      return threw(error);
    }
  });
}

/** For rewards that may wait or loop for ever. A loop that starts after an `await` is beyond its reach. */
export function guardedCaller(check: Check, seconds: number): Caller {
  const guard = new Guard(seconds);
  return callerOf(check, (invoke, inputs) => guard.attempt(invoke, inputs));
}

interface Call {
  invoke: Invoke;
  inputs: RewardInput[];
  controller: AbortController;
  waitedMs: number;
  resolve: (attempt: Attempt) => void;
}

/** Arming V8's watchdog starts a thread, so one arming covers all the calls that start within this time. */
const sliceMs = 10;
const tickMs = 20;
const stopped: Attempt = { fault: "throws", message: "scoring was stopped" };

function isStopped(call: Call): boolean {
  return call.inputs[0]?.signal.aborted ?? false;
}

class Guard {
  readonly #seconds: number;
  readonly #queue: Call[] = [];
  readonly #running = new Set<Call>();
  readonly #script = new Script("work()");
  readonly #context = createContext({ work: () => this.#startCalls() });
  #current: Call | undefined;
  #ticker: NodeJS.Timeout | undefined;
  #lastTick = 0;

  constructor(seconds: number) {
    this.#seconds = seconds;
  }

  attempt(invoke: Invoke, inputs: RewardInput[]): Promise<Attempt> {
    return new Promise((resolve) => {
      const call = { invoke, inputs, controller: new AbortController(), waitedMs: 0, resolve };
      if (this.#queue.push(call) === 1) setImmediate(() => this.#drain());
    });
  }

  #drain(): void {
    try {
      this.#script.runInContext(this.#context, { timeout: Math.ceil(this.#seconds * 1000) + sliceMs });
    } catch {
      if (this.#current) this.#abandon(this.#current, timedOut(this.#seconds));
    }
    this.#current = undefined;
    if (this.#queue.length > 0) setImmediate(() => this.#drain());
    if (this.#running.size > 0 && !this.#ticker) {
      this.#lastTick = performance.now();
      this.#ticker = setInterval(() => this.#tick(), tickMs);
    }
  }

  #startCalls(): void {
    const end = performance.now() + sliceMs;
    do {
      this.#current = this.#queue.shift();
      if (this.#current) this.#start(this.#current);
    } while (this.#current && performance.now() < end);
  }

  #start(call: Call): void {
    if (isStopped(call)) {
      call.resolve(stopped);
      return;
    }
    // Making a signal costs more than most rewards do, so it is made when it is read.
    const inputs = call.inputs.map((input) => ({
      ...input,
      get signal(): AbortSignal {
        return call.controller.signal;
      },
    }));
    this.#running.add(call);
    try {
      Promise.resolve(withoutExit(() => call.invoke(inputs))).then(
        (value) => this.#settle(call, { value }),
        (error) => this.#settle(call, threw(error)),
      );
    } catch (error) {
      this.#settle(call, threw(error));
    }
  }

  /** Time in which something else blocked this thread is not held against the calls that were waiting. */
  #tick(): void {
    const now = performance.now();
    const passed = Math.min(now - this.#lastTick, 2 * tickMs);
    this.#lastTick = now;
    for (const call of this.#running) {
      if (isStopped(call)) this.#abandon(call, stopped);
      else if (call.waitedMs >= this.#seconds * 1000) this.#abandon(call, timedOut(this.#seconds));
      call.waitedMs += passed;
    }
  }

  #abandon(call: Call, attempt: Attempt): void {
    this.#settle(call, attempt);
    call.controller.abort();
  }

  #settle(call: Call, attempt: Attempt): void {
    call.resolve(attempt);
    this.#running.delete(call);
    if (this.#running.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }
}
