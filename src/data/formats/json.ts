// JSON Lines, one JSON array, or indented objects one after another. The content decides, not the file's name.
import { range } from "../../base/arrays.js";
import { InputError, messageOf } from "../../base/errors.js";
import { isRecord } from "../../base/objects.js";
import { parseExactJson } from "./exact-json.js";
import type { Entries, Entry } from "./types.js";
import { longestRow } from "./types.js";

const code = { newline: 10, quote: 34, openList: 91, backslash: 92, closeList: 93, open: 123, close: 125 };

/** Finds where each row's object starts and ends, and leaves what is inside it to the JSON parser. */
class RowScanner {
  #line = 1;
  #rowLine = 1;
  #depth = 0;
  #inString = false;
  #escaped = false;
  #inList = false;
  /** In a comment or a Markdown fence between rows, which lasts to the end of its line. */
  #inNote = false;
  /** The text of the current row from earlier pieces. */
  #held = "";

  constructor(readonly name: string) {}

  #fail(line: number, cause: string): never {
    throw new InputError(`${this.name}:${line}: ${cause}`);
  }

  #parse(text: string): Entry {
    try {
      return { value: parseExactJson(text), line: this.#rowLine };
    } catch (error) {
      return this.#fail(this.#rowLine, `the row is not valid JSON (${messageOf(error)}). Mend or remove it.`);
    }
  }

  #between(character: string): void {
    if (character === (this.#inList ? "]" : "[")) this.#inList = !this.#inList;
    else if ("/#`".includes(character)) this.#inNote = true;
    else if (character !== "," && character !== "\x1a" && character.trim() !== "") {
      const found = JSON.stringify(character);
      this.#fail(
        this.#line,
        `expected a row such as {"prompt": "...", "answer": "..."}, but found ${found}.`,
      );
    }
  }

  /** Adds the rows that end in this piece to `entries`. */
  scan(piece: string, entries: Entry[]): void {
    let start = 0;
    for (let index = 0; index < piece.length; index++) {
      const character = piece.charCodeAt(index);
      if (character === code.newline) {
        if (this.#inString) {
          this.#fail(
            this.#line,
            "a string is not closed on its line. Write a line break inside text as \\n.",
          );
        }
        this.#line++;
        this.#inNote = false;
      } else if (this.#inNote) continue;
      else if (this.#inString) {
        if (this.#escaped) this.#escaped = false;
        else if (character === code.backslash) this.#escaped = true;
        else if (character === code.quote) this.#inString = false;
      } else if (this.#depth === 0 && character !== code.open) this.#between(piece.charAt(index));
      else if (character === code.quote) this.#inString = true;
      else if (character === code.open || character === code.openList) {
        if (this.#depth++ > 0) continue;
        start = index;
        this.#rowLine = this.#line;
      } else if ((character === code.close || character === code.closeList) && --this.#depth === 0) {
        entries.push(this.#parse(this.#held + piece.slice(start, index + 1)));
        this.#held = "";
      }
    }
    if (this.#depth > 0) this.#held += piece.slice(start);
    if (this.#held.length > longestRow) {
      this.#fail(this.#rowLine, "the row is longer than 64 MB. Is a closing brace missing?");
    }
  }

  end(): void {
    if (this.#depth > 0)
      this.#fail(this.#rowLine, "the row is never closed. Is it cut short, or a brace missing?");
    if (this.#inList) this.#fail(this.#line, "the list of rows is never closed. Is the file cut short?");
  }
}

const wrapperKeys = /^(data|rows|examples|items|records|problems|questions|samples|instances|train|test)$/i;

function isRowList(value: unknown): value is Record<string, unknown>[] {
  return Array.isArray(value) && value.length > 0 && value.every((row) => isRecord(row) && !("role" in row));
}

/** The rows of a file that is one object: `{"data": [...]}`, columns as pandas writes them, or one row. */
function unwrap(name: string, entry: Entry, isPromptColumn: (column: string) => boolean): Entry[] {
  if (!isRecord(entry.value)) return [entry];
  const columns = Object.entries(entry.value);
  const prompt = columns.find(([column]) => isPromptColumn(column))?.[1];
  const numbered = (rows: unknown[]): Entry[] => rows.map((value, index) => ({ value, line: index + 1 }));
  if (prompt === undefined) {
    const lists = columns.filter(([key, value]) => wrapperKeys.test(key) && isRowList(value));
    if (lists.length > 1) {
      const keys = lists.map(([key]) => key).join(", ");
      throw new InputError(`${name}: holds several lists of rows (${keys}). Save each in a file of its own.`);
    }
    const rows = lists[0]?.[1];
    return isRowList(rows) ? numbered(rows) : [entry];
  }
  const cells = typeof prompt === "object" && prompt !== null ? Object.entries(prompt) : [];
  const isColumn = cells.length > 0 && cells.every(([key, cell]) => /^\d+$/.test(key) && !isRecord(cell));
  const lengthOf = (value: unknown): number =>
    typeof value === "object" ? Object.keys(value ?? {}).length : -1;
  if (!isColumn || columns.some(([, value]) => lengthOf(value) !== cells.length)) return [entry];
  const lists = columns.map(([column, value]) => [column, Object.values(value ?? {})] as const);
  return numbered(
    range(cells.length).map((row) => Object.fromEntries(lists.map(([key, list]) => [key, list[row]]))),
  );
}

export async function* readJsonRows(
  name: string,
  text: AsyncIterable<string>,
  isPromptColumn: (column: string) => boolean,
): Entries {
  const scanner = new RowScanner(name);
  let entries: Entry[] = [];
  let several = false;
  try {
    for await (const piece of text) {
      scanner.scan(piece, entries);
      // The first object waits for a second, since alone it may be a wrapper around the rows.
      several ||= entries.length > 1;
      if (!several) continue;
      const ready = entries;
      entries = [];
      yield ready;
    }
    scanner.end();
  } catch (error) {
    yield entries;
    throw error;
  }
  yield entries.flatMap((entry) => unwrap(name, entry, isPromptColumn));
}
