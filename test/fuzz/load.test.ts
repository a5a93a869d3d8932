import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { REPLY, startTarget } from '../load/support.js';
import { between, forAll, madeOf, oneOf, refusalOf, samples } from '../support/fuzz.js';

const HOLDS = { '<': (a, b) => a < b, '<=': (a, b) => a <= b, '>': (a, b) => a > b, '>=': (a, b) => a >= b };

test('each threshold is judged as arithmetic would judge the figure in the report', async () => {
  const { run } = await startTarget([REPLY, REPLY, REPLY, { status: 500 }]);
  const bounds = fc.oneof(
    fc.tuple(
      oneOf('errorRate', 'goodShare'),
      between(0, 4).map((quarters) => quarters / 4),
    ),
    fc.tuple(oneOf('ok', 'failed', 'latencyMs.p99', 'ttftMs.min', 'achievedRate'), between(0, 50)),
  );
  const cases = await samples(200, fc.tuple(bounds, oneOf(...Object.keys(HOLDS)), madeOf([' ', '\t'], 2)));
  const thresholds = cases.map(([[figure, limit], sign, gap]) => ['', figure, sign, limit, ''].join(gap));
  const report = await run({ concurrency: 1, requests: 4, thresholds });
  const verdicts = cases.map(([[figure, limit], sign]) => {
    const value = figure.split('.').reduce((within, name) => within[name], report);
    return { threshold: `${figure} ${sign} ${limit}`, value, passed: value !== null && HOLDS[sign](value, limit) };
  });
  expect(report.thresholds).toEqual(verdicts);
  expect(report.passed).toBe(verdicts.every(({ passed }) => passed));
});

test('a threshold with anything more in it is refused before any request', async () => {
  const { run, mock } = await startTarget();
  const stray = oneOf(...'-,%x&|!', 'ms', 'e3', '..', '<<', '==', '&& ok > 1');
  await forAll(100, oneOf('ok < 10', 'ttftMs.p99>=0.5'), fc.nat(), stray, async (sound, place, more) => {
    const at = place % (sound.length + 1);
    const thresholds = [sound.slice(0, at) + more + sound.slice(at)];
    expect((await refusalOf(() => run({ concurrency: 1, requests: 1, thresholds }))).code).toBe('INVALID_OPTION');
  });
  expect(mock.stats().requests).toBe(0);
});
