/** A row as its file holds it, before its columns are recognised. */
export interface Entry {
  value: unknown;
  /** Its first line, from 1. In a file without lines, its number. */
  line: number;
}

/** Rows come a piece of the file at a time: memory stays flat, and no row costs a turn of the event loop. */
export type Entries = AsyncIterable<Entry[]>;

/** The most characters in one row. A quote or bracket left open is reported here, not when memory runs out. */
export const longestRow = 2 ** 26;

/** What a reader must know about column names to find the rows in a file. */
export interface KnownColumns {
  isKnown(column: string): boolean;
  isPrompt(column: string): boolean;
  /** It holds a list or an object, which a table's cell gives as JSON. */
  isStructured(column: string): boolean;
}
