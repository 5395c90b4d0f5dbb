/** A synchronous call out of QuickJS. Arguments and result are JSON. */
export type Host = (operation: string, ...args: unknown[]) => unknown;
export type Callable = (...args: unknown[]) => unknown;

export interface GuestNode {
  modules: Record<string, unknown>;
  /** Runs the earliest timer, and returns false if there is none. Time is simulated, so nothing waits. */
  nextTimer(): boolean;
}

/**
 * The little of Node that solutions use: console, standard streams, timers and hashes, with a fixed clock and seed.
 * This function's source runs inside QuickJS, so it must use nothing from outside itself.
 */
export function installNode(host: Host, encode: (value: unknown) => unknown, input: string): GuestNode {
  let seed = 1;
  Math.random = (): number => {
    seed = (seed * 48271) % 2147483647;
    return ((seed * 16807) % 2147483647) / 2147483647;
  };

  let now = Date.UTC(2025, 0, 1);
  Date.now = (): number => now;
  const FixedDate = new Proxy(Date, {
    construct: (target, args, derived) => Reflect.construct(target, args.length > 0 ? args : [now], derived),
    apply: (target) => new target(now).toString(),
  });
  let timers: { due: number; run: () => void }[] = [];
  const setTimeout = (run: Callable, delay = 0, ...args: unknown[]): object => {
    const timer = { due: now + delay, run: () => run(...args) };
    timers.push(timer);
    return timer;
  };
  const clearTimeout = (timer: unknown): void => {
    timers = timers.filter((other) => other !== timer);
  };
  const soon = (run: Callable, ...args: unknown[]): object => setTimeout(run, 0, ...args);

  /** An emitter that delivers `chunks` as `event`, then ends, once the program's first pass is over. */
  function reader(chunks: string[], event: string): object {
    const listeners: [string, Callable][] = [];
    const emit = (name: string, value?: string): void => {
      for (const [wanted, listener] of [...listeners]) if (wanted === name) listener(value);
    };
    let closed = false;
    const close = (): void => {
      if (closed) return;
      closed = true;
      emit("end");
      emit("close");
    };
    const deliver = (): void => {
      while (!closed && chunks.length > 0) emit(event, chunks.shift());
      close();
    };
    const on = (name: string, listener: Callable): object => {
      listeners.push([name, listener]);
      if (name === event) soon(deliver);
      return emitter;
    };
    const emitter = {
      on,
      close,
      fd: 0,
      resume: () => emitter,
      setEncoding: () => emitter,
      once: (name: string, listener: Callable) =>
        name === event ? soon(() => listener(chunks.shift())) : on(name, listener),
      question: (_query: string, listener: Callable) => soon(() => listener(chunks.shift() ?? "")),
      async *[Symbol.asyncIterator]() {
        yield* chunks.splice(0);
      },
    };
    return emitter;
  }

  const write = (text: unknown): unknown => host("write", String(text));
  const log = (...args: unknown[]): unknown =>
    args.some((arg) => typeof arg === "object" || typeof arg === "bigint")
      ? host("log", encode(args))
      : write(`${args.map(String).join(" ")}\n`);
  const ignore = (): void => {};
  const process = {
    argv: ["node", "solution.js"],
    env: {},
    platform: "linux",
    nextTick: soon,
    on: ignore,
    stdin: reader([input], "data"),
    stdout: { write },
    stderr: { write: ignore },
    exit: (code = 0) => host("exit", code),
  };
  const createHash = (algorithm: string): object => {
    let text = "";
    const hash = {
      update(part: unknown): object {
        text += part;
        return hash;
      },
      digest: (encoding = "hex") => host("hash", algorithm, text, encoding),
    };
    return hash;
  };
  const readFileSync = (path: unknown): string => {
    if (path === 0 || path === "/dev/stdin") return input;
    throw new Error("the sandbox has no files");
  };
  const lines = (): string[] => input.replace(/\r?\n$/, "").split(/\r?\n/);
  // A solution's own checks decide nothing. The checker replaces this with real assertions.
  const assert: unknown = new Proxy(ignore, { get: () => assert });
  const modules: Record<string, unknown> = {
    assert,
    process,
    crypto: { createHash },
    fs: { readFileSync },
    readline: { createInterface: () => reader(lines(), "line") },
  };
  const require = (name: string): unknown => {
    const found = modules[name.replace(/^node:/, "")];
    if (!found) throw new Error(`the sandbox has no module ${name}`);
    return found;
  };
  const module = { exports: {} };
  Object.assign(globalThis, {
    process,
    require,
    module,
    exports: module.exports,
    global: globalThis,
    Date: FixedDate,
    setTimeout,
    clearTimeout,
    setImmediate: soon,
    performance: { now: () => 0 },
    queueMicrotask: (run: Callable) => Promise.resolve().then(run),
    console: { log, info: log, error: ignore, warn: ignore, debug: ignore, assert: ignore },
  });
  return {
    modules,
    nextTimer() {
      const timer = timers.sort((first, second) => first.due - second.due).shift();
      if (!timer) return false;
      now = Math.max(now, timer.due);
      timer.run();
      return true;
    },
  };
}
