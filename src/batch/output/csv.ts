import Papa from 'papaparse';
import type { Cell } from './table.js';

/** What a spreadsheet would run. A plain signed number is left alone. */
const FORMULA = /^(?![+-]\d[\d.,]*$)(\s*[=+\-@＝＋－＠]|[\t\r])/;
/** Excel splits at the separator of its own locale, so a cell that holds one is quoted. */
const needsQuotes = (cell: unknown): boolean => typeof cell === 'string' && /[,;\t]/.test(cell);

export function* csvLines(table: Iterable<Cell[]>, delimiter: string): Generator<string> {
  // Without the mark, Excel does not read the file as UTF-8.
  yield Papa.BYTE_ORDER_MARK;
  const config = { delimiter, escapeFormulae: FORMULA, quotes: needsQuotes };
  for (const cells of table) yield `${Papa.unparse([cells], config)}\r\n`;
}
