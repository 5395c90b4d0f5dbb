// One pass over a source: its records become rows, and the user hears of whatever was passed over or guessed.
import { isRecord, pick } from "../base/objects.js";
import { among, ColumnFinder } from "./columns.js";
import type { Notes } from "./formats/types.js";
import { type LayoutOptions, rowMaker } from "./layout.js";
import { originsOf } from "./origins.js";
import type { Row } from "./types.js";
import { type UseOptions, unusedChecker } from "./unused.js";

export interface SourceSummary {
  name: string;
  rows: number;
  /** Lines that hold something but are no rows, such as titles and totals. */
  skipped: number;
  /** From each field of the first row, such as `prompt`, to the columns that it came from. */
  fields: Record<string, string[]>;
  /** The first row's other columns, which only rewards can read. */
  otherColumns: string[];
}

export interface ReadingOptions extends LayoutOptions, UseOptions {
  /** Hears of each kind of doubt once for each source. */
  onWarning?: (message: string) => void;
  /** Hears of each source that has been read to its end, or to its limit. */
  onSource?: (summary: SourceSummary) => void;
}

export class SourceReading implements Notes {
  /** Undefined if every column is kept. */
  readonly keeps: ((column: string) => boolean) | undefined;
  readonly #summary: SourceSummary;
  readonly #warned = new Set<string>();
  readonly #makeRow: ReturnType<typeof rowMaker>;
  readonly #checkUnused: ReturnType<typeof unusedChecker> | undefined;

  constructor(
    name: string,
    private readonly options: ReadingOptions,
    private readonly keepColumns?: readonly string[],
  ) {
    const named = keepColumns && [...keepColumns, ...Object.values(options.columns ?? {})];
    this.keeps = named && among(named.flatMap((path) => [path, path.replace(/\..*/s, "")]));
    this.#summary = { name, rows: 0, skipped: 0, fields: {}, otherColumns: [] };
    this.#makeRow = rowMaker(options);
    this.#checkUnused = options.onWarning && unusedChecker(options, this);
  }

  warn(kind: string, message: string): void {
    if (!this.#warned.has(kind)) this.options.onWarning?.(message);
    this.#warned.add(kind);
  }

  skip(lines: number): void {
    this.#summary.skipped += lines;
  }

  toRow(given: unknown, place: string): Row {
    const record = this.keeps && isRecord(given) ? pick(given, this.keeps) : given;
    const isFirst = this.#summary.rows++ === 0;
    if (isFirst && isRecord(record)) this.#checkKept(new ColumnFinder(record), place);
    const row = this.#makeRow(record, place);
    if (!isRecord(record)) return row;
    if (isFirst) Object.assign(this.#summary, originsOf(new ColumnFinder(record), row, this.options));
    this.#checkUnused?.(record, row, place);
    return row;
  }

  end(): void {
    this.options.onSource?.(this.#summary);
  }

  #checkKept(record: ColumnFinder, place: string): void {
    const lacking = this.keepColumns?.find((column) => record.get(column) === undefined);
    if (lacking !== undefined)
      this.warn("kept", `${place}: keepColumns names "${lacking}", which the row lacks.`);
  }
}
