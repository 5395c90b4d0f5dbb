// JSON Lines files that a program appends to, and that a kill may leave with half a last line.

import {
  appendFileSync,
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  readFileSync,
  readSync,
  writeFileSync,
} from "node:fs";
import { codeOf, InputError } from "./errors.js";
import { replaceFile } from "./files.js";
import { toJson } from "./json.js";

function serialise(records: readonly unknown[]): string {
  return records.map((record) => `${toJson(record)}\n`).join("");
}

export function appendLines(file: string, records: readonly unknown[]): void {
  appendFileSync(file, serialise(records));
}

export function writeLines(file: string, records: readonly unknown[]): void {
  replaceFile(file, (temporary) => writeFileSync(temporary, serialise(records)));
}

/** The complete lines. A missing file has none. */
export function readLines<T>(file: string): T[] {
  let text: string;
  try {
    text = readFileSync(file, "utf8");
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  }
  return text
    .split("\n")
    .slice(0, -1)
    .map((line, index) => {
      try {
        return JSON.parse(line) as T;
      } catch {
        throw new InputError(`${file}:${index + 1} is damaged. Restore the file, or delete that line.`);
      }
    });
}

/** The last complete line, without reading all of a long file. */
export function readLastLine<T>(file: string): T | undefined {
  if (!existsSync(file)) return undefined;
  const descriptor = openSync(file, "r");
  try {
    const { size } = fstatSync(descriptor);
    const tail = Buffer.alloc(Math.min(size, 65_536));
    readSync(descriptor, tail, 0, tail.length, size - tail.length);
    return JSON.parse(tail.toString().split("\n").slice(1).at(-2) ?? "") as T;
  } catch {
    // The tail held no whole line, or a damaged one, which this names.
    return readLines<T>(file).at(-1);
  } finally {
    closeSync(descriptor);
  }
}
