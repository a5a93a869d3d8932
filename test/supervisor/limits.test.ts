import { Provider } from 'rookery';
import { describe, expect, test } from 'vitest';
import { echo, failure, gate, holding, startFleet } from '../support/fleet.js';

const many = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const tooMany = (ms) => ({ status: 429, headers: { 'retry-after-ms': `${ms}` } });

/** When each request arrived. Tests compare these only with lower bounds, which a slow machine cannot break. */
function timed(script) {
  const times = [];
  return { times, script: (request) => times.push(performance.now()) && script(request) };
}

describe('a configured limit', () => {
  test('on requests holds across shards, and across providers with one key', async () => {
    const { runtime, mock } = await startFleet({
      workers: 2,
      mock: { rateLimit: { requestsPerMinute: 6000 } },
      provider: { apiKey: 'k', rateLimit: { requestsPerMinute: 6000 } },
    });
    await runtime.agent({ id: 'first' }).run('hi');
    const unlimited = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock', apiKey: 'k' });
    await Promise.all(
      many(300, (n) => runtime.agent({ id: `a${n}`, provider: n % 2 ? unlimited : undefined }).run('hi')),
    );

    expect(runtime.stats().shards).toHaveLength(2);
    expect(mock.stats()).toMatchObject({ requests: 301, refused: 0 });
  });

  test('on tokens goes by what requests really used', async () => {
    const { script, times } = timed(() => ({ text: 'ok', usage: { inputTokens: 2000, outputTokens: 1 } }));
    const { runtime } = await startFleet({ script, provider: { rateLimit: { tokensPerMinute: 600_000 } } });
    const agent = runtime.agent({ id: 'a' });
    for (let n = 0; n < 5; n++) await agent.run('hi');
    expect(times[4] - times[1]).toBeGreaterThan(500);
  });

  test('on concurrency is never passed', async () => {
    const { runtime, mock } = await startFleet({
      mock: { latencyMs: 10 },
      provider: { rateLimit: { maxConcurrent: 3 } },
    });
    const agent = runtime.agent({ id: 'a' });
    await Promise.all(many(40, () => agent.run('hi')));
    expect(mock.stats().peakOpen).toBe(3);
  });

  test('lets a waiting turn be cancelled, and its place go to the next', async () => {
    const held = gate();
    const { runtime, mock } = await startFleet({
      script: holding(held),
      provider: { rateLimit: { maxConcurrent: 1 } },
      workers: 1,
    });
    const agent = runtime.agent({ id: 'a' });
    const [first, second, third] = ['hold', 'cancelled', 'third'].map((text) => agent.turn(text));
    await expect.poll(() => runtime.stats().parkedTurns).toBe(2);
    second.cancel();
    expect((await failure(second.outcome)).code).toBe('CANCELLED');
    held.open();
    await Promise.all([first.outcome, third.outcome]);

    expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual(['hold', 'third']);
    expect(runtime.stats()).toMatchObject({ activeTurns: 0, parkedTurns: 0 });
  });
});

describe('with no limit configured', () => {
  test('nothing is throttled', async () => {
    const held = gate();
    const { runtime, mock } = await startFleet({ script: holding(held) });
    const agent = runtime.agent({ id: 'a' });
    const turns = many(400, () => agent.run('hold'));
    await mock.waitForRequests(400);
    expect(runtime.stats()).toMatchObject({ activeTurns: 400, parkedTurns: 0 });
    held.open();
    await Promise.all(turns);
  });

  test('one 429 cools the whole fleet down', async () => {
    const { script, times } = timed((request) => (request.index === 0 ? tooMany(600) : 'ok'));
    const { runtime } = await startFleet({ script, workers: 2 });
    const refused = runtime.agent({ id: 'first' }).turn('hi');
    await refused[Symbol.asyncIterator]().next();
    await Promise.all([refused.outcome, ...many(40, (n) => runtime.agent({ id: `a${n}` }).run('hi'))]);

    expect(runtime.stats().shards).toHaveLength(2);
    expect(times[1] - times[0]).toBeGreaterThan(590);
  });

  test('a rate limit is found, and every turn is answered', async () => {
    const { runtime, mock } = await startFleet({
      mock: { rateLimit: { requestsPerMinute: 6000 } },
      maxActiveTurns: 32,
    });
    await Promise.all(many(600, (n) => runtime.agent({ id: `a${n}` }).run('hi')));
    expect(mock.stats().refused).toBeGreaterThan(0);
    expect(mock.stats().refused).toBeLessThan(200);
  });

  test('a request that is refused many times running is answered, if others were just taken', async () => {
    const { runtime } = await startFleet({ script: [tooMany(1), 'first', ...many(7, () => tooMany(1)), 'second'] });
    const agent = runtime.agent({ id: 'a' });
    expect((await agent.run('hi')).reply).toBe('first');
    expect((await agent.run('hi')).reply).toBe('second');
  });

  test('a limit on concurrency is found too', async () => {
    let [open, refused] = [0, 0];
    const script = async () => {
      if (open === 8) return ++refused && { status: 429 };
      open++;
      await new Promise((resolve) => setTimeout(resolve, 30));
      open--;
      return 'ok';
    };
    const { runtime } = await startFleet({ script, maxActiveTurns: 32 });
    await Promise.all(many(300, (n) => runtime.agent({ id: `a${n}` }).run('hi')));
    expect(refused).toBeLessThan(60);
  });

  test('rateLimit: false leaves each refusal to its own turn', async () => {
    const script = (request) => (request.index === 0 ? tooMany(120_000) : 'ok');
    const { runtime } = await startFleet({ script, provider: { rateLimit: false } });
    const agent = runtime.agent({ id: 'a' });
    await agent.turn('hi')[Symbol.asyncIterator]().next();
    expect((await agent.run('hi')).reply).toBe('ok');
  });
});

test('a throttled key stalls no other key or model, and its backlog stays in the mailboxes', async () => {
  const script = (request) =>
    request.headers.authorization === 'Bearer slow' && request.body.model === 'mock' ? tooMany(120_000) : echo(request);
  const { runtime, mock, provider } = await startFleet({ script, provider: { apiKey: 'slow' }, maxActiveTurns: 16 });
  const other = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock', apiKey: 'fast' });
  for (let n = 0; n < 5000; n++) runtime.agent({ id: `a${n}`, provider }).run('hi');

  expect((await runtime.agent({ id: 'tenant', provider: other }).run('mine')).reply).toBe('re: mine');
  expect((await runtime.agent({ id: 'model', model: 'other' }).run('too')).reply).toBe('re: too');
  expect(runtime.stats().queuedTurns).toBeGreaterThan(3500);
  expect(mock.requests.length).toBeLessThan(50);
});

test('turns that back off from an outage hold no slot', async () => {
  const script = (request) =>
    request.body.model === 'mock' ? { status: 503, headers: { 'retry-after': '120' } } : 'up';
  const { runtime } = await startFleet({ script, maxActiveTurns: 4 });
  for (let n = 0; n < 20; n++) runtime.agent({ id: `a${n}` }).run('hi');
  expect((await runtime.agent({ id: 'healthy', model: 'other' }).run('hi')).reply).toBe('up');
});

test('when an endpoint refuses everything, all that wait for it fall back together', async () => {
  const fallbacks = [Provider.custom({ model: 'spare', generate: () => ({ text: 'spare' }) })];
  const { runtime, mock } = await startFleet({ script: [{ status: 429 }], provider: { fallbacks } });
  const outcomes = await Promise.all(many(100, (n) => runtime.agent({ id: `a${n}` }).run('hi')));
  expect(new Set(outcomes.map(({ reply }) => reply))).toEqual(new Set(['spare']));
  expect(mock.requests.length).toBeLessThan(120);
});

test('requests that got their permits while the fleet was full do not arrive together', async () => {
  const held = gate();
  const { script, times } = timed(holding(held));
  const { runtime, mock } = await startFleet({
    script,
    maxActiveTurns: 20,
    provider: { rateLimit: { requestsPerMinute: 600 } },
  });
  const limited = many(12, (n) => runtime.agent({ id: `a${n}` }).run('hi'));
  const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'other' });
  for (let n = 0; n < 20; n++) runtime.agent({ id: `busy${n}`, provider }).run('hold');
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const sentBefore = times.length;
  const openedAt = performance.now();
  held.open();
  await Promise.all(limited);
  expect(times.at(-1) - openedAt).toBeGreaterThan((times.length - sentBefore - 3) * 100);
});
