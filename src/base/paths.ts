import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";

/** A file of this package. `src/` and `dist/` lie at the same depth, so this holds for both. */
export function packagePath(...parts: string[]): string {
  return join(fileURLToPath(new URL("../..", import.meta.url)), ...parts);
}

/** A path in the user's cache: `RLVR_CACHE`, or `rlvr-ts` under the XDG cache folder. */
export function cachePath(...parts: string[]): string {
  const { RLVR_CACHE, XDG_CACHE_HOME } = process.env;
  return join(RLVR_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "rlvr-ts"), ...parts);
}

/** `text` with each absolute path of a file or folder written from the working folder, for what may be shared. */
export function withRelativePaths(text: string): string {
  return text.replace(/(?<![\w:/.~])(?:\/[^\s/:"'`,;()?]+){2,}/g, (found) => {
    const path = found.replace(/\.+$/, "");
    return existsSync(path) ? (relative(".", path) || ".") + found.slice(path.length) : found;
  });
}

/** A path that can be pasted into a shell: relative if it lies below the working folder, and quoted if need be. */
export function shellPath(path: string): string {
  const near = relative(".", path) || ".";
  const shown = near.startsWith("..") || near.startsWith("-") ? path : near;
  return /^[\w./@%+=:,-]+$/.test(shown) ? shown : `'${shown.replaceAll("'", `'\\''`)}'`;
}
