// One shell command on a workspace. The sandbox can write to nothing of the host's, so the command runs on a copy in
// its scratch folder, and the text files that it changed there are read back.

import { isUtf8 } from "node:buffer";
import pLimit from "p-limit";
import type { WorkspaceOptions } from "../../config/episodes.js";
import { toolchain } from "../../verify/command/grade.js";
import type { Workspace } from "../../verify/command/workspace.js";
import { excerpt, openSandbox } from "../../verify/sandbox/sandbox.js";
import { Fault } from "./types.js";

export type RunCommand = (
  workspace: Workspace,
  command: string,
  signal: AbortSignal,
) => Promise<{ report: string; changed: [path: string, text: string | null][] }>;

const source = "/source";

/**
 * $0 is the command and $1 the workspace. The command's output goes to standard error. Standard output gets "ready",
 * the exit status, and a line for each change: the path in base64, then the content, or "-" for a removal.
 */
const script = `
cp -RP "$1/." . && stamp=$(mktemp) && sleep 0.02 && echo ready || exit
sh -c "$0" >&2
echo $?
show() { printf '%s %s\\n' "$(printf %s "$1" | base64 -w0)" "$2"; }
(cd "$1" && find . -type f) | while IFS= read -r f; do [ -f "$f" ] || show "$f" -; done
{ find . -type f -cnewer "$stamp"; find . -type f | while IFS= read -r f; do [ -e "$1/$f" ] || printf '%s\\n' "$f"; done; } |
  sort -u | while IFS= read -r f; do grep -qI "" "$f" || [ ! -s "$f" ] && show "$f" "$(base64 -w0 "$f")"; done
rm -f "$stamp"
`;

function readChanges(lines: readonly string[]): [path: string, text: string | null][] {
  return lines.flatMap((line): [string, string | null][] => {
    const [name = "", content] = line.split(" ");
    const path = Buffer.from(name, "base64").toString();
    if (content === undefined) return [];
    const bytes = Buffer.from(content, "base64");
    return content === "-" ? [[path, null]] : isUtf8(bytes) ? [[path, bytes.toString()]] : [];
  });
}

export function commandRunner(options: WorkspaceOptions & { timeout: number }): RunCommand {
  const sandbox = openSandbox(options.sandbox);
  const { mounts: tools, PATH } = toolchain(options);
  const inSlot = pLimit(options.concurrency);

  const run: RunCommand = async (workspace, command, signal) => {
    signal.throwIfAborted();
    // With nothing to protect, this only makes the copy readable inside the sandbox.
    if (sandbox.confined) await workspace.lock(() => false);
    const running = sandbox.start({
      argv: ["sh", "-c", script, command, sandbox.confined ? source : workspace.root],
      mounts: [...tools, { source: workspace.root, target: source }],
      env: { PATH, ...options.env },
      limits: options,
      timeout: options.timeout,
      signal,
    });
    let room = options.outputMb * 2 ** 20;
    const [records, output] = [running.child.stdout, running.child.stderr].map((stream) => {
      const chunks: Buffer[] = [];
      stream.on("data", (chunk: Buffer) => {
        room -= chunk.length;
        if (room < 0) running.kill();
        else chunks.push(Buffer.from(chunk));
      });
      return chunks;
    }) as [Buffer[], Buffer[]];
    running.child.stdin.end();
    const { timedOut } = await running.done;
    signal.throwIfAborted();
    const printed = Buffer.concat(output).toString();
    const [ready, status, ...changes] = Buffer.concat(records).toString().split("\n");
    if (ready !== "ready")
      throw new Fault(`the sandbox could not be set up: ${excerpt(printed) || "no message"}`);
    if (!timedOut && room >= 0)
      return { report: `exit status ${status}\n${printed}`, changed: readChanges(changes) };
    const why = timedOut
      ? `ran for over ${options.timeout} s`
      : `printed or wrote over ${options.outputMb} MB`;
    throw new Error(`the command ${why}, so it was stopped and its changes were undone\n${printed}`);
  };
  return (workspace, command, signal) => inSlot(run, workspace, command, signal);
}
