// A stored file holds its paths relative to its own folder, so that a project can be moved or copied. Its field
// `relativePaths` lists which of its values are such paths.

import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { writeJson } from "../base/files.js";
import { isRecord, mapValues } from "../base/objects.js";

/** Where the folder was last written. A run that is moved without its inputs finds them from there. */
const locationFile = ".location";

export function isLocationFile(name: string): boolean {
  return name === locationFile;
}

type Stored = Record<string, unknown> & { relativePaths?: string[] };

/** Changes each text inside `value`. A pointer names its place, as in `#/config/data`. */
function mapTexts(value: unknown, change: (text: string, pointer: string) => string, pointer = "#"): unknown {
  if (typeof value === "string") return change(value, pointer);
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, change, `${pointer}/${index}`));
  return isRecord(value)
    ? mapValues(value, (item, key) => mapTexts(item, change, `${pointer}/${key}`))
    : value;
}

/** A data source may have options after its path. */
export function pathExists(path: string): boolean {
  return existsSync(path) || existsSync(path.replace(/\?.*/s, ""));
}

/** `value` with each text that `isPath` written from `folder`. */
export function withPortablePaths(value: object, folder: string, isPath: (text: string) => boolean): Stored {
  const relativePaths: string[] = [];
  const portable = mapTexts(value, (text, pointer) => {
    if (!isAbsolute(text) || !isPath(text)) return text;
    relativePaths.push(pointer);
    return relative(folder, text) || ".";
  }) as Stored;
  return relativePaths.length > 0 ? { ...portable, relativePaths } : portable;
}

/** Writes JSON in which `inputs`, and whatever lies in the file's own folder, are relative. */
export function writePortable(file: string, value: object, inputs: readonly string[] = []): void {
  const folder = resolve(dirname(file));
  const isInput = (text: string): boolean => inputs.includes(text);
  const isInside = (text: string): boolean => text === folder || text.startsWith(folder + sep);
  const real = realpathSync(folder);
  const inRealFolder = mapTexts(value, (text) =>
    isInside(text) ? real + text.slice(folder.length) : text,
  ) as object;
  writeJson(
    file,
    withPortablePaths(inRealFolder, real, (text) => isInput(text) || `${text}${sep}`.startsWith(real + sep)),
  );
  if (inputs.length > 0) writeFileSync(join(folder, locationFile), real);
}

/** Where `folder` was last written, and where the pipeline or study around it was, which may be more recent. */
function earlierPlaces(folder: string): string[] {
  return [folder, dirname(folder), dirname(dirname(folder))].flatMap((holder) => {
    const location = join(holder, locationFile);
    return existsSync(location) ? [join(readFileSync(location, "utf8"), relative(holder, folder))] : [];
  });
}

/** What `file` holds, with absolute paths again. */
export function withAbsolutePaths({ relativePaths = [], ...stored }: Stored, file: string): Stored {
  if (relativePaths.length === 0) return stored;
  const folder = dirname(realpathSync(file));
  const places = [folder, ...earlierPlaces(folder)];
  return mapTexts(stored, (text, pointer) => {
    if (!relativePaths.includes(pointer)) return text;
    const paths = places.map((place) => resolve(place, text));
    return (text.startsWith("..") && paths.find(pathExists)) || resolve(folder, text);
  }) as Stored;
}

export function forgetLocation(folder: string): void {
  rmSync(join(folder, locationFile), { force: true });
}
