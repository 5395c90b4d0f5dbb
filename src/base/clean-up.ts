/** Registers something to close when the job ends. */
export type OnClose = (cleanUp: () => unknown) => void;

export class CleanUps {
  readonly #pending: (() => unknown)[] = [];

  readonly add: OnClose = (cleanUp) => void this.#pending.push(cleanUp);

  /** Runs them once each, newest first. One that fails skips no other, and hides no error of the job's own. */
  async run(): Promise<void> {
    for (const cleanUp of this.#pending.splice(0).reverse())
      await Promise.allSettled([(async () => cleanUp())()]);
  }
}

/** Runs `job`, and then whatever it registered, however it ends. */
export async function withCleanUps<Result>(job: (onClose: OnClose) => Promise<Result>): Promise<Result> {
  const cleanUps = new CleanUps();
  try {
    return await job(cleanUps.add);
  } finally {
    await cleanUps.run();
  }
}
