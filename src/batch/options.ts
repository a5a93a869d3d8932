import type { Access, Provider, Schema, Tool } from '../index.js';
import { isAgentId } from '../protocol/ids.js';
import { invalidOption, is, isObject, optionChecker, required, rule } from '../protocol/options.js';
import { isQueueUrl } from '../protocol/queue-url.js';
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
  /** Over all runs, failed attempts included. `costUsd` is there if the provider, or the nodes' own, has a price. */
  usage: { inputTokens: number; outputTokens: number; costUsd?: number | undefined };
  /** Why the job is waiting, while the server or the queue cannot be reached, or no node is alive. */
  pausedBy?: string | undefined;
}

export interface BatchOptions {
  input: BatchInput;
  /** A .jsonl, .csv, .tsv or .xlsx file. The journal is kept beside it. */
  out: string;
  /** For rows that run in this process. Give this or `queue`. */
  provider?: Provider | undefined;
  /** The `redis://` or `rediss://` URL of a cluster, whose nodes then run the rows. */
  queue?: string | undefined;
  /** With `queue`: the nodes' key prefix. Default: `rookery`. */
  prefix?: string | undefined;
  /** With `queue`: one of the nodes' agents. Default: their default provider, with no tools. */
  agent?: string | undefined;
  /** With `queue`: a model in place of the one that the nodes would call. */
  model?: string | undefined;
  /** A template with `{{Column Name}}` in it. With none, the input must be in OpenAI's Batch format. */
  prompt?: string | undefined;
  /** A template too. */
  systemPrompt?: string | undefined;
  /** What each answer must fit. */
  schema?: Schema | undefined;
  tools?: readonly Tool[] | undefined;
  /** With `queue`, it narrows the agent's own. */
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

const checkEach = optionChecker<BatchOptions>('The batch', {
  input: required(
    rule(
      'a path, a stream or an iterable of rows',
      (input) => is.text.test(input) || [Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(input)),
    ),
  ),
  out: required(is.text),
  provider: rule('a provider', (provider) => isObject(provider) && Array.isArray(provider.fallbacks)),
  queue: isQueueUrl,
  prefix: is.text,
  agent: isAgentId,
  model: is.text,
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

export function checkBatchOptions(options: BatchOptions): void {
  checkEach(options);
  const problem = options.queue === undefined ? localProblem(options) : queueProblem(options);
  if (problem) throw invalidOption('The batch', problem);
}

function localProblem(options: BatchOptions): string | undefined {
  if (!options.provider) return `'provider' is required, unless a 'queue' has nodes to run the rows.`;
  const stray = (['agent', 'prefix', 'model'] as const).find((name) => options[name] !== undefined);
  return stray && `'${stray}' is for the nodes of a cluster, so it needs a 'queue'.`;
}

function queueProblem({ provider, tools, access, agent }: BatchOptions): string | undefined {
  if (provider) return `'provider' cannot go with 'queue': each node uses its own, with its own key.`;
  if (tools) return `'tools' cannot travel to a node. Give them to one of the nodes' agents, and name it as 'agent'.`;
  if (access && !agent) return `'access' needs an 'agent': on a queue, a row that names none has no tools.`;
}

/** Undefined if the nodes choose it. */
export function modelOf({ provider, model }: BatchOptions): string | undefined {
  return provider?.model ?? model;
}
