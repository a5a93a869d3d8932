import { isObject } from '../protocol/options.js';

/** A longer cell is shown whole, and pushes the rest of its row along. */
const WIDEST_COLUMN = 60;

function shown(name: string, value: unknown): string {
  if (typeof value === 'number' && name.endsWith('At')) return new Date(value).toISOString();
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

/** One line for each row, whatever its text holds. */
function table(rows: Record<string, unknown>[]): string {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cells = [columns, ...rows.map((row) => columns.map((name) => shown(name, row[name]).replace(/[\n\t]/g, ' ')))];
  const widths = columns.map((_, at) =>
    Math.min(
      WIDEST_COLUMN,
      cells.reduce((widest, row) => Math.max(widest, row[at]?.length ?? 0), 0),
    ),
  );
  return cells
    .map((row) =>
      row
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** A result for a person: a turn's reply, a list as a table, and anything else as names and values. */
export function present(result: unknown): string {
  if (!isObject(result)) return shown('', result);
  if (typeof result.reply === 'string') return result.reply;
  return Object.entries(result)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => {
      const isTable = Array.isArray(value) && value.length > 0 && value.every(isObject);
      return isTable ? `${name}:\n${table(value).replace(/^/gm, '  ')}` : `${name}: ${shown(name, value)}`;
    })
    .join('\n');
}
