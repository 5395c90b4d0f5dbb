/** A time limit that counts only while nothing holds it. */
export class Clock {
  readonly #onExpiry: () => void;
  #leftMs: number;
  #holds = 1;
  #since = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(seconds: number, onExpiry: () => void) {
    this.#leftMs = 1000 * seconds;
    this.#onExpiry = onExpiry;
    this.release();
  }

  hold(): void {
    if (this.#holds++ > 0) return;
    clearTimeout(this.#timer);
    this.#leftMs -= performance.now() - this.#since;
  }

  release(): void {
    if (--this.#holds > 0) return;
    this.#since = performance.now();
    this.#timer = setTimeout(this.#onExpiry, Math.max(0, this.#leftMs));
  }
}

/** Settles as `work` does, or rejects with the signal's reason as soon as it aborts. */
export function untilAborted<Result>(work: Result | Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    signal.addEventListener("abort", onAbort);
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", onAbort));
  });
}

/** Gives `work` a signal that aborts after `seconds`, or with `outer`, and waits no longer than that. */
export async function withTimeLimit<Result>(
  seconds: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Result | Promise<Result>,
): Promise<Result> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`it gave no result in ${seconds} s`)), 1000 * seconds);
  const signal = AbortSignal.any([late.signal, outer ?? []].flat());
  try {
    return await untilAborted(work(signal), signal);
  } finally {
    clearTimeout(timer);
  }
}
