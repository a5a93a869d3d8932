import { RookeryError } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { nestsTooDeeply } from '../protocol/options.js';
import { asText, checkColumns, fieldOf } from './input/columns.js';
import { readRows } from './input/read.js';
import { badInput, checkRowSize, type SourceRow } from './input/source.js';
import type { Journal } from './journal.js';
import type { BatchOptions } from './options.js';
import type { Task } from './task.js';

/** Excel's limit. It also bounds what is kept of rows that each have fields of their own. */
export const MAX_COLUMNS = 16_384;

export interface Intake {
  total: number;
  columns: string[];
}

export function changed(what: string): RookeryError {
  return new RookeryError(
    'OUTPUT_CONFLICT',
    `This output has results from an earlier run, and ${what}. Undo that to resume, choose another output, or replace them with --overwrite.`,
  );
}

function idOf({ fields, place }: SourceRow, idColumn: string): string {
  const value = fieldOf(fields, idColumn);
  if (value === undefined && place === 1) checkColumns(Object.keys(fields), [idColumn]);
  const id = asText(value);
  if (id.trim() === '') throw badInput(`Row ${place} has nothing in '${idColumn}', and every row needs an id.`);
  return id;
}

/** Reads and checks the input, and copies it into the journal, or compares it with the copy that is there. */
export async function takeIn(
  journal: Journal,
  task: Task,
  { input, limit, encoding, sheet, overwrite, signal, onNotice = () => {} }: Omit<BatchOptions, 'out'>,
): Promise<Intake> {
  const { idColumn } = task;
  const wanted = idColumn === undefined || task.check ? task.columns : [...task.columns, idColumn];
  let known = journal.rowCount();
  let wasWhole = journal.get('isWhole');
  const columns = new Set<string>();
  let total = 0;

  /** From row `number` on, the input is not what it was. */
  function diverge(number: number, how: string): void {
    if (!overwrite) throw changed(`the input has changed${how}`);
    journal.forgetRows(number);
    known = number - 1;
    wasWhole = false;
  }

  function take(row: SourceRow): void {
    const { fields, place } = row;
    if (nestsTooDeeply(fields))
      throw badInput(`Row ${place} is nested over ${LIMITS.jsonDepth} levels deep. Flatten it.`);
    task.check?.(row);
    // A name that two columns answer to throws.
    for (const name of task.columns) fieldOf(fields, name);
    if (columns.size < MAX_COLUMNS) for (const name in fields) columns.add(name);
    const json = JSON.stringify(fields);
    checkRowSize(json.length, place);
    if (++total <= known) {
      if (journal.inputOf(total) === json) return;
      diverge(total, ` at row ${place}`);
    }
    if (wasWhole) diverge(total, `: it had ${known} rows, and now has more`);
    const id = idColumn === undefined ? null : idOf(row, idColumn);
    const first = journal.addRow(total, id, place, json);
    if (first !== undefined)
      throw badInput(`Duplicate id '${id}' in '${idColumn}': rows ${first} and ${place} have it.`);
  }

  function onHeader(names: string[]): void {
    for (const name of names) columns.add(name);
  }

  async function takeAll(): Promise<void> {
    for await (const rows of readRows(input, { wanted, encoding, sheet, onHeader, onNotice })) {
      if (signal?.aborted) throw new RookeryError('CANCELLED', 'The job was stopped while it read its input.');
      for (const row of rows) {
        take(row);
        if (total === limit) return;
      }
    }
    if (total < known) diverge(total + 1, `: it had ${known} rows, and now has ${total}`);
    journal.set('isWhole', true);
  }

  await takeAll();
  if (total === 0) throw badInput('The input has no rows.');
  checkColumns([...columns], wanted);
  return { total, columns: [...columns] };
}
