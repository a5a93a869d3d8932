import type { Message } from '../index.js';
import { RookeryError } from '../protocol/errors.js';
import { costOf } from '../protocol/usage.js';
import { conversationTokens, textTokens } from '../turn/estimate.js';
import { taskFor } from './batch.js';
import { takeIn } from './intake.js';
import { Journal } from './journal.js';
import { type BatchOptions, checkBatchOptions } from './options.js';
import { Output } from './output/output.js';
import { jsonSchemaOf } from './settings.js';
import type { RowRequest } from './task.js';

/** What a reply is taken to be, when nothing limits it. */
const ASSUMED_OUTPUT_TOKENS = 200;

export interface BatchEstimate {
  rows: number;
  /** Rows that lack a column, and would fail. */
  incomplete: number;
  /** What the first row would send. */
  sample: Pick<RowRequest, 'systemPrompt' | 'message'> | undefined;
  /** From the length of the text, for one request a row. */
  inputTokens: number;
  /** `maxOutputTokens` a row, or else 200. */
  outputTokens: number;
  costUsd: number | undefined;
  /** The least that the provider's rate limit allows. */
  durationMs: number | undefined;
}

/** Checks the whole input as `runBatch` would, and sizes up the job from its start. It sends and keeps nothing. */
export async function estimateBatch(given: Omit<BatchOptions, 'out'> & { out?: string }): Promise<BatchEstimate> {
  const options = { ...given, out: given.out ?? 'results.jsonl' };
  checkBatchOptions(options);
  const task = taskFor(options);
  await using journal = new Journal('');
  const { total: rows } = await journal.atomically(() => takeIn(journal, task, options));
  if (given.out !== undefined) new Output(options).checkFits(rows);

  const schemaTokens = textTokens(JSON.stringify(jsonSchemaOf(options.schema)) ?? '');
  const usage = { inputTokens: 0, outputTokens: 0 };
  let sample: BatchEstimate['sample'];
  let incomplete = 0;
  for (const [, , input] of journal.pending(rows)) {
    try {
      const { systemPrompt = '', history = [], message, options: own } = task.request(JSON.parse(input));
      const messages = [...history, { role: 'user', content: message }] as Message[];
      sample ??= { systemPrompt: systemPrompt || undefined, message };
      usage.inputTokens += schemaTokens + textTokens(systemPrompt) + conversationTokens(messages);
      usage.outputTokens += own?.maxOutputTokens ?? options.maxOutputTokens ?? ASSUMED_OUTPUT_TOKENS;
    } catch (thrown) {
      if (!(thrown instanceof RookeryError)) throw thrown;
      incomplete++;
    }
  }

  const { price, rateLimit } = options.provider;
  const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } = rateLimit || {};
  const minutes = Math.max(rows / requestsPerMinute, (usage.inputTokens + usage.outputTokens) / tokensPerMinute);
  const costUsd = price && costOf(usage, price);
  return { rows, incomplete, sample, ...usage, costUsd, durationMs: minutes * 60_000 || undefined };
}
