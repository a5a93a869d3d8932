import type { BatchEstimate, BatchSummary } from '../batch/index.js';
import { count, dollars } from '../protocol/figures.js';
import { duration, spending } from './batch-progress.js';

export function describeEstimate(estimate: BatchEstimate): string {
  const { rows, incomplete, sample, inputTokens, outputTokens, costUsd, durationMs } = estimate;
  const message = typeof sample?.message === 'string' ? sample.message : JSON.stringify(sample?.message);
  return [
    sample?.systemPrompt && `First system prompt:\n${sample.systemPrompt}\n`,
    sample && `First prompt:\n${message}\n`,
    `Rows: ${count(rows)}${incomplete ? `, of which ${count(incomplete)} lack a column and would fail` : ''}`,
    `Estimated tokens: ${count(inputTokens)} in, and ${count(outputTokens)} out at ${count(Math.round(outputTokens / (rows - incomplete) || 0))} a reply`,
    `Estimated cost: ${costUsd === undefined ? `unknown without a --price for every row's model` : dollars(costUsd)}`,
    durationMs && `Time at this rate limit: ${duration(durationMs)}`,
    'Nothing was sent.',
  ]
    .filter(Boolean)
    .join('\n');
}

export function describeSummary({ total, ok, failed, cutShort, usage }: BatchSummary, out: string): string {
  const left = total - ok - failed;
  return [
    `${count(ok)} ok, ${count(failed)} failed${left ? `, ${count(left)} left` : ''}; ${spending(usage)}.`,
    cutShort > 0 && `Replies cut short: ${count(cutShort)}.`,
    ok + failed > 0 && `Results are in ${out}.`,
    ok < total && `Run the same command again to ${left ? 'resume' : 'retry the failed rows'}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
