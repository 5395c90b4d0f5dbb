// How a job ended, recorded so that a crash never looks like a pause.

import { existsSync, rmSync } from "node:fs";
import { messageOf } from "../base/errors.js";
import { readJson, writeJson } from "../base/files.js";
import { isHeld } from "../base/lock.js";
import { withRelativePaths } from "../base/paths.js";
import type { Ending } from "./run-records.js";

export const finishedEnding: Ending = { how: "finished", reason: "It finished." };
export const stoppedEnding: Ending = { how: "stopped", reason: "It was asked to stop, and saved its work." };

export function failedWith(error: unknown): Ending {
  return { how: "failed", reason: withRelativePaths(messageOf(error)).slice(0, 2000) };
}

/** A full disk may be the very reason, so a failure to write this hides no other. */
export function writeEnding(file: string, ending: Ending): void {
  try {
    writeJson(file, ending);
  } catch {
    // The job then reads as killed.
  }
}

/** Undefined while a process holds `lock`. */
export function readEnding(file: string, lock: string): Ending | undefined {
  if (existsSync(file)) return readJson(file) as Ending;
  return isHeld(lock)
    ? undefined
    : {
        how: "killed",
        reason: "Its process ended without a word, as after a kill, a power cut or running out of memory.",
      };
}

export function describeEnding({ how, reason }: Ending): string {
  return how === "failed" ? `It failed: ${reason}` : reason;
}

/** Runs `job`, and records in `file` how it ends, even if something makes the process exit meanwhile. */
export async function recordingEnding<Result extends { finished: boolean }>(
  file: string,
  job: () => Promise<Result>,
): Promise<Result> {
  const onExit = (code: number): void => {
    writeEnding(file, {
      how: "failed",
      reason: `its process exited with code ${code} before it had finished`,
    });
    if (code === 0) process.exitCode = 3;
  };
  rmSync(file, { force: true });
  process.on("exit", onExit);
  try {
    const result = await job();
    writeEnding(file, result.finished ? finishedEnding : stoppedEnding);
    return result;
  } catch (error) {
    writeEnding(file, failedWith(error));
    throw error;
  } finally {
    process.off("exit", onExit);
  }
}
