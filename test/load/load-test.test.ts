import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from 'rookery';
import { loadTest, renderText } from 'rookery/load';
import { describe, expect, test } from 'vitest';
import { failure, gate } from '../support/fleet.js';
import { messagesSeen, REPLY, startTarget } from './support.js';

const frame = (delta, finish = null) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason: finish }] })}\n\n`;
const EMPTY = { raw: [frame({ role: 'assistant' }), frame({}, 'stop')] };

describe('load', () => {
  test('sends exactly the count, at the concurrency, each with its own prompt', async () => {
    const { mock, run } = await startTarget([REPLY], { latencyMs: 20 });
    const report = await run({ concurrency: 5, requests: 23 });
    expect(report).toMatchObject({ passed: true, sent: 23, ok: 23, failed: 0, cancelled: 0, client: { peakOpen: 5 } });
    expect(report.usage).toEqual({ inputTokens: 230, outputTokens: 69 });
    expect(mock.stats().requests).toBe(23);
    expect(mock.stats().peakOpen).toBeLessThanOrEqual(5);
    expect(new Set(messagesSeen(mock).map((text) => text.split(' ')[0])).size).toBe(23);
    expect(report.timeline.reduce((sum, { ok }) => sum + ok, 0)).toBe(23);
  });

  test('keeps sending while the server answers nothing, past the usual admission limit', async () => {
    const { passed, open } = gate();
    const { mock, run } = await startTarget(() => passed.then(() => REPLY));
    const running = run({ rate: 5000, requests: 1100, inputTokens: 1 });
    await mock.waitForRequests(1100);
    open();
    expect(await running).toMatchObject({ ok: 1100, offeredRate: 5000, client: { peakOpen: 1100 } });
  });

  test('a duration and a constant rate fix the count, and the warm-up is sent but not counted', async () => {
    const { mock, run } = await startTarget();
    const report = await run({ rate: 50, arrivals: 'constant', warmupMs: 190, durationMs: 400 });
    expect(report.sent).toBe(20);
    expect(mock.stats().requests).toBe(30);
  });

  test('a seed repeats the arrivals and the prompts, and with none they differ', async () => {
    async function traffic(seed) {
      const { mock, run } = await startTarget();
      const { settings } = await run({ rate: 400, durationMs: 250, seed, inputTokens: { min: 20, max: 60 } });
      return { seed: settings.seed, messages: messagesSeen(mock).sort() };
    }
    const first = await traffic(undefined);
    expect(await traffic(first.seed)).toEqual(first);
    expect(first.messages.length).toBeGreaterThan(50);
    expect(first.messages.length).toBeLessThan(160);
    expect(new Set(first.messages.map(({ length }) => length)).size).toBeGreaterThan(10);
    expect((await traffic(undefined)).messages.filter((text) => first.messages.includes(text))).toEqual([]);
  });

  test('tells its progress, and a listener that throws is only a warning', async () => {
    const { passed, open } = gate();
    const { run } = await startTarget(() => passed.then(() => REPLY));
    const warned = once(process, 'warning');
    const onProgress = (progress) => {
      open(progress);
      throw new Error('Oops');
    };
    expect((await run({ concurrency: 2, requests: 2, onProgress })).ok).toBe(2);
    expect(await passed).toMatchObject({ sent: 2, ok: 0, open: 2 });
    expect((await warned)[0].message).toBe('onProgress threw: Oops');
  });

  test('runs beside the runtime of its host', async () => {
    await using _host = await Runtime.start({ workers: 1 });
    const { run } = await startTarget();
    expect((await run({ concurrency: 1, requests: 1 })).ok).toBe(1);
  });
});

describe('times', () => {
  test('the first token is the first reasoning, and not the role', async () => {
    const raw = [frame({ role: 'assistant' }), frame({ reasoning_content: 'Hm.' }), frame({ content: 'Yes.' }, 'stop')];
    const { run } = await startTarget([{ raw, chunkDelayMs: 150 }]);
    const { ttftMs, latencyMs, chunkGapMs, notes } = await run({ concurrency: 1, requests: 1 });
    expect(ttftMs.p50).toBeGreaterThanOrEqual(145);
    expect(chunkGapMs.count).toBe(1);
    expect(latencyMs.p50).toBeGreaterThanOrEqual(ttftMs.p50 + chunkGapMs.p50 - 0.1);
    expect(notes).toContainEqual(expect.stringContaining('estimates'));
  });

  test('the time for each token goes by tokens, and the gaps by chunks', async () => {
    const { run } = await startTarget([
      { text: ['a', 'b'], usage: { inputTokens: 1, outputTokens: 11 }, chunkDelayMs: 100 },
    ]);
    const { tpotMs, chunkGapMs } = await run({ concurrency: 1, requests: 1 });
    expect([tpotMs.count, chunkGapMs.count]).toEqual([1, 1]);
    expect(tpotMs.p50).toBeCloseTo(chunkGapMs.p50 / 10, 2);
  });

  test('a stalled client shows in the latency, and is named as the bottleneck', async () => {
    const { run } = await startTarget(({ index }) => {
      if (index === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
      return REPLY;
    });
    const report = await run({ rate: 20, arrivals: 'constant', requests: 10 });
    expect(report.ttftMs.min).toBeGreaterThan(140);
    expect(report.client.wasBottleneck).toBe(true);
    expect(report.notes[0]).toMatch(/^The client was the bottleneck: requests left \d+ ms late/);
  });

  test(`a slow server's time is not the client's lag, and its requests are no part of goodput`, async () => {
    const { run } = await startTarget([REPLY], { latencyMs: 300 });
    const report = await run({ concurrency: 1, requests: 1, targets: { ttftMs: 250 } });
    expect(report).toMatchObject({ ok: 1, goodShare: 0, goodput: 0 });
    expect(report.achievedRate).toBeGreaterThan(0);
    expect(report.ttftMs.p50 - report.client.lagMs.p50).toBeGreaterThanOrEqual(295);
  });

  test('a server that holds its reply back cannot meet a target for each token that way', async () => {
    const { run } = await startTarget([{ ...REPLY, text: ['one two three'] }], { latencyMs: 100 });
    const within = async (tpotMs) => (await run({ concurrency: 1, requests: 1, targets: { tpotMs } })).goodShare;
    expect([await within(40), await within(3_600_000)]).toEqual([0, 1]);
  });

  test('an empty model call has no first token', async () => {
    const { run } = await startTarget([EMPTY, REPLY]);
    const report = await run({ concurrency: 1, requests: 1, toolCalls: 1, toolMode: 'text', toolLatencyMs: 200 });
    expect(report.calls).toMatchObject({ count: 2, ttftMs: { count: 1 } });
    expect(report.ttftMs.p50).toBeGreaterThanOrEqual(200);
  });

  test('rates cover the whole duration when it ends before the count', async () => {
    const { run } = await startTarget();
    const report = await run({ rate: 0.1, arrivals: 'constant', durationMs: 5000, requests: 100 });
    expect(report.elapsedMs).toBeGreaterThanOrEqual(5000);
  });

  test('rounding hides no miss', async () => {
    const { run } = await startTarget();
    const report = await run({ concurrency: 1, requests: 1, targets: { ttftMs: 1 } });
    const thresholds = [{ threshold: 'ttftMs.p99 <= 500', value: 500.25, passed: false }];
    const text = renderText({ ...report, goodShare: 0.9999, thresholds });
    expect(text).toContain('99.9% met the targets');
    expect(text).toContain('500.25  FAILED');
  });
});

describe('failures', () => {
  test('are counted by code, never retried, and a 429 slows nothing', async () => {
    const refusal = { status: 429, headers: { 'retry-after': '50' } };
    const { mock, run } = await startTarget([refusal, refusal, { status: 503 }, EMPTY, REPLY]);
    const report = await run({ concurrency: 1, requests: 10 });
    expect(report).toMatchObject({ sent: 10, ok: 6, failed: 4, errorRate: 0.4, goodShare: 0.6, ttftMs: { count: 6 } });
    expect(report.errors).toMatchObject([
      { code: 'PROVIDER_ERROR', status: 429, count: 2 },
      { code: 'PROVIDER_ERROR', status: 503, count: 1 },
      { code: 'EMPTY_REPLY', count: 1 },
    ]);
    expect(mock.stats().requests).toBe(10);
  });

  test('a stalled request times out', async () => {
    const { run } = await startTarget([{ ...REPLY, fault: 'stall' }]);
    const { errors } = await run({ concurrency: 1, requests: 1, timeoutMs: 200 });
    expect(errors).toMatchObject([{ code: 'TIMEOUT', message: expect.stringContaining('after 200 ms') }]);
  });

  test('of the warm-up are counted apart', async () => {
    const { run } = await startTarget([{ status: 503 }]);
    const report = await run({ rate: 20, arrivals: 'constant', warmupMs: 90, requests: 1 });
    expect(report).toMatchObject({ sent: 1, failed: 1, failedInWarmup: 2 });
    expect(report.notes).toContainEqual(expect.stringContaining('2 requests of the warm-up failed'));
  });

  test('an interrupted test accounts for every request', async () => {
    const { mock, run } = await startTarget([REPLY, REPLY, { ...REPLY, fault: 'stall' }]);
    const interrupt = new AbortController();
    const running = run({ concurrency: 3, requests: 100, signal: interrupt.signal });
    await mock.waitForRequests(5);
    interrupt.abort();
    expect(await running).toMatchObject({ passed: false, interrupted: true, sent: 5, ok: 2, failed: 0, cancelled: 3 });
  });

  test('an interruption ends think time too', async () => {
    const { mock, run } = await startTarget();
    const interrupt = new AbortController();
    const running = run({ concurrency: 2, requests: 4, turns: 2, thinkMs: 600_000, signal: interrupt.signal });
    await mock.waitForRequests(2);
    await sleep(100);
    interrupt.abort();
    expect((await running).sent).toBe(2);
  });

  test('retries that the user asked for are made, and reported', async () => {
    const { mock, run } = await startTarget([{ status: 503 }, REPLY]);
    const report = await run({
      provider: mock.provider({ maxRetries: 1, rateLimit: false }),
      concurrency: 1,
      requests: 1,
    });
    expect(report).toMatchObject({ ok: 1, calls: { retries: 1 }, client: { lagMs: { count: 0 } } });
    expect(report.ttftMs.p50).toBeGreaterThan(120);
    expect(report.notes).toContainEqual(expect.stringContaining('made again'));
  });

  test('a provider that would throttle itself is refused', async () => {
    const { mock, run } = await startTarget();
    const error = await failure(run({ provider: mock.provider(), concurrency: 1, requests: 1 }));
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('rateLimit: false') });
  });

  test('the report holds no key', async () => {
    const { base, run } = await startTarget([{ status: 401, body: 'Bad key sk-secret-0123456789' }]);
    const report = await run({
      provider: { ...base.provider, apiKey: 'sk-secret-0123456789' },
      concurrency: 1,
      requests: 1,
    });
    expect(report).toMatchObject({ passed: false, failed: 1, ttftMs: { p50: null } });
    expect(JSON.stringify(report)).not.toContain('sk-secret-0123456789');
  });

  test.each([
    [{ requests: 1 }, `one of 'concurrency' and 'rate'`],
    [{ requests: 1, concurrency: 1, rate: 1 }, `one of 'concurrency' and 'rate'`],
    [{ rate: 1 }, 'no end'],
    [{ rate: 0, requests: 1 }, `'rate' must be`],
    [{ rate: 1, requests: 1, turn: 2 }, `Did you mean 'turns'`],
    [{ rate: 1, requests: 1, thinkMs: { min: 2, max: 1 } }, `'thinkMs' must be`],
    [{ rate: 1, requests: 1, prompts: [] }, `'prompts' must be`],
    [{ rate: 1, requests: 1, thresholds: ['ttft < 5'] }, 'the figures are'],
    [{ rate: 1, requests: 1, thresholds: ['errorRate < 5'] }, 'from 0 to 1'],
  ])('%j is refused before any request', async (options, words) => {
    const { mock, base } = await startTarget();
    const error = await failure(loadTest({ ...base, ...options }));
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(words) });
    expect(mock.stats().requests).toBe(0);
  });
});

describe('thresholds', () => {
  test('times alone cannot pass a server that fails', async () => {
    const { run } = await startTarget([REPLY, { status: 500 }]);
    const { passed, thresholds } = await run({ concurrency: 1, requests: 4, thresholds: ['ttftMs.p99<60000'] });
    expect(passed).toBe(false);
    expect(thresholds).toMatchObject([
      { passed: true },
      { threshold: 'errorRate <= 0.01', value: 0.75, passed: false },
    ]);
  });

  test(`the user's own error limit stands, and a figure with no samples fails`, async () => {
    const { run } = await startTarget(['One chunk.', { status: 500 }]);
    const { thresholds } = await run({
      concurrency: 1,
      requests: 2,
      thresholds: ['errorRate <= 0.5', 'tpotMs.p50 < 9'],
    });
    expect(thresholds).toMatchObject([{ passed: true }, { value: null, passed: false }]);
  });
});
