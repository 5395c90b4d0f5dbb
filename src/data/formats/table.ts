// CSV and TSV. Cells stay text, so `007` and `1/2` are never retyped.
import { CsvError, Parser } from "csv-parse";
import { parse } from "csv-parse/sync";
import { at } from "../../base/arrays.js";
import { InputError } from "../../base/errors.js";
import { parseExactJson } from "./exact-json.js";
import { findHeader, type Header, headerSearchLines } from "./table-header.js";
import { type TableLine, TotalsFilter } from "./table-totals.js";
import { countLines, peek } from "./text.js";
import { type Entries, type Entry, type KnownColumns, longestRow, type Notes } from "./types.js";

const quoteAdvice =
  'Put a cell that holds a delimiter, a quote or a line break in quotes, and write " in it as "".';

/** The end of a Markdown fence, or the end-of-file character of DOS. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: that character is what it looks for
const endMark = /^(```|\x1a)$/;

function columnNames(place: string, header: Header, known: KnownColumns): string[] {
  const names = header.names.slice(0, header.names.findLastIndex(Boolean) + 1);
  const seen = new Set<string>();
  for (const name of names.filter(Boolean)) {
    const key = known.isKnown(name) ? name.toLowerCase() : name;
    if (seen.has(key)) throw new InputError(`${place}: two columns are named "${name}". Rename one of them.`);
    seen.add(key);
  }
  return names;
}

function decodeStructure(cell: string): unknown {
  if (cell === "") return null;
  if (!/^\s*[[{]/.test(cell)) return cell;
  try {
    return parseExactJson(cell);
  } catch {
    return cell;
  }
}

/** `="007"` is how a file keeps a spreadsheet from retyping a cell. */
function decodeText(cell: string): string {
  return cell[0] === "=" ? (/^="([^"]*)"$/.exec(cell)?.[1] ?? cell) : cell;
}

/** Makes the function that turns a row's cells into a record. */
function entryMaker(name: string, names: string[], known: KnownColumns): (row: TableLine) => Entry {
  const decoders = names.map((column) => (known.isStructured(column) ? decodeStructure : decodeText));
  // Some programs leave out a row's empty last cells. A row without a cell that we need is more likely broken.
  const fewest = names.findLastIndex(known.isKnown) + 1;
  return ({ cells, line }) => {
    const filled = cells.findLastIndex((cell) => cell.trim() !== "") + 1;
    if (filled > names.length || cells.length < fewest) {
      const count = cells.length < fewest ? cells.length : filled;
      throw new InputError(
        `${name}:${line}: the header has ${names.length} cells, but this row has ${count}. ` +
          `If it is no row of data, remove it. ${quoteAdvice}`,
      );
    }
    const values = cells.slice(0, names.length).flatMap((cell, index) => {
      const column = names[index] || (cell && `column_${index + 1}`);
      return column ? [[column, at(decoders, index)(cell)]] : [];
    });
    return { value: Object.fromEntries(values), line };
  };
}

function isBlank(cells: string[]): boolean {
  return (
    cells.every((cell) => cell.trim() === "") || (cells.length === 1 && endMark.test(at(cells, 0).trim()))
  );
}

/** Lenient quoting reads `5" pipe` well, but would let a quote that is never closed swallow the rows below. */
function swallowsRows(cells: string[], raw: string, delimiter: string): boolean {
  if (!cells.some((cell) => cell[0] === '"' && cell.includes("\n"))) return false;
  try {
    parse(raw, { delimiter, ltrim: delimiter !== "\t", skip_empty_lines: true });
    return false;
  } catch {
    return true;
  }
}

/** Whether the lines of one record would each be a whole row if its quotes were only text. */
function mayBeSeveralRows(raw: string, { delimiter, names }: Header): boolean {
  const isWhollyQuoted = /^\s*".*"\s*$/s.test(raw) && raw.includes(`"${delimiter}"`);
  const isRow = (line: string): boolean => {
    const cells = line.split(delimiter);
    // A comma in a sentence has a space after it, and indented code begins with a tab.
    return cells.length === names.length && cells[0] !== "" && !cells.some((cell) => cell[0] === " ");
  };
  return names.length > 1 && !isWhollyQuoted && raw.split("\n").filter(Boolean).every(isRow);
}

async function* withoutLines(text: AsyncIterable<string>, count: number): AsyncGenerator<string> {
  let left = count;
  for await (let piece of text) {
    for (; left > 0 && piece.includes("\n"); left--) piece = piece.slice(piece.indexOf("\n") + 1);
    if (left === 0) yield piece;
  }
}

export async function* readTableRows(
  name: string,
  whole: AsyncIterable<string>,
  known: KnownColumns,
  notes: Notes,
): Entries {
  const [start, text] = await peek(whole, 1 << 16);
  const firstLines = start.join("").split("\n", headerSearchLines);
  const header = findHeader(firstLines, known);
  if (!header) {
    for await (const piece of text) {
      if (/[^\s,;"]/.test(piece))
        throw new InputError(`${name}: its first ${headerSearchLines} lines hold no header.`);
    }
    return;
  }
  const { delimiter } = header;
  const headerLine = header.index + 1;
  const headerPlace = `${name}:${headerLine}`;
  const titles = firstLines.slice(0, header.index).filter((line) => !/^("?sep=|```|[\s,;|"]*$)/i.test(line));
  if (titles.length > 0) {
    notes.skip(titles.length);
    notes.warn(
      "titles",
      `${headerPlace}: this line is taken as the header, and what is above it is skipped.`,
    );
  }
  const names = columnNames(headerPlace, header, known);
  const toEntry = entryMaker(name, names, known);
  const unclosed = (line: number): InputError =>
    new InputError(`${name}:${line}: a quote opens a cell and is not closed. ${quoteAdvice}`);

  let entries: Entry[] = [];
  const totals = new TotalsFilter(name, notes, (row) => entries.push(toEntry(row)));

  function checkQuotes({ cells, line }: TableLine, raw: string, header: Header): void {
    if (swallowsRows(cells, raw, delimiter)) throw unclosed(line);
    if (!mayBeSeveralRows(raw, header)) return;
    const doubt = `${name}:${line}: a quote joins this line and the next into one row, though each could be a row.`;
    // Many programs write tab-separated text with no quoting at all.
    if (delimiter === "\t") throw new InputError(`${doubt} Quote every cell, and write " in one as "".`);
    notes.warn("joined", `${doubt} If they are rows, the quote is text. ${quoteAdvice}`);
  }

  function take(row: TableLine): void {
    if (isBlank(row.cells) || row.line === headerLine) return;
    if (names.every((column, index) => row.cells[index]?.trim() === column)) {
      totals.endTable();
      notes.skip(1);
      notes.warn("repeated header", `${name}:${row.line}: this row repeats the header, and is skipped.`);
    } else totals.add(row);
  }

  let lastLine = header.index;
  let blankLines = 0;
  const parser = new Parser({
    delimiter,
    record_delimiter: "\n",
    ltrim: header.spaced && header.names.length > 1 && delimiter !== "\t",
    relax_quotes: true,
    relax_column_count: true,
    skip_empty_lines: true,
    max_record_size: longestRow,
    raw: true,
    on_record: (found, info) => {
      const { record: cells, raw } = found as unknown as { record: string[]; raw: string };
      lastLine = header.index + info.lines;
      blankLines = info.empty_lines;
      const line = cells.reduce((first, cell) => first - countLines(cell), lastLine);
      if (line < lastLine) checkQuotes({ cells, line }, raw, header);
      take({ cells, line });
      return undefined;
    },
  });
  // Errors arrive through the callbacks below.
  parser.on("error", () => {}).resume();
  async function* feed(send: (done: (error?: Error | null) => void) => void): AsyncGenerator<Entry[]> {
    const error = await new Promise<Error | null | undefined>(send);
    yield entries;
    entries = [];
    if (!error) return;
    throw error instanceof CsvError ? unclosed(lastLine + 1 + parser.info.empty_lines - blankLines) : error;
  }
  for await (const piece of withoutLines(text, header.index))
    yield* feed((done) => parser.write(piece, done));
  yield* feed((done) => parser.end(done));
  totals.endTable();
  yield entries;
}
