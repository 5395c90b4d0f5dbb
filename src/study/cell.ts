// Trains one cell, in this process or in one of its own.

import { fork } from "node:child_process";
import { once } from "node:events";
import { InputError, RunError } from "../base/errors.js";
import { acquireLock, describeLock } from "../base/lock.js";
import { packagePath } from "../base/paths.js";
import type { Reporter } from "../base/progress.js";
import { type RunOptions, trainRun } from "../train/train.js";
import type { RunConfig } from "./config.js";
import { essentialHashOf, Fingerprinter } from "./fingerprint.js";
import { lockOf } from "./reader.js";
import { stateOf } from "./report.js";

export interface CellJob {
  config: RunConfig;
  /** Of the settings that the study planned. */
  essentialHash: string;
  out: string;
  /** If another process is training the cell: wait for it, or refuse. */
  wait: boolean;
  firstReleaseSplit?: boolean;
  /** For a tracker. */
  labels: Record<string, string>;
}

/** What a cell's process tells the study. */
export type CellMessage =
  { progress: string; transient: boolean } | { warning: string } | { failure: string; isInput: boolean };

/** Whether some process is training the cell in `out` at this moment. */
export async function isTaken(out: string): Promise<boolean> {
  const release = await acquireLock(lockOf(out), { wait: false });
  release?.();
  return !release;
}

export async function trainCell(
  { config, essentialHash, out, wait, firstReleaseSplit, labels }: CellJob,
  reporter: Reporter,
): Promise<void> {
  const { signal, onWarning, onProgress } = reporter;
  const lock = lockOf(out);
  const onWait = (holder: string): void => onProgress?.(`waiting for ${holder}`, { transient: false });
  const release = await acquireLock(lock, { wait, onWait, signal });
  if (!release) throw new InputError(`it is being trained by ${describeLock(lock)}`);
  try {
    if (stateOf(out) === "finished") return;
    // A study lasts hours, and someone may edit a reward or the data meanwhile.
    if (
      essentialHashOf((await new Fingerprinter(reporter, firstReleaseSplit).of(config)).settings) !==
      essentialHash
    ) {
      throw new InputError(
        "its data, model or a module has changed since the study was started. " +
          "Undo that, or start the study again to record a deviation.",
      );
    }
    await trainRun(
      {
        ...config,
        out,
        resume: true,
        signal,
        onWarning,
        onStep: ({ step }, { steps }) => onProgress?.(`step ${step}/${steps}`, { transient: true }),
      } as RunOptions,
      { firstReleaseSplit, labels },
    );
  } finally {
    release();
  }
}

/** LibTorch's thread count holds for a whole process, so cells that run side by side need one each. */
export async function trainCellApart(job: CellJob, reporter: Reporter): Promise<void> {
  const child = fork(packagePath("dist/study/cell-process.js"), {
    execArgv: [],
    serialization: "advanced",
    // What a reward prints must not mix with the report.
    stdio: ["ignore", 2, 2, "ipc"],
  });
  let failure: Error | undefined;
  child.on("message", (message: CellMessage) => {
    if ("progress" in message) reporter.onProgress?.(message.progress, { transient: message.transient });
    else if ("warning" in message) reporter.onWarning?.(message.warning);
    else failure = new (message.isInput ? InputError : RunError)(message.failure);
  });
  const stop = (): void => void child.kill("SIGTERM");
  reporter.signal?.addEventListener("abort", stop);
  try {
    // If the process dies before it can read this, its exit tells why.
    child.send(job, () => {});
    const [code, killedBy] = await once(child, "close");
    if (failure) throw failure;
    if (stateOf(job.out) === "finished" || reporter.signal?.aborted) return;
    const hint = killedBy === "SIGKILL" ? " If memory ran out, use fewer jobs." : "";
    throw new RunError(`its process ended early (${killedBy ?? `exit code ${code}`}).${hint}`);
  } finally {
    reporter.signal?.removeEventListener("abort", stop);
  }
}
