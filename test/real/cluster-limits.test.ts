import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Provider, Runtime } from 'rookery';
import { clusterLimits } from 'rookery/cluster';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { recordCommands, until } from '../support/cluster.js';
import { gate, holding } from '../support/fleet.js';
import { startRedis } from '../support/servers.js';

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

/** Two runtimes that share their limits, each with an agent `a`. */
async function startPair(
  mockOptions,
  { provider = () => ({}), agent = {}, budget = undefined, leaseMs = 600_000 } = {},
) {
  const mock = await startMock(mockOptions);
  onTestFinished(() => mock.close());
  const prefix = randomUUID();
  async function start() {
    const modules = [clusterLimits({ queue: server.url, prefix, leaseMs })];
    const options = { provider: mock.provider(provider()), modules, budget, workers: 1, allowMultiple: true };
    const runtime = await Runtime.start(options);
    onTestFinished(() => runtime.close({ drainMs: 0 }));
    return runtime;
  }
  const runtimes = await Promise.all([start(), start()]);
  const redis = new Redis(server.url, { maxRetriesPerRequest: null }).on('error', () => {});
  onTestFinished(() => redis.disconnect());
  const call = (name, params = {}) => runtimes[0].operations.get(name).call(params, { runtime: runtimes[0] });
  return { mock, redis, prefix, runtimes, call, agents: runtimes.map((each) => each.agent({ id: 'a', ...agent })) };
}

const codeOf = (turn) =>
  turn.then(
    () => 'ok',
    ({ code }) => code,
  );
const many = (agents, count, options = {}) =>
  Promise.all(Array.from({ length: count }, (_, index) => codeOf(agents[index % 2].run('Hi.', options))));
const costly = { text: 'ok', usage: { inputTokens: 5, outputTokens: 45 } };

test('turns under no limit and no budget send Redis nothing', async () => {
  const { agents, redis } = await startPair({});
  const recorded = await recordCommands(redis);
  await many(agents, 10, { budget: { maxTokens: 100_000 } });
  expect((await recorded()).map(([name]) => name)).toEqual(['echo']);
});

test(`an agent's budget in dollars holds beside the runtime's, and can be read, reset and purged`, async () => {
  const { agents, runtimes, mock, call } = await startPair(
    { script: [costly], latencyMs: 5 },
    {
      provider: () => ({ price: { inputPerMTok: 1000, outputPerMTok: 1000 } }),
      agent: { budget: { maxCostUsd: 1.01 } },
      budget: { maxTokens: 100_000 },
    },
  );
  const codes = await many(agents, 60, { maxOutputTokens: 45 });
  expect(codes.filter((code) => code === 'ok')).toHaveLength(20);
  expect(mock.requests).toHaveLength(20);
  await expect(agents[1].run('Hi.')).rejects.toThrow(`Agent 'a' has spent $1 of $1.01`);
  await expect(agents[0].run('Hi.')).rejects.toMatchObject({ budget: 'agent' });
  await runtimes[1].agent({ id: 'other' }).run('Hi.');
  await until(async () => (await call('budget.get')).tokens === 1050);

  expect(await call('budget.reset', { agent: 'a' })).toMatchObject({ tokens: 1000, reservedTokens: 0 });
  await agents[0].run('Hi.');
  expect((await call('budget.get', { agent: 'a' })).costUsd).toBeCloseTo(0.05);
  await runtimes[0].removeAgent('a', { purge: true });
  expect((await call('budget.get', { agent: 'a' })).tokens).toBe(0);
});

test(`a turn's own budget still holds under a shared one`, async () => {
  const { agents, mock } = await startPair({ script: ['ok'] }, { budget: { maxTokens: 100_000 } });
  await agents[0].run('Hi.', { budget: { maxTokens: 300 } });
  expect(mock.requests[0].body.max_tokens ?? mock.requests[0].body.max_completion_tokens).toBeLessThan(300);
});

test.each([
  ['no limit', {}],
  ['a limit', { rateLimit: { requestsPerMinute: 60_000 } }],
])(`with %s, one node's Retry-After holds up the other`, async (_, options) => {
  const times = [];
  function script({ index }) {
    times.push(performance.now());
    return index === 0 ? { status: 429, headers: { 'retry-after': '1' } } : 'ok';
  }
  const { agents, redis, prefix } = await startPair({ script }, { provider: () => options });
  const refused = agents[0].run('Hi.');
  await until(async () => {
    const [lane] = await redis.keys(`${prefix}:limits:lane:*`);
    return lane && (await redis.hexists(lane, 'coolUntil'));
  });
  await sleep(50);
  await Promise.all([refused, agents[1].run('Hi.')]);
  expect(times[1] - times[0]).toBeGreaterThan(990);
});

test.each([
  ['a rate limit', { provider: () => ({ rateLimit: { maxConcurrent: 1 }, apiKey: () => 'a-key' }) }],
  ['a budget', { budget: { maxTokens: 6000 } }],
])(
  'turns that wait for %s are parked, quiet and cancellable, and are called when there is room',
  async (_, options) => {
    const held = gate();
    const { agents, runtimes, mock, redis, prefix } = await startPair({ script: holding(held) }, options);
    const first = agents[0].run('hold');
    await mock.waitForRequests(1);
    const abort = new AbortController();
    const cancelled = many([agents[1], agents[1]], 20, { signal: abort.signal });
    const last = agents[1].run('last');
    await until(() => runtimes[1].stats().parkedTurns === 21);
    await until(async () => (await redis.keys(`${prefix}:limits:waiting:*`)).length === 1);
    await sleep(100);
    const recorded = await recordCommands(redis);
    await sleep(300);
    expect(await recorded()).toHaveLength(1);

    abort.abort();
    expect(new Set(await cancelled)).toEqual(new Set(['CANCELLED']));
    held.open();
    await Promise.all([first, last]);
    expect(mock.requests).toHaveLength(2);
    await until(async () => (await redis.keys(`${prefix}:limits:[hw]*`)).length === 0);
  },
);

test('a node with a backlog does not starve another', async () => {
  const provider = () => ({ rateLimit: { maxConcurrent: 1 } });
  const { agents, mock } = await startPair({ latencyMs: 10 }, { provider });
  const backlog = many([agents[0], agents[0]], 80);
  await mock.waitForRequests(1);
  await agents[1].run('other');
  expect(mock.requests.length).toBeLessThan(60);
  await backlog;
});

test('no key reaches Redis', async () => {
  const apiKey = 'sk-0123456789abcdefghijklmnopqrstuv';
  const provider = () => ({ apiKey, rateLimit: { maxConcurrent: 1 } });
  const { agents, redis } = await startPair({}, { provider, budget: { maxTokens: 100_000 } });
  const recorded = await recordCommands(redis);
  await many(agents, 2);
  const sent = JSON.stringify(await recorded());
  expect(sent).toContain('lane:');
  expect(sent).not.toContain(apiKey.slice(3, 15));
});

test('requests in flight keep their places through an outage longer than a lease', async () => {
  const held = gate();
  const provider = () => ({ rateLimit: { maxConcurrent: 1 } });
  const { agents, mock } = await startPair({ script: holding(held) }, { provider, leaseMs: 2000 });
  const first = agents[0].run('hold');
  await mock.waitForRequests(1);
  const second = agents[1].run('next');
  await server.restart({ kill: true, downMs: 2100 });
  await sleep(1200);
  expect(mock.requests).toHaveLength(1);
  held.open();
  await Promise.all([first, second]);
});

test('what a dead node held is freed before any other waits for it', async () => {
  const provider = () => ({ rateLimit: { maxConcurrent: 1 } });
  const { agents, runtimes, mock, redis, prefix } = await startPair(
    { script: holding(gate()) },
    { provider, leaseMs: 500 },
  );
  void codeOf(agents[0].run('hold'));
  await mock.waitForRequests(1);
  // A copy of that node's state, in the name of one that never beats.
  const [holds] = await redis.keys(`${prefix}:limits:holds:*`);
  await redis.copy(holds, `${prefix}:limits:holds:dead`);
  await runtimes[0].close({ drainMs: 0 });
  await redis.zadd(`${prefix}:limits:holders`, Date.now(), 'dead');

  await until(async () => (await redis.keys(`${prefix}:limits:hold*`)).length === 0);
});

test('while Redis is down or full, limited turns wait and others go', async () => {
  const { agents, runtimes, mock, redis, call } = await startPair({}, { agent: { budget: { maxTokens: 100_000 } } });
  const provider = Provider.custom({ model: 'own', generate: () => ({}), rateLimit: { maxConcurrent: 9 } });
  await redis.config('SET', 'maxmemory', 1);
  const waiting = agents[0].run('waits');
  expect(await codeOf(agents[0].run('Hi.', { timeoutMs: 300 }))).toBe('TIMEOUT');
  await server.down();
  const limited = runtimes[1].agent({ id: 'limited', provider });
  expect(await codeOf(limited.run('Hi.', { timeoutMs: 300 }))).toBe('TIMEOUT');
  await runtimes[1].agent({ id: 'free' }).run('free');
  await expect(call('budget.get')).rejects.toMatchObject({ code: 'BACKEND_UNAVAILABLE' });
  await runtimes[1].close();
  expect(mock.requests).toHaveLength(1);

  await server.up();
  await waiting;
  await until(async () => (await call('budget.get', { agent: 'a' })).reservedTokens === 0);
  expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual(['free', 'waits']);
});
