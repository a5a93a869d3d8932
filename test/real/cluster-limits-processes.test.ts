import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { Cluster } from 'rookery/cluster';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { until } from '../support/cluster.js';
import { gate } from '../support/fleet.js';
import { startNode } from '../support/process.js';
import { startRedis } from '../support/servers.js';

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis();
});
afterAll(() => server.stop());

/** Three nodes, each a process, with an agent on each of `providers`, named for its place. */
async function startSite(
  mockOptions,
  { providers = [{}], maxOutputTokens = undefined, budget = undefined, node = {} },
) {
  const mock = await startMock(mockOptions);
  onTestFinished(() => mock.close());
  const where = { queue: server.url, prefix: randomUUID() };
  const settings = {
    providers: providers.map((own) => ({ baseUrl: mock.baseUrl, model: 'mock', apiKey: 'key', ...own })),
    agents: providers.map((_, provider) => ({ id: `${provider}`, provider })),
    budget,
  };
  const names = ['a', 'b', 'c'];
  async function addNode(name) {
    const providers = settings.providers.map((each) => ({ ...each, headers: { 'x-node': name } }));
    const own = { ...settings, providers, node: { ...where, concurrency: 8, leaseMs: 2000, ...node } };
    const { child, output } = startNode(['test/real/cluster-limits-node.js', JSON.stringify(own)]);
    await until(() => output.stdout.includes('ready') || child.exitCode !== null);
    expect(output.stdout, output.stderr).toContain('ready');
    return [name, child];
  }
  const nodes = Object.fromEntries(await Promise.all(names.map(addNode)));
  const cluster = await Cluster.connect(where);
  onTestFinished(() => cluster.close());
  const redis = new Redis(server.url, { maxRetriesPerRequest: null }).on('error', () => {});
  onTestFinished(() => redis.disconnect());
  const run = (id) =>
    cluster
      .agent(`${id}`)
      .run('Hi.', { session: false, maxOutputTokens })
      .then(
        () => 'ok',
        ({ code }) => code,
      );
  return {
    mock,
    nodes,
    addNode,
    send: (count, id = 0) => Promise.all(Array.from({ length: count }, () => run(id))),
    budget: (owner) => redis.hgetall(`${where.prefix}:limits:budget:${owner}`),
  };
}

const nodeOf = (request) => request.headers['x-node'];

test('requests and tokens a minute hold for three nodes together, and each key has its own', async () => {
  const times = { 'Bearer requests': [], 'Bearer tokens': [] };
  function script({ headers }) {
    times[headers.authorization].push(performance.now());
    return { text: 'ok', usage: { inputTokens: 80, outputTokens: 20 } };
  }
  const providers = [
    { apiKey: 'requests', rateLimit: { requestsPerMinute: 2400 } },
    { apiKey: 'tokens', rateLimit: { tokensPerMinute: 240_000 } },
  ];
  const mockOptions = { script, rateLimit: { requestsPerMinute: 2400 } };
  const { mock, send } = await startSite(mockOptions, { providers, maxOutputTokens: 100 });
  const batches = Array.from({ length: 160 }, () => [send(1, 0), send(1, 1)]);

  expect(new Set((await Promise.all(batches.flat())).flat())).toEqual(new Set(['ok']));
  expect(mock.stats()).toMatchObject({ requests: 320, refused: 0 });
  expect(new Set(mock.requests.map(nodeOf)).size).toBe(3);
  for (const [key, all] of Object.entries(times)) {
    // The first requests of a process are slow to leave it.
    const reached = (all.length - 21) / ((all.at(-1) - all[20]) / 1000) / 40;
    console.log(`${key}: ${(reached * 100).toFixed(1)}% of the limit`);
    expect(reached).toBeLessThan(1.2);
  }
});

test('maxConcurrent holds through a Redis restart longer than a lease, and a killed node gives its places back', async () => {
  const [first, second] = [gate(), gate()];
  const script = ({ index }) => (index < 4 ? first : second).passed.then(() => 'ok');
  const providers = [{ rateLimit: { maxConcurrent: 4 } }];
  const { mock, nodes, send } = await startSite({ script }, { providers, node: { leaseMs: 3000 } });
  const outcomes = send(24);
  await mock.waitForRequests(4);
  await server.down({ kill: true });
  first.open();
  await new Promise((resolve) => setTimeout(resolve, 3200));
  expect(mock.requests).toHaveLength(4);

  await server.up();
  await mock.waitForRequests(8);
  const victim = nodeOf(mock.requests[4]);
  const lost = mock.requests.slice(4).filter((request) => nodeOf(request) === victim).length;
  nodes[victim].kill('SIGKILL');
  await mock.waitForRequests(8 + lost);
  second.open();

  expect(new Set(await outcomes)).toEqual(new Set(['ok']));
  expect(mock.stats().peakOpen).toBe(4);
});

test('a budget is never overspent through a kill and a Redis restart, and a new node finds it spent', async () => {
  const maxTokens = 30_000;
  let billed = 0;
  let victim: string;
  function script(request) {
    const usage = { inputTokens: 5, outputTokens: request.body.max_tokens ?? request.body.max_completion_tokens };
    billed += usage.inputTokens + usage.outputTokens;
    if (request.index !== 30) return { text: 'ok', usage };
    victim = nodeOf(request);
    return { fault: 'stall' };
  }
  const options = { budget: { maxTokens }, maxOutputTokens: 200 };
  const { mock, nodes, send, addNode, budget } = await startSite({ script, latencyMs: 40 }, options);
  const outcomes = send(200);
  await until(() => victim);
  nodes[victim].kill('SIGKILL');
  await mock.waitForRequests(60);
  await server.restart({ kill: true });

  expect(new Set(await outcomes)).toEqual(new Set(['ok', 'BUDGET_EXCEEDED']));
  await until(async () => !(await budget('runtime')).reservations);
  const counted = Number((await budget('runtime')).tokens);
  console.log(`billed ${billed} and counted ${counted} of ${maxTokens} tokens`);
  // The killed node's requests, eight at most, are charged all that they reserved.
  expect(billed).toBeGreaterThan(maxTokens * 0.75);
  expect(billed).toBeLessThanOrEqual(counted);
  expect(counted).toBeLessThanOrEqual(maxTokens);

  for (const child of Object.values(nodes)) child.kill('SIGKILL');
  await addNode('d');
  // It knows nothing yet of how long replies are, so it may try one on what is left.
  expect((await send(5)).filter((code) => code === 'BUDGET_EXCEEDED').length).toBeGreaterThanOrEqual(4);
  expect(Number((await budget('runtime')).tokens)).toBeLessThanOrEqual(maxTokens);
});
