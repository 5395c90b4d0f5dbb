// JSON Lines, one JSON array, or indented objects one after another. The content decides, not the file's name.
import { InputError, messageOf } from "../../base/errors.js";
import { parseExactJson } from "./exact-json.js";
import { notWrapped, unwrap } from "./json-wrapper.js";
import type { Entries, Entry, FileOptions, KnownColumns } from "./types.js";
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

export async function* readJsonRows(
  name: string,
  text: AsyncIterable<string>,
  known: KnownColumns,
  options: FileOptions,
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
      if (options.split !== undefined) throw notWrapped(name);
      yield ready;
    }
    scanner.end();
  } catch (error) {
    yield entries;
    throw error;
  }
  yield entries.flatMap((entry) => unwrap(name, entry, known, options));
}
