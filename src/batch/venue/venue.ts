import type { Outcome, RookeryError, TurnOptions } from '../../index.js';
import type { Fields } from '../input/source.js';
import type { BatchOptions } from '../options.js';
import type { RowRequest } from '../task.js';

export interface Row {
  number: number;
  id: string;
  input: Fields;
}

/** Where rows run. The runner decides what is sent, when, and what a failure means. */
export interface Venue extends AsyncDisposable {
  /** Why no row can run for now, if it knows that without trying one. */
  readonly obstacle?: RookeryError | undefined;
  /** One try at a row. A row has one at a time. */
  ask(request: RowRequest, row: Row): Promise<Outcome>;
  /** The journal has the end of the row's try, so it will not be asked for again. */
  release?(row: Row): void;
  /** Asks for a few tokens, with nothing of any row, to learn whether the server answers at all. */
  probe(model: string | undefined): Promise<Outcome>;
  /** Takes no more, and cancels what is still in flight after `drainMs`. */
  drain(drainMs: number): void;
}

/** The output limit is the least that OpenAI's Responses API takes. */
export const PROBE = { message: 'Say OK.', options: { session: false, maxOutputTokens: 16 } } as const;

export const DEFAULT_CONCURRENCY = 32;

/** The options that a row's turn has wherever it runs. */
export function turnOptionsFor({ history, options }: RowRequest, job: BatchOptions): TurnOptions {
  const turn: TurnOptions = { session: false };
  if (history) turn.history = history;
  if (job.schema) turn.output = job.schema;
  if (job.temperature !== undefined) turn.temperature = job.temperature;
  if (job.maxOutputTokens) turn.maxOutputTokens = job.maxOutputTokens;
  return Object.assign(turn, options);
}
