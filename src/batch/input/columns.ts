import { closest, distance } from 'fastest-levenshtein';
import type { RookeryError } from '../../protocol/errors.js';
import { badInput, type Fields } from './source.js';

const MAX_COLUMNS_SHOWN = 40;

/** Names that differ only in case, spacing or Unicode form are one name. */
export function fold(name: string): string {
  return name.normalize('NFKC').trim().replace(/\s+/g, ' ').toLowerCase();
}

/** The value in a column, or undefined if this row has no such column. */
export function fieldOf(fields: Fields, name: string): unknown {
  if (Object.hasOwn(fields, name)) return fields[name];
  const folded = fold(name);
  const [key, rival] = Object.keys(fields).filter((other) => fold(other) === folded);
  if (rival !== undefined)
    throw badInput(`'${name}' could mean column '${key}' or '${rival}'. Spell it as one of them.`);
  return key === undefined ? undefined : fields[key];
}

export function asText(value: unknown): string {
  if (value === null || value === undefined) return '';
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

export function missingFrom(columns: readonly string[], wanted: readonly string[]): string[] {
  const folded = new Set(columns.map(fold));
  return wanted.filter((name) => !folded.has(fold(name)));
}

export function checkColumns(columns: readonly string[], wanted: readonly string[]): void {
  const [missing] = missingFrom(columns, wanted);
  if (missing !== undefined) throw unknownColumn(missing, columns);
}

function unknownColumn(name: string, columns: readonly string[]): RookeryError {
  const shown = columns.slice(0, MAX_COLUMNS_SHOWN).map((column) => column.slice(0, 80));
  const nearest = closest(name, ['', ...shown]);
  const hint = nearest && distance(name, nearest) <= 2 ? ` Did you mean '${nearest}'?` : '';
  const list = shown.map((column) => `'${column}'`).join(', ') + (columns.length > shown.length ? ' and more' : '');
  return badInput(`The input has no column '${name}'.${hint} Its columns are: ${list || 'none'}.`);
}

/** The names that are taken, each with the last number that was put after it. */
export type Names = Map<string, number>;

/** Takes `name`, or if that is taken, the first of `name_2`, `name_3`… that is free. */
export function claimName(taken: Names, name: string): string {
  let free = name;
  let count = taken.get(name) ?? 1;
  while (taken.has(free)) free = `${name}_${++count}`;
  taken.set(free, 1).set(name, count);
  return free;
}
