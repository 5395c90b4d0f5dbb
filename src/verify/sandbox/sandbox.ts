import { type ChildProcessWithoutNullStreams, spawn, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { at } from "../../base/arrays.js";
import { allowManyListeners } from "../../base/signals.js";
import { type Confinement, confine, memoryLimit } from "./bubblewrap.js";
import { noSandbox } from "./cures.js";

export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin";

export interface Launch extends Confinement {
  argv: string[];
  env?: Record<string, string>;
  /** Seconds until it is killed. */
  timeout: number;
  signal?: AbortSignal;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  /** Starts the time limit afresh. */
  setTimeLimit(seconds: number): void;
  kill(): void;
  /** Resolves when the program has ended and its output has been read. `code` is null if it was killed. */
  done: Promise<{ code: number | null; timedOut: boolean }>;
}

export interface Sandbox {
  /** If false, mounts are ignored and the program sees the host. */
  confined: boolean;
  start(launch: Launch): Running;
}

function startProcess(prefix: string[], launch: Launch, cwd: string): Running {
  const argv = [...prefix, ...launch.argv];
  const env = {
    PATH: SYSTEM_PATH,
    HOME: cwd === "/" ? "/tmp" : cwd,
    LANG: "C.UTF-8",
    TZ: "UTC",
    PYTHONHASHSEED: "0",
    OMP_NUM_THREADS: "1",
    OPENBLAS_NUM_THREADS: "1",
    ...launch.env,
  };
  const child = spawn(at(argv, 0), argv.slice(1), { cwd, env, detached: true });
  let timedOut = false;
  let ended = false;
  const killGroup = (): void => {
    try {
      if (child.pid && !ended) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group is empty already.
    }
  };
  const kill = (): void => {
    killGroup();
    // Unconfined, a process that left the group could hold the pipes open for ever.
    child.stdout.destroy();
    child.stderr.destroy();
  };
  let timer: NodeJS.Timeout | undefined;
  const setTimeLimit = (seconds: number): void => {
    clearTimeout(timer);
    // If this thread was busy, the program may have finished in time: read what it wrote before judging.
    const own = setTimeout(() => {
      setImmediate(() => {
        if (timer !== own) return;
        timedOut = !ended;
        kill();
      });
    }, seconds * 1000);
    timer = own.unref();
  };
  setTimeLimit(launch.timeout);
  if (launch.signal) allowManyListeners(launch.signal);
  launch.signal?.addEventListener("abort", kill);
  child.stdin.on("error", () => {});
  child.on("error", (error) => child.stderr.emit("data", error.message));
  child.on("exit", () => {
    killGroup();
    ended = true;
  });
  const done: Running["done"] = new Promise((finish) => {
    child.on("close", (code) => {
      clearTimeout(timer);
      launch.signal?.removeEventListener("abort", kill);
      finish({ code, timedOut });
    });
  });
  return { child, setTimeLimit, kill, done };
}

function unconfined(): Sandbox {
  const canLimit = !spawnSync("prlimit", ["--version"], { env: { PATH: SYSTEM_PATH } }).error;
  return {
    confined: false,
    start(launch) {
      const cwd = mkdtempSync(join(tmpdir(), "rlvr-run-"));
      const running = startProcess(canLimit ? memoryLimit(launch) : [], launch, cwd);
      const clean = (): Promise<void> => rm(cwd, { recursive: true, force: true }).catch(() => {});
      return { ...running, done: running.done.finally(clean) };
    },
  };
}

/** Throws an InputError unless bubblewrap really works here. A `harness` asks less of it: it needs no /proc. */
export function openSandbox(kind: "bubblewrap" | "none", { harness = false } = {}): Sandbox {
  if (kind === "none") return unconfined();
  const places = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  const path = places.map((folder) => resolve(folder, "bwrap")).find((file) => existsSync(file));
  if (!path) throw noSandbox("bwrap is not on the PATH");
  const help = spawnSync(path, ["--help"], { encoding: "utf8" }).stdout ?? "";
  const bwrap = {
    path,
    canSizeFolders: help.includes("--size"),
    canDisableUserns: help.includes("--disable-userns"),
  };
  const limits = { memoryMb: 256, processes: 8, diskMb: 1 };
  const probe = confine({ limits, mounts: [], harness }, bwrap);
  const trial = spawnSync(at(probe, 0), [...probe.slice(1), "true"], {
    encoding: "utf8",
    env: { PATH: SYSTEM_PATH },
  });
  if (trial.status !== 0)
    throw noSandbox(`it does not start (${trial.error?.message ?? trial.stderr.trim()})`);
  return { confined: true, start: (launch) => startProcess(confine(launch, bwrap), launch, "/") };
}

/** Model text for a reason: one short line without control characters. */
export function excerpt(text: string, length = 300): string {
  const line = text
    .slice(0, 4 * length)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return line.length > length ? `${line.slice(0, length)}…` : line;
}
