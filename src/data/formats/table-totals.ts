// Tells a spreadsheet's closing rows, such as `Total,,42`, from rows of data that begin with the same word.
import type { Notes } from "./types.js";

export interface TableLine {
  cells: string[];
  line: number;
}

/** In lower case, if the row is such a word and then nothing but numbers. */
export function summaryLabel(cells: readonly string[]): string | undefined {
  const label = /^\s*(grand total|totals?|sum|average):?\s*$/i.exec(cells[0] ?? "")?.[1];
  const hasOnlyNumbers =
    label && cells.length > 1 && cells.slice(1).every((cell) => /^[-+\d\s.,%Ee]*$/.test(cell));
  return hasOnlyNumbers ? label.toLowerCase() : undefined;
}

/** Passes every row on, in order, but for the totals at a table's end. */
export class TotalsFilter {
  /** Rows that are totals if no row of data follows them, by their labels. */
  readonly #held = new Map<string, TableLine>();
  /** Labels that rows of data have had. */
  readonly #dataLabels = new Set<string>();

  constructor(
    private readonly name: string,
    private readonly notes: Notes,
    private readonly pass: (row: TableLine) => void,
  ) {}

  add(row: TableLine): void {
    const label = summaryLabel(row.cells);
    if (label === undefined || this.#dataLabels.has(label) || this.#held.has(label)) {
      for (const [heldLabel, held] of this.#held) this.#keep(heldLabel, held);
      this.#held.clear();
      this.pass(row);
    } else this.#held.set(label, row);
  }

  endTable(): void {
    for (const [label, row] of this.#held) {
      // `sum,3,4,7` may well be a problem, but hardly with an empty cell.
      if (!label.includes("total") && row.cells.every((cell) => cell.trim() !== "")) this.#keep(label, row);
      else {
        this.notes.skip(1);
        this.notes.warn(
          "total",
          `${this.name}:${row.line}: the closing "${label}" row is taken for a summary, and skipped.`,
        );
      }
    }
    this.#held.clear();
  }

  #keep(label: string, row: TableLine): void {
    this.#dataLabels.add(label);
    this.notes.warn(
      "kept total",
      `${this.name}:${row.line}: the "${label}" row is read as data. If it sums other rows up, remove it.`,
    );
    this.pass(row);
  }
}
