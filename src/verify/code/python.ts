// Starts harness/ in the sandbox, and reads one outcome a line from it.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { InputError } from "../../base/errors.js";
import { packagePath } from "../../base/paths.js";
import { isSystemPath, type Mount } from "../sandbox/bubblewrap.js";
import { openSandbox } from "../sandbox/sandbox.js";
import type { CodeOptions } from "./options.js";
import type { Outcome, Runner } from "./types.js";

/** In order of import. They travel as arguments, since the sandbox's user may be unable to read the package. */
const MODULES = ["rlvr_wire", "rlvr_candidate", "rlvr_remote", "rlvr_checker"];
const LOADER = `import sys
for name, source in zip(sys.argv[1::2], sys.argv[2::2]):
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), module.__dict__)
module.main()`;

function findPython(requested: string | undefined): { path: string; mounts: Mount[] } {
  const command = requested ?? (existsSync("/usr/bin/python3") ? "/usr/bin/python3" : "python3");
  const ask =
    "import sys; assert sys.version_info >= (3, 9); print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')";
  const { status, stdout } = spawnSync(command, ["-I", "-c", ask], { encoding: "utf8" });
  if (status !== 0)
    throw new InputError(
      `${command} is missing or older than Python 3.9. Install it (sudo apt install python3), or set the code reward's option "python".`,
    );
  const [path = command, ...prefixes] = stdout.trim().split("\n");
  const folders = [...new Set(prefixes)].filter((folder) => !isSystemPath(folder));
  return { path, mounts: folders.map((source) => ({ source, target: source })) };
}

/** Throws an InputError if there is no sandbox or no Python. */
export function pythonRunner(options: CodeOptions): Runner {
  const sandbox = openSandbox(options.sandbox, { harness: true });
  const { path, mounts } = findPython(options.python);
  const sources = MODULES.flatMap((name) => [
    name,
    readFileSync(packagePath("harness", `${name}.py`), "utf8"),
  ]);
  const argv = [path, "-s", "-B", "-X", "utf8", "-c", LOADER, ...sources];
  const limits = { memoryMb: options.memoryMb, processes: options.processes, diskMb: 64 };

  return async function* run(job, signal) {
    // Start-up is none of the candidate's doing, so it has its own generous limit.
    const running = sandbox.start({ argv, limits, mounts, harness: true, timeout: 60, signal });
    const { stdin, stdout, stderr } = running.child;
    let complaint = "";
    stderr.on("data", (text) => {
      complaint = (complaint + text).slice(-300);
    });
    // The checker forks the candidate between reading the two parts, so the tests are never in its memory.
    const { helpers, preamble, setup, tests, ...shared } = job;
    const first = JSON.stringify({ ...shared, piped: tests[0]?.kind === "io" });
    stdin.end(`${Buffer.byteLength(first)}\n${first}${JSON.stringify({ helpers, preamble, setup, tests })}`);
    const lines = createInterface({ input: stdout });
    stdout.on("close", () => lines.close());
    let started = false;
    try {
      for await (const line of lines) {
        running.setTimeLimit(job.timeout);
        if (line === "started") started = true;
        else yield JSON.parse(line) as Outcome;
      }
      const { timedOut } = await running.done;
      signal.throwIfAborted();
      if (!started) yield { fault: `the sandbox or the tests' set-up failed: ${complaint || "no message"}` };
      else
        yield { error: timedOut ? `timeout after ${job.timeout} s` : "the sandbox was killed", dead: true };
    } finally {
      running.kill();
      await running.done;
    }
  };
}
