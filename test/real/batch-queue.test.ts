import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import pg from 'pg';
import { runBatch } from 'rookery/batch';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { numbered, readJsonl, startJob, toJsonl } from '../batch/support.js';
import { until } from '../support/cluster.js';
import { echo, gate } from '../support/fleet.js';
import { startNode } from '../support/process.js';
import { startPostgres, startRedis } from '../support/servers.js';

const PRICE = { inputPerMTok: 1000, outputPerMTok: 1000 };

let server: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  server = await startRedis({ settings: { appendfsync: 'always' } });
});
afterAll(() => server.stop());

/** A job, and a cluster of its own whose nodes are `rookery worker` processes on the job's mock. */
async function startSite(script = echo) {
  const job = await startJob(script);
  const where = { queue: server.url, prefix: `t${randomUUID().slice(0, 8)}` };
  const flags = ['--queue', where.queue, '--prefix', where.prefix];
  const redis = new Redis(server.url, { maxRetriesPerRequest: null }).on('error', () => {});
  onTestFinished(() => redis.disconnect());

  async function startWorker({ args = [], provider = {}, ...config } = {}) {
    const main = { baseUrl: job.mock.baseUrl, model: 'mock', maxRetries: 0, price: PRICE, ...provider };
    const file = job.file(`${randomUUID()}.yaml`, JSON.stringify({ providers: { main }, ...config }));
    const worker = startNode(['dist/cli.js', 'worker', ...flags, '--config', file, '--workers=1', ...args]);
    await until(() => worker.output.stderr.includes('Taking turns') || worker.child.exitCode !== null);
    expect(worker.output.stderr).toContain('Taking turns');
    return worker;
  }

  return {
    ...job,
    startWorker,
    runHere: (input, options) =>
      job.run(input, { provider: job.mock.provider({ maxRetries: 0, price: PRICE }), ...options }),
    run: (input, options = {}) => runBatch({ ...where, input, out: job.out, prompt: '{{text}}', ...options }),
    start: (rows, args = []) => {
      const input = job.file('rows.jsonl', toJsonl(rows));
      return startNode(['dist/cli.js', 'batch', input, ...flags, '--prompt={{text}}', '--out', job.out, ...args]);
    },
    /** The turns that Redis has, ended or not. */
    async turns() {
      const keys = await redis.keys(`${where.prefix}:turn:*`);
      return Promise.all(
        keys.map(async (key) => ({ isOpen: await redis.hexists(key, 'isOpen'), ttl: await redis.ttl(key) })),
      );
    },
  };
}

const replies = (count) => numbered(count).map(({ text }) => `re: ${text}`);
const openTurns = async (site) => (await site.turns()).filter(({ isOpen }) => isOpen).length;

test('two nodes send the same requests and give the same files as one machine', async () => {
  const site = await startSite(({ lastUserText }) =>
    lastUserText === 'row 7' ? { status: 400 } : JSON.stringify({ label: lastUserText }),
  );
  await Promise.all([site.startWorker(), site.startWorker()]);
  const schema = { type: 'object', properties: { label: { type: 'string' } }, required: ['label'] };
  const templated = { schema, systemPrompt: 'Label {{text}}.', temperature: 0.5, maxOutputTokens: 50 };
  const lines = numbered(10).map(({ text }, at) => {
    const before = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'Hello.' },
      { role: 'assistant', content: 'Yes?' },
    ].slice(at % 2 ? 0 : 3);
    const messages = [...before, { role: 'user', content: text }];
    return { custom_id: `c${at}`, body: { model: at === 2 ? 'other' : 'mock', seed: at, messages } };
  });
  const cases = [
    ...['jsonl', 'csv', 'tsv'].map((extension) => [extension, [...numbered(20), { other: 1 }], templated]),
    ['ndjson', lines, { prompt: undefined }],
  ];

  for (const [extension, input, options] of cases) {
    const [here, there] = [{}, {}];
    for (const [seen, run] of [
      [here, site.runHere],
      [there, site.run],
    ]) {
      const [out, before] = [site.path(`${randomUUID()}.${extension}`), site.mock.requests.length];
      const { ok, failed, usage } = await run(input, { ...options, out });
      Object.assign(seen, { ok, failed, tokens: usage.inputTokens + usage.outputTokens });
      seen.file = readFileSync(out, 'utf8').replace(/[\da-f]{8}-[\da-f-]{27}|"created":\d+/g, '');
      seen.bodies = site.mock.requests
        .slice(before)
        .map(({ body }) => JSON.stringify(body))
        .sort();
    }
    expect(there).toEqual(here);
    expect(there.ok).toBe(extension === 'ndjson' ? 9 : 19);
  }
  // What a journal has is not left to fill Redis.
  expect((await site.turns()).filter(({ isOpen, ttl }) => isOpen || ttl > 10)).toEqual([]);
});

test('after kill -9, rows that were running or had ended unseen are not paid for again', async () => {
  const [first, second] = [gate(), gate()];
  const site = await startSite(async (request) => {
    await (['row 1', 'row 2'].includes(request.lastUserText) ? first : second).passed;
    return echo(request);
  });
  await site.startWorker();
  const killed = site.start(numbered(12), ['--concurrency=4']);
  await until(() => site.sent().length === 4);
  killed.child.kill('SIGKILL');
  await killed.ended;
  first.open();
  await until(async () => (await openTurns(site)) === 2);

  const resumed = site.start(numbered(12), ['--concurrency=4']);
  await until(() => site.sent().length === 6);
  second.open();
  expect((await resumed.ended).status).toBe(0);
  expect(site.results().map(({ reply }) => reply)).toEqual(replies(12));
  expect(site.sent()).toHaveLength(12);
});

test('with no nodes it says so and waits, Ctrl-C takes its rows back, and a failed row is tried again', async () => {
  let isRefusing = true;
  const site = await startSite((request) =>
    isRefusing && request.lastUserText === 'row 2' ? { status: 400 } : echo(request),
  );
  const interrupted = site.start(numbered(5));
  await until(() => interrupted.output.stderr.includes('has no nodes alive'));
  expect(await openTurns(site)).toBe(5);
  interrupted.child.kill('SIGINT');
  const { stderr } = await interrupted.ended;
  expect(stderr).toContain('0 ok, 0 failed, 5 left');
  expect(stderr).not.toContain('No longer paused');
  expect(await openTurns(site)).toBe(0);
  expect((await site.run(numbered(5), { maxPauseMs: 300 })).stoppedBy.message).toContain('has no nodes alive');

  const waiting = site.run(numbered(5));
  await site.startWorker();
  expect(await waiting).toMatchObject({ ok: 4, failed: 1 });
  isRefusing = false;
  expect(await site.run(numbered(5))).toMatchObject({ ok: 5, resumed: 4 });
  expect(site.sent()).toHaveLength(6);
});

test('stopping cancels the rows that nodes are still running', async () => {
  const site = await startSite(() => ({ fault: 'stall' }));
  await site.startWorker({ args: ['--max-active-turns=2'] });
  const interruption = new AbortController();
  const running = site.run(numbered(6), { signal: interruption.signal });
  await until(() => site.sent().length === 2);
  interruption.abort();
  expect(await running).toMatchObject({ ok: 0, failed: 0, stoppedBy: { code: 'CANCELLED' } });
  expect(await openTurns(site)).toBe(0);
});

test('an outage of the provider, a dead node and a restart of Redis fail no row', async () => {
  let isDown = false;
  const site = await startSite(async (request) => {
    await sleep(20);
    return isDown ? { status: 503 } : echo(request);
  });
  const args = ['--lease-ms=1000', '--max-active-turns=4'];
  const [doomed] = await Promise.all([site.startWorker({ args }), site.startWorker({ args })]);
  let pausedBy: string | undefined;
  const running = site.run(numbered(300), {
    concurrency: 8,
    onProgress(progress) {
      pausedBy = progress.pausedBy;
    },
  });
  const advance = (from = site.sent().length) => until(() => site.sent().length > from + 30);

  await advance();
  isDown = true;
  await until(() => pausedBy?.includes('503'));
  isDown = false;
  await advance();
  doomed.child.kill('SIGKILL');
  await advance();
  await server.restart({ kill: true, downMs: 300 });
  await advance();
  expect(await running).toMatchObject({ ok: 300, failed: 0 });
  expect(site.results().map(({ reply }) => reply)).toEqual(replies(300));
});

test(`a cap on cost holds at the nodes' price, over runs`, async () => {
  const site = await startSite();
  await site.startWorker();
  const capped = await site.run(numbered(60), { maxCostUsd: 0.3, maxOutputTokens: 20 });
  expect(capped.stoppedBy.message).toContain('Raise --max-cost');
  expect(capped.failed).toBe(0);
  expect(capped.usage.costUsd).toBeLessThanOrEqual(0.3);
  expect(capped.usage.costUsd).toBeGreaterThan(0.24);
  expect(await site.run(numbered(60), { maxCostUsd: 5, maxOutputTokens: 20 })).toMatchObject({ ok: 60 });
  expect(site.sent()).toHaveLength(60);
});

test('under a cap, a row whose reply outgrows its share is sent again with more', async () => {
  const site = await startSite(({ lastUserText, body }) => {
    const wanted = lastUserText === 'row 3' ? 2000 : 1;
    const outputTokens = Math.min(wanted, body.max_tokens ?? body.max_completion_tokens);
    const finishReason = outputTokens < wanted ? 'length' : 'stop';
    return { text: 'ok', finishReason, usage: { inputTokens: 5, outputTokens } };
  });
  await site.startWorker();
  expect(await site.run(numbered(5), { maxCostUsd: 30 })).toMatchObject({ ok: 5, failed: 0 });
  expect(site.sent().length).toBeGreaterThan(5);
});

test(`a node's own budget stops the job in its own name`, async () => {
  const site = await startSite();
  await site.startWorker({ budget: { maxTokens: 1 } });
  const { stoppedBy } = await site.run(numbered(5), { maxCostUsd: 30 });
  expect(stoppedBy).toMatchObject({ code: 'BUDGET_EXCEEDED', message: expect.stringMatching(/^The runtime/) });
});

test('what the nodes are not set up for stops the job, and fails no row', async () => {
  const site = await startSite();
  await site.startWorker({ provider: { price: undefined }, agents: { writer: { access: 'full' } } });
  for (const [options, message] of [
    [{ agent: 'nobody' }, /nobody/],
    [{ agent: 'writer' }, /needs a store/],
    [{ maxCostUsd: 1 }, /needs a 'price'/],
  ]) {
    const { failed, stoppedBy } = await site.run(numbered(3), options);
    expect([failed, stoppedBy.message]).toEqual([0, expect.stringMatching(message)]);
  }
  expect(site.sent()).toEqual([]);
});

test(`--agent runs rows with that agent's prompt and tools, and leaves nothing in the store`, async () => {
  const site = await startSite(({ lastUserText, toolResults }) =>
    toolResults.length > 0 ? toolResults[0] : { toolCalls: [{ name: 'record', input: { entry: lastUserText } }] },
  );
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const ledger = site.path('ledger');
  await site.startWorker({
    args: ['--store', postgres.url],
    modules: [{ use: resolve('test/real/cluster-ledger.js'), file: ledger }],
    agents: { clerk: { access: 'full', tools: ['record'], systemPrompt: 'You are a clerk.' } },
  });
  expect((await site.start(numbered(5), ['--agent=clerk', '--system=On {{text}}.']).ended).status).toBe(0);
  expect(readJsonl(site.out).map(({ reply }) => reply)).toEqual(Array(5).fill('recorded'));
  expect(readFileSync(ledger, 'utf8').trim().split('\n').sort()).toEqual(numbered(5).map(({ text }) => text));
  expect(site.mock.requests[0].body.messages[0].content).toMatch(/^You are a clerk\.\s+On row \d\.$/);

  const client = new pg.Client(postgres.url);
  await client.connect();
  onTestFinished(() => client.end());
  await until(async () => (await client.query(`SELECT 1 FROM rookery.sessions WHERE agent = 'clerk'`)).rowCount === 0);
});

test('a flag that cannot work is refused with the reason, and a dry run sends nothing', async () => {
  const site = await startSite();
  const refusals = [
    ['--rpm=5', /--rpm cannot go with --queue: rate limits are the nodes' own/],
    ['--mock', /Start the nodes with --mock/],
    ['--price=1,1', /Only --dry-run takes one/],
    ['--access=full', /'access' needs an 'agent'/],
  ];
  for (const [flag, message] of refusals) {
    expect(await site.start(numbered(2), [flag]).ended).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  }
  await expect(site.runHere(numbered(2), { agent: 'a' })).rejects.toThrow(/needs a 'queue'/);
  const { stdout } = await site.start(numbered(2), ['--dry-run', '--price=1000,1000']).ended;
  expect(stdout).toMatch(/Estimated cost: \$0\.4/);
  expect(await site.turns()).toEqual([]);
  expect(existsSync(`${site.out}.journal`)).toBe(false);
});
