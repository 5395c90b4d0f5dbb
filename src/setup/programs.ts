// Runs the outside programs that set-up depends on.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { codeOf } from "../base/errors.js";

export type OnProgress = (message: string) => void;

export interface Outcome {
  ok: boolean;
  /** Both streams, or why the program could not start. */
  output: string;
}

/** A program and its arguments. */
export type CommandLine = readonly string[];

export function runProgram(
  [program = "", ...args]: CommandLine,
  { cwd, env, input = "" }: { cwd?: string; env?: NodeJS.ProcessEnv; input?: string } = {},
): Promise<Outcome> {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env }, maxBuffer: Number.POSITIVE_INFINITY };
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      const ending = error?.signal
        ? `\nended by ${error.signal}`
        : error && codeOf(error)
          ? error.message
          : "";
      resolve({ ok: !error, output: `${stdout}${stderr}${ending}`.trim() });
    });
    // A program that exits without reading its input is judged by its exit code.
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** A setting such as `CXX`, which may be a path with spaces or a command such as `ccache g++`. */
export function commandLineOf(setting: string): CommandLine {
  return existsSync(setting) ? [setting] : setting.trim().split(/\s+/);
}

const loader = `
  try {
    process.dlopen({ exports: {} }, process.argv[1], require("node:os").constants.dlopen.RTLD_NOW);
  } catch (error) {
    if (process.argv[2] === "addon" || !error.message.includes("self-register")) {
      console.error(error.message);
      process.exit(1);
    }
  }`;

/**
 * Loads a shared library into a throwaway Node process, binding every symbol. Node's complaint that a plain
 * library is no addon comes only after it has loaded.
 */
export function probeLoad(file: string, kind: "addon" | "library"): Promise<Outcome> {
  return runProgram([process.execPath, "-e", loader, file, kind], { env: { NODE_OPTIONS: "" } });
}
