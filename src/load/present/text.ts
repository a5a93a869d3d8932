import type { LoadReport, SweepReport } from '../report.js';
import { isNumeric, outlineOf, type Table } from './outline.js';

/** A server's words can neither break a row nor drive the terminal. */
function oneLine(text: string): string {
  return text.replace(/\p{Cc}+/gu, ' ');
}

function linesOf(table: Table): string[] {
  const rows = [table.head, ...table.rows].filter((row) => row.length > 0);
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell[isNumeric(table, column) ? 'padStart' : 'padEnd'](widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

/** The report as plain text, for a terminal or a log. */
export function renderText(report: LoadReport | SweepReport): string {
  const { title, setup, facts, tables, notes, verdict } = outlineOf(report);
  return [
    [title, ...setup],
    linesOf({ head: [], rows: facts, wordColumns: [1] }),
    ...tables.map(linesOf),
    notes.map((note) => `Note: ${note}`),
    [verdict],
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(oneLine).join('\n'))
    .join('\n\n');
}
