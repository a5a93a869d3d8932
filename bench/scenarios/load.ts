import assert from 'node:assert/strict';
import { loadTest } from 'rookery/load';
import { callMock } from '../harness/mock-control.ts';
import type { Scenario } from '../harness/scenario.ts';
import { API_KEY, MODEL } from '../workload.ts';

const FIRST_TOKEN_MS = 200;
const CHUNK_DELAY_MS = 100;

/** How truly `rookery load` measures a mock of known timing, with 2,000 streams open. */
export const run: Scenario = async ({ quick, baseUrl }) => {
  const streams = quick ? 20 : 2000;
  const chunks = quick ? 4 : 40;
  const replyMs = FIRST_TOKEN_MS + (chunks - 1) * CHUNK_DELAY_MS;
  await callMock('configure', { latencyMs: FIRST_TOKEN_MS, chunkDelayMs: CHUNK_DELAY_MS, chunks, textOnly: true });
  const { sent, ok, ttftMs, chunkGapMs, calls, client, timeline } = await loadTest({
    provider: { baseUrl, apiKey: API_KEY, model: MODEL },
    concurrency: streams,
    warmupMs: replyMs,
    durationMs: 2 * replyMs,
  });

  const { peakOpen } = await callMock('tally');
  assert.equal(ok, sent, 'Some requests failed.');
  assert.equal(peakOpen, streams, 'Not every stream was open at once.');
  return {
    figures: { loadTtftError: 100 * Math.abs(Number(ttftMs.p50) / FIRST_TOKEN_MS - 1) },
    details: { sent, peakOpen, ttftMs, callTtftMs: calls.ttftMs, chunkGapMs, client, timeline },
  };
};
