// Numbers and paths as people read them.
import { relative } from "node:path";

export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** A path that can be pasted into a shell: relative if it lies below the working folder, and quoted if need be. */
export function shellPath(path: string): string {
  const near = relative(".", path) || ".";
  const shown = near.startsWith("..") || near.startsWith("-") ? path : near;
  return /^[\w./@%+=:,-]+$/.test(shown) ? shown : `'${shown.replaceAll("'", `'\\''`)}'`;
}

/** How to start this CLI again: by its name, or through npx under `npm start`. */
export const commandName = process.env.npm_command ? "npx rlvr" : "rlvr";
