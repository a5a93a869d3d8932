import { RookeryError } from '../../protocol/errors.js';
import { inMiB } from '../../protocol/limits.js';

export type Fields = Record<string, unknown>;

export interface SourceRow {
  fields: Fields;
  /** Where a person would look for it: the line of JSONL, or the row of a table or array. */
  place: number;
}

/** Rows come in groups, so that a million of them do not cost a million promises. */
export type RowGroups = AsyncIterable<SourceRow[]>;

/** What a reader is told, and what it tells besides the rows. */
export interface Reading {
  /** The columns that the job uses, by which a table's header is recognised. */
  readonly wanted: readonly string[];
  readonly encoding?: string | undefined;
  readonly sheet?: string | undefined;
  onHeader(columns: string[]): void;
  onNotice(notice: string): void;
}

/** How much of a text is looked at to find its format and its header. */
export const HEAD_SIZE = 2 ** 16;
const MAX_ROW_SIZE = 8 * 2 ** 20;

export function badInput(problem: string): RookeryError {
  return new RookeryError('INVALID_INPUT', problem);
}

export function checkRowSize(size: number, place: number): void {
  if (size <= MAX_ROW_SIZE) return;
  throw badInput(`Row ${place} is over the limit of ${inMiB(MAX_ROW_SIZE)}. Check it for a quote that is not closed.`);
}
