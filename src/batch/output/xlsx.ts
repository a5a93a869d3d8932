import writeWorkbook from 'write-excel-file/node';
import type { Cell } from './table.js';

/** Excel calls a workbook corrupt if a cell has more. */
const MAX_CELL_SIZE = 32_767;
const CLIPPED = ' [clipped]';

/** Text is stored as text, so that none of it is a formula and `00123` keeps its zeros. */
export function xlsxBytes(table: Iterable<Cell[]>, onNotice?: (notice: string) => void): Promise<Buffer> {
  let clipped = 0;
  function toCell(value: Cell) {
    if (typeof value !== 'string') return value;
    const isLong = value.length > MAX_CELL_SIZE;
    if (isLong) clipped++;
    const text = isLong ? value.slice(0, MAX_CELL_SIZE - CLIPPED.length).toWellFormed() + CLIPPED : value;
    return text || null;
  }
  const rows = Array.from(table, (cells) => cells.map(toCell));
  if (clipped > 0)
    onNotice?.(`Cells clipped at Excel's limit of 32,767 characters: ${clipped}. The journal has them whole.`);
  return writeWorkbook(rows, { sheet: 'Results', stickyRowsCount: 1 }).toBuffer();
}
