import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { packagePath } from "../../src/base/paths.js";

const root = mkdtempSync(join(tmpdir(), "rlvr-test-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A new folder that is removed when the test file ends. */
export function scratch() {
  return mkdtempSync(join(root, "t"));
}

/** Starts the built CLI. `done` resolves when it exits. */
export function startRlvr(args: string[], { cwd = root, env = {} } = {}) {
  const child = spawn(process.execPath, [packagePath("dist/cli/main.js"), ...args], {
    cwd,
    env: { ...process.env, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const done = new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
    child.on("close", (code) => resolve({ code, ...output }));
  });
  return { child, output, done };
}

export function rlvr(args: string[], options = {}) {
  return startRlvr(args, options).done;
}

/** Runs a command that must succeed, and returns what it prints with `--json`. */
export async function rlvrJson(args: string[], options = {}) {
  const { code, stdout, stderr } = await rlvr([...args, "--json"], options);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** For `mpirun`, to run several ranks as root on two cores. */
export const mpirunFlags =
  "--allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1".split(" ");
