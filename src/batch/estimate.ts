import { RookeryError } from '../protocol/errors.js';
import { addUsage, costOf } from '../protocol/usage.js';
import { textTokens } from '../turn/estimate.js';
import { taskFor } from './batch.js';
import { likelyUsage } from './forecast.js';
import { takeIn } from './intake.js';
import { Journal } from './journal.js';
import { type BatchOptions, checkBatchOptions } from './options.js';
import { Output } from './output/output.js';
import { jsonSchemaOf } from './settings.js';
import { namesOtherModel, type RowRequest } from './task.js';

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
  /** If the provider has a price, and no row names another model. */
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
  let isPriced = true;
  for (const [, , input] of journal.pending(rows)) {
    try {
      const request = task.request(JSON.parse(input));
      sample ??= { systemPrompt: request.systemPrompt || undefined, message: request.message };
      addUsage(usage, likelyUsage(request, options));
      usage.inputTokens += schemaTokens;
      isPriced &&= !namesOtherModel(request, options);
    } catch (thrown) {
      if (!(thrown instanceof RookeryError)) throw thrown;
      incomplete++;
    }
  }

  const { price, rateLimit } = options.provider ?? {};
  const { requestsPerMinute = Infinity, tokensPerMinute = Infinity } = rateLimit || {};
  const minutes = Math.max(rows / requestsPerMinute, (usage.inputTokens + usage.outputTokens) / tokensPerMinute);
  const costUsd = price && isPriced ? costOf(usage, price) : undefined;
  return { rows, incomplete, sample, ...usage, costUsd, durationMs: minutes * 60_000 || undefined };
}
