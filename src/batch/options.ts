import type { Access, Provider, Schema, Tool } from '../index.js';
import { is, isObject, optionChecker, required, rule } from '../protocol/options.js';
import type { BatchInput } from './input/read.js';

export interface BatchProgress {
  total: number;
  /** Rows whose results are on disk, from this run and earlier ones. */
  ok: number;
  failed: number;
  /** Of `ok`, those that earlier runs did. */
  resumed: number;
  /** Of `ok`, those whose reply ended at a token limit or a content filter. */
  cutShort: number;
  /** Over all runs, failed attempts included. `costUsd` is there if the provider has a price. */
  usage: { inputTokens: number; outputTokens: number; costUsd?: number | undefined };
  /** Why the job is waiting, while the server cannot be reached. */
  pausedBy?: string | undefined;
}

export interface BatchOptions {
  input: BatchInput;
  /** A .jsonl, .csv, .tsv or .xlsx file. The journal is kept beside it. */
  out: string;
  provider: Provider;
  /** A template with `{{Column Name}}` in it. With none, the input must be in OpenAI's Batch format. */
  prompt?: string | undefined;
  /** A template too. */
  systemPrompt?: string | undefined;
  /** What each answer must fit. */
  schema?: Schema | undefined;
  tools?: readonly Tool[] | undefined;
  access?: Access | undefined;
  temperature?: number | undefined;
  maxOutputTokens?: number | undefined;
  /** Default: a row's id is its number, from 1. */
  idColumn?: string | undefined;
  /** Only the first rows. A later run may raise it. */
  limit?: number | undefined;
  /** Default: found from the bytes. */
  encoding?: string | undefined;
  /** Default: the one sheet that has the columns. */
  sheet?: string | undefined;
  /** Rows in flight. Default: 32. */
  concurrency?: number | undefined;
  /** For all runs of this job together. */
  maxCostUsd?: number | undefined;
  /** How long an outage is waited out before the job stops. Default: an hour. */
  maxPauseMs?: number | undefined;
  /** Replaces whatever is at `out`, and results that no longer fit the job. Those that still do are kept. */
  overwrite?: boolean | undefined;
  /** Stops the job, so that it can be resumed. */
  signal?: AbortSignal | undefined;
  /** Called a few times a second. */
  onProgress?: ((progress: BatchProgress) => void) | undefined;
  /** Told of each choice made in reading the input, such as its encoding. */
  onNotice?: ((notice: string) => void) | undefined;
}

export const checkBatchOptions = optionChecker<BatchOptions>('The batch', {
  input: required(
    rule(
      'a path, a stream or an iterable of rows',
      (input) => is.text.test(input) || [Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(input)),
    ),
  ),
  out: required(is.text),
  provider: required(rule('a provider', (provider) => isObject(provider) && Array.isArray(provider.fallbacks))),
  prompt: is.text,
  systemPrompt: is.string,
  schema: rule('a Standard Schema or a JSON Schema', (schema) => isObject(schema) || '~standard' in Object(schema)),
  tools: is.arrayOf(is.object),
  access: is.object,
  temperature: is.number(0, 2),
  maxOutputTokens: is.integer(1),
  idColumn: is.text,
  limit: is.integer(1),
  encoding: is.text,
  sheet: is.text,
  concurrency: is.integer(1, 100_000),
  maxCostUsd: is.number(0),
  maxPauseMs: is.delay(0),
  overwrite: is.boolean,
  signal: is.signal,
  onProgress: is.function,
  onNotice: is.function,
});
