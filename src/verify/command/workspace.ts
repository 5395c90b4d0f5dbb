// A private copy of the workspace for one completion. The user's own folder is only ever read.

import {
  cp,
  lchown,
  lstat,
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  rename,
  rm,
  writeFile,
} from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, posix } from "node:path";
import { codeOf } from "../../base/errors.js";
import { globPattern } from "../../base/regexp.js";
import { isRoot, type Mount, NOBODY, WORK } from "../sandbox/bubblewrap.js";
import { Rejection } from "./patch.js";

/** `path` in its plainest form, or undefined if it leaves the folder that it is relative to. */
export function inside(path: string): string | undefined {
  const plain = posix.normalize(path).replace(/\/$/, "");
  return /^(?:\/|\.\.(?:\/|$)|\.?$)|\0/.test(plain) ? undefined : plain;
}

/** As in .gitignore: a glob without a slash matches at any depth, and a folder covers all that is in it. */
export function globMatcher(globs: string[]): (path: string) => boolean {
  const patterns = globs.map((glob) => {
    const bare = glob.replace(/\/(?:\*\*)?$/, "");
    const body = globPattern(bare.replace(/^\.?\//, ""));
    return new RegExp(`${glob.replace(/\/$/, "").includes("/") ? "^" : "(?:^|/)"}${body}(?:/|$)`, "s");
  });
  return (path) => patterns.some((pattern) => pattern.test(path));
}

export class Workspace {
  private constructor(private readonly stage: string) {}

  /** The copy. */
  get root(): string {
    return join(this.stage, "files");
  }

  /** `.git` stays behind: its history may hold the solution, and its config a token. */
  static async copy(source: string | undefined): Promise<Workspace> {
    const workspace = new Workspace(await mkdtemp(join(tmpdir(), "rlvr-workspace-")));
    try {
      await mkdir(workspace.root);
      const filter = (path: string): boolean => basename(path) !== ".git";
      if (source) await cp(source, workspace.root, { recursive: true, verbatimSymlinks: true, filter });
      return workspace;
    } catch (error) {
      await workspace.remove();
      throw error;
    }
  }

  /** These writes happen outside the sandbox, so they must not follow a link. */
  private async locate(path: string): Promise<string> {
    const plain = inside(path);
    if (!plain) throw new Rejection(`${path} is outside the workspace`);
    for (let part = plain; part !== "."; part = dirname(part)) {
      const stats = await lstat(join(this.root, part)).catch(() => undefined);
      if (stats?.isSymbolicLink()) throw new Rejection(`${part} is a symbolic link`);
    }
    return join(this.root, plain);
  }

  async read(path: string): Promise<string> {
    return readFile(await this.locate(path), "utf8").catch(() => {
      throw new Rejection(`${path} is not a file of the workspace`);
    });
  }

  /** Without text, removes the file. */
  async write(path: string, text?: string): Promise<void> {
    const file = await this.locate(path);
    try {
      await mkdir(dirname(file), { recursive: true });
      await (text === undefined ? rm(file, { force: true }) : writeFile(file, text));
    } catch (error) {
      // A full disk is no fault of the completion's.
      if (codeOf(error) === "ENOSPC") throw error;
      throw new Rejection(`${path} can't be written (${codeOf(error)})`);
    }
  }

  /**
   * Moves what is protected out of the copy, and returns mounts that put it back read-only, so that the
   * completion can't change it while it runs either.
   */
  async lock(isProtected: (path: string) => boolean): Promise<Mount[]> {
    const mounts: Mount[] = [];
    const visit = async (folder: string): Promise<void> => {
      for (const entry of await readdir(join(this.root, folder), { withFileTypes: true })) {
        const path = join(folder, entry.name);
        if (isProtected(path) && !entry.isSymbolicLink()) {
          const source = join(this.stage, `protected-${mounts.length}`);
          await rename(join(this.root, path), source);
          mounts.push({ source, target: join(WORK, path) });
        } else if (entry.isDirectory()) await visit(path);
      }
    };
    if (isRoot()) await handOver(this.root);
    await visit("");
    return mounts;
  }

  remove(): Promise<void> {
    return rm(this.stage, { recursive: true, force: true });
  }
}

/** Root's sandbox runs as nobody, who must be able to read the copy whatever its modes. */
async function handOver(folder: string): Promise<void> {
  await lchown(folder, NOBODY, NOBODY);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    await (entry.isDirectory() ? handOver(path) : lchown(path, NOBODY, NOBODY));
  }
}
