// Results go to stdout; progress and warnings go to stderr.
import { at } from "../base/arrays.js";

/** Model or user text with its control characters made visible, so that it can't drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

/** `printable` text on one line of at most `width` characters. */
export function excerpt(text: string, width: number): string {
  const characters = [...printable(text.replace(/\s+/g, " ").trim())];
  return characters.length <= width ? characters.join("") : `${characters.slice(0, width - 1).join("")}…`;
}

/** A paragraph as indented lines. */
export function wrapped(text: string): string {
  return text.replace(/(?=\S)(.{1,96}|\S+)(?:\s+|$)/g, "  $1\n").trimEnd();
}

/** Aligned columns. The first row is the header. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths = at(rows, 0).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: readonly string[]): string =>
    row.map((cell, column) => cell.padEnd(at(widths, column))).join("  ");
  return rows.map((row) => line(row).trimEnd()).join("\n");
}

const clearLine = process.stderr.isTTY ? "\r\x1b[K" : "";

/** A line that stays. */
export function note(message: string): void {
  process.stderr.write(`${clearLine}${printable(message)}\n`);
}

export function warn(message: string): void {
  note(`warning: ${message}`);
}

let lastStatus = 0;

/** A line that the next one replaces. In a log file, one is kept every five seconds. */
export function status(message: string): void {
  if (process.stderr.isTTY) {
    process.stderr.write(clearLine + excerpt(message, (process.stderr.columns || 80) - 1));
  } else if (Date.now() - lastStatus > 5000) {
    lastStatus = Date.now();
    note(message);
  }
}

/** Prints a result. */
export function print(text: string): void {
  process.stderr.write(clearLine);
  process.stdout.write(`${text}\n`);
}
