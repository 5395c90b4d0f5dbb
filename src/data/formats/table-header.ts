// Finds a table's header line and its delimiter, below any title, notes or Excel's `sep=` line.
import { parse } from "csv-parse/sync";
import type { KnownColumns } from "./types.js";

export interface Header {
  /** From 0. */
  index: number;
  delimiter: string;
  /** Trimmed. A column may have no name. */
  names: string[];
  /** A space follows each delimiter, as in a table typed by hand. */
  spaced: boolean;
}

export const headerSearchLines = 50;
const longestHeader = 16_384;
const delimiters = [",", ";", "\t", "|"];
/** Text never holds this, so with it a whole line is one cell. */
const noDelimiter = "\0";

function readLine(line: string, index: number, delimiter: string): Header[] {
  if (!line.includes(delimiter) && delimiter !== noDelimiter) return [];
  try {
    const [cells = []] = parse(line, { delimiter, relax_quotes: true, ltrim: delimiter !== "\t" });
    const names = cells.map((cell) => cell.trim());
    return [
      {
        index,
        delimiter,
        names,
        spaced: !line
          .split(delimiter)
          .slice(1)
          .some((cell) => cell[0] !== " "),
      },
    ];
  } catch {
    return [];
  }
}

function width({ names }: Header): number {
  return names.filter(Boolean).length;
}

/** A title's cells are often a label and a date or a count. */
function mayNameColumns({ names }: Header): boolean {
  return !names.some((name) => /^[-+\d\s.,:/%]+$|:$/.test(name));
}

/** Undefined if no line could be a header. */
export function findHeader(lines: readonly string[], known: KnownColumns): Header | undefined {
  const declared = /^"?sep=(.)/i.exec(lines[0] ?? "")?.[1];
  const knownIn = ({ names }: Header): number =>
    names.filter((name) => known.isKnown(name) || known.isPrompt(name)).length;
  const hasPrompt = ({ names }: Header): boolean => names.some(known.isPrompt);
  const readings: Header[] = [];
  /** The readings since the last blank line. */
  let block: Header[] = [];

  /** A row of data can hold a known name, such as `question`. If a line above it is as wide, that line is the header. */
  function tableStart(found: Header): Header {
    const isAsWide = (above: Header): boolean =>
      above.delimiter === found.delimiter && width(above) >= width(found) && mayNameColumns(above);
    const top = block.find(isAsWide);
    if (!top || knownIn(top) >= knownIn(found)) return top ?? found;
    const isTitle = found.index - top.index === 1 && top.names.some((name) => name.includes(" "));
    return knownIn(found) >= 2 || isTitle ? found : top;
  }

  for (const [index, line] of lines.entries()) {
    if ((declared && index === 0) || line.length > longestHeader) continue;
    const [best] = [...(declared ? [declared] : delimiters), noDelimiter]
      .flatMap((delimiter) => readLine(line, index, delimiter))
      .sort((a, b) => knownIn(b) - knownIn(a) || b.names.length - a.names.length);
    if (!best || width(best) === 0) {
      block = [];
      continue;
    }
    if (knownIn(best) >= 2 || (hasPrompt(best) && width(best) >= 2)) return tableStart(best);
    readings.push(best);
    block.push(best);
  }
  const isWidestSoFar = (header: Header, position: number): boolean =>
    width(header) >= 2 && readings.slice(0, position).every((above) => width(above) < width(header));
  return (
    readings.find(hasPrompt) ??
    readings.find((header, position) => knownIn(header) > 0 && isWidestSoFar(header, position)) ??
    readings.find(isWidestSoFar) ??
    readings[0]
  );
}
