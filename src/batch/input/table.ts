import { checkColumns, claimName, fold, missingFrom, type Names } from './columns.js';
import { badInput, type Reading, type SourceRow } from './source.js';

/** How far down a header may be, under a title and notes. */
export const HEADER_DEPTH = 30;

const TOTAL = /^(grand |sub)?total:?$/i;

const isFilled = (cell: string): boolean => cell.trim() !== '';

/**
 * Of the rows that might be the header, the first that names the most wanted columns. Throws if one is missing. A row
 * with a single cell gives way to a wider one if just empty rows part them, as under a title. Else the file is ambiguous.
 */
export function chooseHeader<Row extends { cells: string[]; place: number }>(
  rows: Row[],
  wanted: readonly string[],
): Row {
  const ranked = rows
    .map((row) => ({ row, names: row.cells.filter(isFilled).map((cell) => cell.trim()) }))
    .filter(({ names }) => names.length > 0)
    .map((found) => ({ ...found, missing: missingFrom(found.names, wanted).length }))
    .sort((a, b) => a.missing - b.missing);
  const [first] = ranked;
  if (!first) throw badInput('The input is empty.');
  const wide = ranked.find(({ missing, names }) => missing === first.missing && names.length > 1) ?? first;
  checkColumns(wide.names, wanted);

  const [top, bottom] = [first.row.place, wide.row.place];
  const isTitle = bottom > top + 1 && !ranked.some(({ row }) => row.place > top && row.place < bottom);
  if (top === bottom || isTitle) return wide.row;
  throw badInput(
    `Row ${top} could be the header, and so could row ${bottom}. Delete row ${top} if it is a title, or else put quotes around the cell in row ${bottom}.`,
  );
}

/** Gives the cells under a header their names. */
export class Table {
  readonly #names: string[];
  readonly #isNamed: boolean[];
  #onTotal: (place: number) => void;

  constructor(header: string[], place: number, reading: Reading) {
    const names = header.map((cell) => cell.trim());
    const wanted = reading.wanted.map(fold);
    const repeated = names.find((name, at) => names.indexOf(name) < at && wanted.includes(fold(name)));
    if (repeated !== undefined) throw badInput(`Two columns are named '${repeated}'. Rename one of them.`);

    const taken: Names = new Map();
    this.#names = names.map((name, at) => claimName(taken, name || `column ${at + 1}`));
    this.#isNamed = names.map(isFilled);
    this.#onTotal = (at) => {
      reading.onNotice(`Row ${at} looks like a row of totals, and is run like any other.`);
      this.#onTotal = () => {};
    };
    reading.onHeader(this.#names.filter((_, at) => this.#isNamed[at]));
    if (place > 1) reading.onNotice(`The header is row ${place}. What is above it is skipped.`);
  }

  /** `place` is that of the first. Empty rows are dropped, and so are empty cells under no name. */
  toRows(lines: string[][], place: number): SourceRow[] {
    const rows: SourceRow[] = [];
    for (const [offset, cells] of lines.entries()) {
      const width = cells.findLastIndex(isFilled) + 1;
      if (width === 0) continue;
      if (width > this.#names.length) {
        throw badInput(
          `Row ${place + offset} has ${width} cells, and the header has ${this.#names.length}: ${this.#names.join(', ')}. Put quotes around a cell that holds the separator.`,
        );
      }
      // A line with no separator is a note or a broken row. It lacks the other columns, and so fails unsent.
      const names = cells.length === 1 ? this.#names.slice(0, 1) : this.#names;
      const named = names.map((name, at) => [name, cells[at] ?? ''] as const);
      const fields = Object.fromEntries(named.filter(([, cell], at) => this.#isNamed[at] || isFilled(cell)));
      rows.push({ fields, place: place + offset });
      if (TOTAL.test(cells[0] ?? '')) this.#onTotal(place + offset);
    }
    return rows;
  }
}
