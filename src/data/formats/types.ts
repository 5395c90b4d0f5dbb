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

/** Hears what reading a source passed over or guessed. */
export interface Notes {
  /** Only a source's first warning of each `kind` is shown. */
  warn(kind: string, message: string): void;
  /** Counts lines that hold something, but are no rows. */
  skip(lines: number): void;
}

export interface FileOptions {
  notes: Notes;
  /** In a JSON file that holds several lists of rows, the key of the one to read. */
  split?: string;
  /** The rows are for evaluation, so a list named `train` is no safe guess. */
  heldOut?: boolean;
  /** The other columns are dropped later, so a reader may leave them out. */
  keeps?: (column: string) => boolean;
}
