import { renderHtml, renderText, sweep } from 'rookery/load';
import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { messagesSeen, REPLY, startTarget } from './support.js';

/** A server that takes `capacity` requests in each stage of 100 ms, and refuses the rest. No clock decides a stage. */
async function sweepServer(capacity, options) {
  let taken = 0;
  const { mock, base } = await startTarget(() => (++taken > capacity ? { status: 503 } : REPLY));
  const onStage = () => {
    taken = 0;
  };
  const report = await sweep({
    ...base,
    arrivals: 'constant',
    durationMs: 100,
    thresholds: ['failed < 1'],
    onStage,
    ...options,
  });
  return { mock, report, rates: report.stages.map(({ offeredRate }) => offeredRate) };
}

test('doubles, then closes in on the highest rate that passes, and repeats no prompt', async () => {
  const { mock, report, rates } = await sweepServer(21, { rate: 40 });
  expect(rates).toEqual([40, 80, 160, 320, 240, 200, 220]);
  expect(report).toMatchObject({ passed: true, highestRate: 200 });
  expect(new Set(messagesSeen(mock)).size).toBe(mock.requests.length);
  expect(renderText(report)).toContain('The highest rate that passed is 200 requests a second');
  expect(renderHtml(report)).toContain('First token by rate');
});

test('goes down if the first rate fails', async () => {
  const { report, rates } = await sweepServer(21, { rate: 800 });
  expect(rates.slice(0, 3)).toEqual([800, 400, 200]);
  expect(report.highestRate).toBe(200);
});

test('stops at maxRate, and says that the server may take more', async () => {
  const { report, rates } = await sweepServer(1000, { rate: 40, maxRate: 100 });
  expect(rates).toEqual([40, 80, 100]);
  expect(report).toMatchObject({ highestRate: 100, limitedBy: 'maxRate' });
  expect(renderText(report)).toContain('the server may take more');
});

test('gives up at once on a server that answers nothing', async () => {
  const { report, rates } = await sweepServer(0, { rate: 40 });
  expect(rates).toEqual([40]);
  expect(report).toMatchObject({ passed: false, highestRate: null });
});

test('a latency target decides it', async () => {
  const { base } = await startTarget([REPLY], { latencyMs: 50 });
  const report = await sweep({ ...base, rate: 800, requests: 2, targets: { ttftMs: 20 } });
  expect(report.highestRate).toBeNull();
  expect(report.stages.map(({ thresholds }) => thresholds)).toEqual(
    Array(4).fill([{ threshold: 'goodShare >= 0.95', value: 0, passed: false }]),
  );
});

test('claims no rate that its conversations did not send', async () => {
  const { base } = await startTarget();
  const traffic = { rate: 1000, maxRate: 1000, requests: 2, turns: 2, thinkMs: 200 };
  const report = await sweep({ ...base, ...traffic, thresholds: ['failed < 1'] });
  expect(report).toMatchObject({ passed: true, highestRate: report.stages[0].sentRate });
  expect(report.highestRate).toBeLessThanOrEqual(5);
  expect(renderText(report)).toContain('of the 1,000 requests a second were sent');
});

test('needs something to meet', async () => {
  const { base } = await startTarget();
  expect((await failure(sweep(base))).message).toContain('Give a target');
});
