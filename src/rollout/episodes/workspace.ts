// A private copy of a folder as an environment. The model reads and edits it through tools, and runs commands on it
// in the sandbox. What it changed is the episode's result, which the `command` reward then tests.

import { realpathSync, statSync } from "node:fs";
import { z } from "zod";
import { InputError } from "../../base/errors.js";
import type { WorkspaceOptions } from "../../config/episodes.js";
import type { Row } from "../../data/types.js";
import { addRowFiles, sourceOf } from "../../verify/command/grade.js";
import { globMatcher, inside, Workspace } from "../../verify/command/workspace.js";
import type { OwnSession, StartSession } from "./loop.js";
import type { OwnTool } from "./toolbox.js";
import { commandRunner, type RunCommand } from "./workspace-command.js";

/** The new text of each file that changed, or null where it was removed. */
export type Changes = Record<string, string | null>;

function tool<Shape extends z.ZodRawShape>(
  description: string,
  shape: Shape,
  execute: (args: z.output<z.ZodObject<Shape>>, signal: AbortSignal) => Promise<string>,
): OwnTool {
  return {
    description,
    inputSchema: z.object(shape),
    timesItself: true,
    execute: (args, { signal }) => execute(args as z.output<z.ZodObject<Shape>>, signal),
  };
}

/** The copy as the `command` reward makes it: the row may name a folder inside the workspace, and add files. */
async function copyFor(row: Row, root: string): Promise<Workspace> {
  const workspace = await Workspace.copy(sourceOf(row, root));
  try {
    await addRowFiles(workspace, row);
    return workspace;
  } catch (error) {
    await workspace.remove();
    throw error;
  }
}

function sessionOf(
  workspace: Workspace,
  isProtected: (path: string) => boolean,
  run: RunCommand,
): OwnSession {
  const changes = new Map<string, string | null>();
  const write = async (given: string, text: string | null): Promise<string> => {
    const path = inside(given);
    if (path === undefined || /\p{Cc}|^\s|\s$/u.test(path))
      throw new Error(`${given} is no path inside the workspace`);
    if (isProtected(path)) throw new Error(`${path} is protected, and can't be changed`);
    await workspace.write(path, text ?? undefined);
    changes.set(path, text);
    return `Wrote ${path}.`;
  };
  const path = z.string();
  const tools = {
    read_file: tool("Returns a file's text.", { path }, (args) => workspace.read(args.path)),
    write_file: tool("Creates or replaces a file.", { path, content: z.string() }, (args) =>
      write(args.path, args.content),
    ),
    edit_file: tool(
      "Replaces the one place in a file where `old` stands with `new`.",
      { path, old: z.string().min(1), new: z.string() },
      async (args) => {
        const parts = (await workspace.read(args.path)).split(args.old);
        if (parts.length !== 2)
          throw new Error(`old stands ${parts.length - 1} times in ${args.path}, and must stand once`);
        return write(args.path, parts.join(args.new));
      },
    ),
    run: tool(
      "Runs a shell command in the workspace, and returns its output.",
      { command: z.string() },
      async (args, signal) => {
        const { report, changed } = await run(workspace, args.command, signal);
        const notes: string[] = [];
        for (const [file, text] of changed)
          await write(file, text).catch((error: Error) => notes.push(`Undone: ${error.message}`));
        return [...notes.slice(0, 5), report].join("\n");
      },
    ),
  };
  return { tools, result: () => ({ files: Object.fromEntries(changes) }), close: () => workspace.remove() };
}

export function workspaceSessions(options: WorkspaceOptions, toolTimeout: number): StartSession {
  if (!statSync(options.workspace, { throwIfNoEntry: false })?.isDirectory())
    throw new InputError(`environment.workspace: ${options.workspace} is not a folder`);
  const root = realpathSync(options.workspace);
  const run = commandRunner({ ...options, timeout: options.timeout ?? toolTimeout });
  const isProtected = globMatcher(options.protect);
  return async ({ row }) => sessionOf(await copyFor(row, root), isProtected, run);
}

/** Changes as a response that the `command` reward takes: a fenced diff that replaces each file whole. */
export function asPatch(changes: Changes): string {
  const patches = Object.entries(changes).map(([path, text]) => {
    if (text === null) return `--- a/${path}\n+++ /dev/null\n@@\n`;
    const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n");
    const ending = text === "" || text.endsWith("\n") ? "" : "\\ No newline at end of file\n";
    return `--- /dev/null\n+++ b/${path}\n@@\n${lines.map((line) => `+${line}\n`).join("")}${ending}`;
  });
  return `\`\`\`diff\n${patches.join("") || "--- /dev/null\n+++ /dev/null\n@@\n"}\`\`\``;
}
