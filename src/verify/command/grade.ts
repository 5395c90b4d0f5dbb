import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import pLimit from "p-limit";
import { codeOf, InputError, messageOf } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import type { Row } from "../../data/types.js";
import type { Check } from "../built-in.js";
import { cellText, fillTemplate, structured } from "../cells.js";
import { codeBlocks } from "../code/source.js";
import { isSystemPath, type Mount } from "../sandbox/bubblewrap.js";
import { excerpt, type Launch, openSandbox, type Sandbox, SYSTEM_PATH } from "../sandbox/sandbox.js";
import type { RewardInput, Verdict } from "../types.js";
import type { CommandOptions } from "./options.js";
import { applyHunks, parsePatch, Rejection } from "./patch.js";
import { globMatcher, inside, Workspace } from "./workspace.js";

const MAX_RESPONSE = 1_000_000;
const SOURCE = "/source";
/** Printed once the sandbox is ready. What fails before it is no fault of the completion's. */
const READY = "ready\n";

function folderAt(path: string, what: string): string {
  if (!existsSync(path) || !statSync(path).isDirectory())
    throw new InputError(`${what} ${path} is not a folder (looked for ${resolve(path)})`);
  return realpathSync(path);
}

/** A row may choose a folder inside the workspace, and no other: data doesn't get to name host paths. */
export function sourceOf(row: Row, workspace: string | undefined): string | undefined {
  if (!workspace || typeof row.workspace !== "string" || !row.workspace) return workspace;
  const folder = folderAt(join(workspace, row.workspace), "the row's workspace");
  if (!`${folder}/`.startsWith(`${workspace}/`))
    throw new InputError(`the row's workspace ${row.workspace} is outside ${workspace}`);
  return folder;
}

export async function addRowFiles(workspace: Workspace, row: Row): Promise<void> {
  const files = structured(row.files);
  for (const [path, text] of Object.entries(isRecord(files) ? files : {})) {
    if (typeof text !== "string") continue;
    await workspace.write(path, text).catch((error) => {
      throw new InputError(`the row's files: ${messageOf(error)}`);
    });
  }
}

/** Every fenced block that is a diff; or the last fenced block that isn't a transcript; or the whole response. */
function codeIn(response: string, patch: boolean): string {
  const blocks = codeBlocks(response);
  if (patch) {
    const diffs = blocks.filter(({ code }) => /^\+\+\+ /m.test(code)).map(({ code }) => code);
    return diffs.join("") || response;
  }
  const code =
    blocks.findLast(({ tag }) => !/^(?:console|output|text|sh|bash|shell)$/.test(tag)) ?? blocks.at(-1);
  return code?.code ?? response;
}

/** Changes to protected files are left out, which comes to the same as restoring the files afterwards. */
async function applyPatch(
  workspace: Workspace,
  diff: string,
  isProtected: (path: string) => boolean,
): Promise<void> {
  for (const file of parsePatch(diff)) {
    const { from, to } = file;
    if ([from, to].some((path) => path !== undefined && isProtected(inside(path) ?? ""))) continue;
    const text = applyHunks(from === undefined ? "" : await workspace.read(from), file);
    if (from !== undefined && from !== to) await workspace.write(from);
    if (to !== undefined) await workspace.write(to, text);
  }
}

async function capture(
  sandbox: Sandbox,
  launch: Launch,
  maxBytes: number,
): Promise<{ code: number | null; timedOut: boolean; flooded: boolean; output: string }> {
  const running = sandbox.start(launch);
  const chunks: Buffer[] = [];
  let size = 0;
  for (const stream of [running.child.stdout, running.child.stderr]) {
    stream.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxBytes) running.kill();
      else chunks.push(Buffer.from(chunk));
    });
  }
  running.child.stdin.end();
  const ending = await running.done;
  launch.signal?.throwIfAborted();
  return { ...ending, flooded: size > maxBytes, output: Buffer.concat(chunks).toString() };
}

function judge(result: Awaited<ReturnType<typeof capture>>, options: CommandOptions): Verdict {
  if (!result.output.startsWith(READY))
    return {
      score: null,
      reason: `the sandbox could not be set up: ${excerpt(result.output) || "no message"}`,
    };
  const output = result.output.slice(READY.length);
  const fail = (why: string, evidence = output.trimEnd().slice(-200)): Verdict => ({
    score: 0,
    reason: excerpt(evidence ? `${why}: ${evidence}` : why),
  });
  if (result.timedOut) return fail(`timeout after ${options.timeout} s`);
  if (result.flooded) return fail(`printed more than ${options.outputMb} MB`, "");
  if (result.code !== 0) return fail(`exit status ${result.code ?? "unknown"}`);
  const refused = options.reject === undefined ? null : new RegExp(options.reject, "m").exec(output);
  if (refused) return fail("the output matches reject", output.slice(refused.index, refused.index + 200));
  if (options.expect !== undefined && !new RegExp(options.expect, "m").test(output))
    return fail("the output does not match expect");
  return { score: 1, reason: "the command passed" };
}

/** The user's folders, and the Node that runs this, which version managers keep outside /usr. */
export function toolchain(options: Pick<CommandOptions, "mounts">): { mounts: Mount[]; PATH: string } {
  const folders = options.mounts.map((path) => ({
    source: folderAt(path, "the mount"),
    target: resolve(path),
  }));
  const node = isSystemPath(process.execPath) ? [] : [{ source: process.execPath, target: process.execPath }];
  const bins = [
    ...folders.map(({ target }) => join(target, "bin")),
    ...node.map(({ target }) => dirname(target)),
  ];
  return { mounts: [...node, ...folders], PATH: [...bins, SYSTEM_PATH].join(":") };
}

/** A command that isn't there would otherwise score every completion 0. */
async function requireProgram(sandbox: Sandbox, base: Omit<Launch, "argv">, command: string): Promise<void> {
  const program = /^(?:\/[\w./+-]+|\w[\w.+-]*)(?=\s|$)/.exec(command)?.[0];
  if (!program) return;
  const argv = ["sh", "-c", 'command -v "$0"', program];
  const { code, output } = await capture(sandbox, { ...base, argv, timeout: 60 }, 2 ** 20);
  if (code === 0) return;
  throw new InputError(
    `The command reward can't run ${program}${output ? ` (${excerpt(output)})` : ""}. ` +
      'The sandbox sees only /usr: install it there, or add the folder that holds its bin/ to "mounts".',
  );
}

export async function createCommandCheck(options: CommandOptions): Promise<Check> {
  const sandbox = openSandbox(options.sandbox);
  const root = options.workspace === undefined ? undefined : folderAt(options.workspace, "the workspace");
  const isProtected = globMatcher(options.protect);
  const { file, template = "{{completion}}" } = options;
  if (file !== undefined && (!inside(file) || isProtected(inside(file) ?? "")))
    throw new InputError(`file: ${file} must be a relative path inside the workspace, and not protected`);
  const { mounts, PATH } = toolchain(options);
  const base = { limits: options, mounts, env: { PATH, ...options.env }, timeout: options.timeout };
  await requireProgram(sandbox, base, options.command);

  async function run({ response, row, signal }: RewardInput, workspace: Workspace): Promise<Verdict> {
    // All that can be wrong with the row comes first, so that a null never depends on the completion.
    await addRowFiles(workspace, row);
    const env: Record<string, string> = { ...base.env };
    for (const column of options.columns)
      env[`ROW_${column.toUpperCase().replace(/\W/g, "_")}`] = cellText(row, column);
    const code = codeIn(response.slice(0, MAX_RESPONSE), options.patch);
    const text = fillTemplate(template, (name) => (name === "completion" ? code : cellText(row, name)));

    if (response.length > MAX_RESPONSE)
      throw new Rejection(`the response is longer than ${MAX_RESPONSE} characters`);
    if (!code.trim()) throw new Rejection("the response is empty");
    const forbidden = options.forbid === undefined ? null : new RegExp(options.forbid, "m").exec(code);
    if (forbidden) throw new Rejection(`the code holds forbidden text: ${forbidden[0]}`);
    if (file === undefined) await applyPatch(workspace, code, isProtected);
    else await workspace.write(file, text);

    const locked = sandbox.confined ? await workspace.lock(isProtected) : [];
    const script = `exec 2>&1; cp -RP "$1/." . && printf '${READY}' && exec sh -c "$0"`;
    const argv = ["sh", "-c", script, options.command, sandbox.confined ? SOURCE : workspace.root];
    const all = [...mounts, { source: workspace.root, target: SOURCE }, ...locked];
    const result = await capture(
      sandbox,
      { ...base, argv, env, mounts: all, signal },
      options.outputMb * 2 ** 20,
    );
    return { ...judge(result, options), answer: code };
  }

  const inSlot = pLimit(options.concurrency);
  return {
    score: (input) =>
      inSlot(async () => {
        input.signal.throwIfAborted();
        let workspace: Workspace | undefined;
        try {
          workspace = await Workspace.copy(sourceOf(input.row, root));
          return await run(input, workspace);
        } catch (error) {
          input.signal.throwIfAborted();
          const isRowOrDisk = error instanceof InputError || !workspace || codeOf(error) === "ENOSPC";
          return { score: isRowOrDisk ? null : 0, reason: excerpt(messageOf(error)) };
        } finally {
          await workspace?.remove();
        }
      }),
  };
}
