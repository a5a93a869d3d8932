import { stat } from 'node:fs/promises';
import readWorkbook from 'read-excel-file/node';
import { inMiB } from '../../protocol/limits.js';
import { fold, missingFrom } from './columns.js';
import { badInput, type Reading, type RowGroups } from './source.js';
import { chooseHeader, HEADER_DEPTH, Table } from './table.js';

/** A workbook is read whole. */
const MAX_FILE_BYTES = 32 * 2 ** 20;

interface Sheet {
  name: string;
  lines: string[][];
}

function cellText(cell: unknown): string {
  if (cell instanceof Date) return cell.toISOString().replace(/(T00:00:00)?(\.000)?Z$/, '');
  // Excel shows 15 digits, and stores 0.1 + 0.2 with 17.
  if (typeof cell === 'number' && !Number.isInteger(cell)) return String(Number(cell.toPrecision(15)));
  return String(cell ?? '').replace(/\r\n?/g, '\n');
}

function chooseSheet(sheets: Sheet[], { sheet, wanted }: Reading): Sheet {
  const hasHeader = ({ lines }: Sheet): boolean =>
    lines.slice(0, HEADER_DEPTH).some((cells) => missingFrom(cells, wanted).length === 0);
  const fitting = sheets.filter(sheet === undefined ? hasHeader : ({ name }) => fold(name) === fold(sheet));
  const [chosen, rival] = fitting.length > 0 || sheet !== undefined ? fitting : sheets.slice(0, 1);
  if (chosen && !rival) return chosen;
  const names = (rival ? fitting : sheets).map(({ name }) => `'${name}'`).join(', ');
  const problem = rival ? 'More than one sheet has those columns' : `There is no sheet '${sheet}'`;
  throw badInput(`${problem}. Choose one of ${names} with --sheet.`);
}

export async function* readXlsx(path: string, reading: Reading): RowGroups {
  if ((await stat(path)).size > MAX_FILE_BYTES) {
    throw badInput(`The workbook is over the limit of ${inMiB(MAX_FILE_BYTES)}. Save it as CSV, which has none.`);
  }
  const workbook = await readWorkbook(path, { trim: false });
  const sheets = workbook.map(({ sheet, data }) => ({ name: sheet, lines: data.map((cells) => cells.map(cellText)) }));
  const { lines } = chooseSheet(sheets, reading);
  const top = lines.slice(0, HEADER_DEPTH).map((cells, at) => ({ cells, place: at + 1 }));
  const { cells, place } = chooseHeader(top, reading.wanted);
  yield new Table(cells, place, reading).toRows(lines.slice(place), place + 1);
}
