import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime } from 'rookery';
import { Cluster } from 'rookery/cluster';
import postgresModule from 'rookery/postgres';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { until } from '../support/cluster.js';
import { gate, holding } from '../support/fleet.js';
import { freePort } from '../support/free-port.js';
import { runNode, startNode, tempFolder } from '../support/process.js';
import { startPostgres, startRedis } from '../support/servers.js';

const TURNS = Number(process.env.FAULT_TURNS ?? 10_000);
const UNSURE = ', perhaps';

let redis: Awaited<ReturnType<typeof startRedis>>;
let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  [redis, postgres] = await Promise.all([startRedis({ settings: { appendfsync: 'always' } }), startPostgres()]);
});
afterAll(() => Promise.all([redis.stop(), postgres.stop()]));

/** Calls `record` once for a message that starts with `write`, and then echoes. */
function clerk({ lastUserText, toolResults }) {
  if (lastUserText.startsWith('write') && toolResults.length === 0) {
    return { toolCalls: [{ name: 'record', input: { entry: lastUserText } }] };
  }
  return `re: ${lastUserText}${/unknown/.test(toolResults.join()) ? UNSURE : ''}`;
}

/** A cluster of its own, whose nodes are `rookery worker` processes with one agent, `clerk`. */
async function startSite(script, mockOptions = {}) {
  const name = `t${randomUUID().slice(0, 8)}`;
  const store = `${postgres.url}?schema=${name}`;
  const mock = await startMock({ script, ...mockOptions });
  onTestFinished(() => mock.close());
  const folder = tempFolder();
  const [config, file] = [join(folder, 'rookery.yaml'), join(folder, 'ledger')];
  writeFileSync(file, '');
  const modules = [{ use: resolve('test/real/cluster-ledger.js'), file }];
  writeFileSync(config, JSON.stringify({ modules, agents: { clerk: { access: 'full', tools: ['record'] } } }));
  const cluster = await Cluster.connect({ queue: redis.url, prefix: name });
  onTestFinished(() => cluster.close());
  const reader = await Runtime.start({ provider: mock.provider(), modules: [postgresModule({ url: store })] });
  onTestFinished(() => reader.close());

  async function startWorker(flags = {}) {
    const all = { queue: redis.url, prefix: name, store, config, 'base-url': mock.baseUrl, model: 'mock', workers: 1 };
    const args = Object.entries({ ...all, ...flags }).map(([flag, value]) => `--${flag}=${value}`);
    const worker = startNode(['dist/cli.js', 'worker', ...args]);
    await until(() => worker.output.stderr.includes('Taking turns') || worker.child.exitCode !== null);
    expect(worker.output.stderr).toContain('Taking turns');
    return worker;
  }

  return {
    mock,
    cluster,
    startWorker,
    agent: cluster.agent('clerk'),
    sessions: reader.agent({ id: 'clerk' }).sessions,
    written: () => readFileSync(file, 'utf8').split('\n').slice(0, -1),
  };
}

test('on SIGTERM a worker finishes its turns, takes no more, and exits', async () => {
  const held = gate();
  const { cluster, agent, mock, startWorker } = await startSite(holding(held));
  const worker = await startWorker({ 'max-active-turns': 2 });
  const outcomes = ['hold 1', 'hold 2', 'third'].map((text) => agent.run(text));
  await until(() => mock.requests.length === 2);
  worker.child.kill('SIGTERM');
  await until(async () => (await cluster.stats()).nodes === 0);
  held.open();

  expect((await worker.ended).status).toBe(0);
  expect(mock.requests).toHaveLength(2);
  await startWorker();
  expect((await Promise.all(outcomes)).map(({ reply }) => reply)).toEqual(['re: hold 1', 're: hold 2', 're: third']);
});

test('on a second signal it hands its turns on, with no wait for its lease', async () => {
  const { agent, mock, startWorker } = await startSite([{ fault: 'stall' }, 'done']);
  const worker = await startWorker({ 'lease-ms': 600_000 });
  const outcome = agent.run('Hi.');
  await until(() => mock.requests.length === 1);
  worker.child.kill('SIGTERM');
  await until(() => worker.output.stderr.includes('Draining'));
  worker.child.kill('SIGTERM');

  expect((await worker.ended).status).toBe(0);
  await startWorker();
  expect((await outcome).reply).toBe('done');
});

test('a worker exits when it is told to, though Redis is down', async () => {
  const own = await startRedis();
  onTestFinished(() => own.stop());
  const worker = startNode(['dist/cli.js', 'worker', '--mock', '--queue', own.url, '--lease-ms', '500']);
  await until(() => worker.output.stderr.includes('There is no --store'));
  await own.down({ kill: true });
  worker.child.kill('SIGTERM');
  expect((await worker.ended).status).toBe(0);
});

test('a worker that cannot use its queue says why', async () => {
  const start = (queue) => runNode(['dist/cli.js', 'worker', '--mock'], { env: { ROOKERY_QUEUE: queue } });
  const [absent, misspelt] = await Promise.all([start(`redis://127.0.0.1:${await freePort()}`), start('redis:6379')]);
  expect(absent).toMatchObject({ status: 1, stderr: expect.stringMatching(/BACKEND_UNAVAILABLE.*Redis is running/) });
  expect(misspelt).toMatchObject({ status: 2, stderr: expect.stringMatching(/a redis:\/\/ or rediss:\/\/ URL/) });
});

test("a dead node's work resumes within 30 seconds by default", async () => {
  // After a `write`, the turn is open in the store too, and its new node must not wait out a second lease there.
  const write = { toolCalls: [{ name: 'record', input: { entry: 'once' } }] };
  const { agent, mock, startWorker } = await startSite([write, { fault: 'stall' }, 'resumed']);
  const worker = await startWorker();
  const outcome = agent.run('Hi.');
  await until(() => mock.requests.length === 2);
  worker.child.kill('SIGKILL');
  const late = sleep(30_000, { reply: 'too late' }, { ref: false });
  await startWorker();
  expect((await Promise.race([outcome, late])).reply).toBe('resumed');
});

test('a node that wakes past its lease, with a call to make, stores nothing and writes nothing', async () => {
  const held = gate();
  const { agent, mock, sessions, startWorker, written } = await startSite(async (request) => {
    if (request.index < 2) await held.passed;
    return clerk(request);
  });
  const sleeper = await startWorker({ 'lease-ms': 1000 });
  const outcomes = [agent.run('write stored', { session: 's' }), agent.run('write unstored', { session: false })];
  await until(() => mock.requests.length === 2);
  sleeper.child.kill('SIGSTOP');
  held.open();
  await startWorker({ 'lease-ms': 1000 });
  await Promise.all(outcomes);
  await until(async () => (await sessions.list()).length === 1);
  const stored = await sessions.messages('s');

  sleeper.child.kill('SIGCONT');
  sleeper.child.kill('SIGTERM');
  expect((await sleeper.ended).status).toBe(0);
  expect(written().sort()).toEqual(['write stored', 'write unstored']);
  expect(await sessions.messages('s')).toEqual(stored);
  expect(await sessions.list()).toHaveLength(1);
});

test(`${TURNS} turns on three nodes survive a kill, a pause, and a restart of Redis and of Postgres`, async () => {
  const warnings = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warnings.mockRestore());
  const site = await startSite(clerk, { latencyMs: 20, record: false });
  const { agent, cluster, mock, sessions } = site;
  const leaseMs = 2500;
  const startWorker = () => site.startWorker({ 'lease-ms': leaseMs, 'max-active-turns': 32 });
  const [killed, paused, steady] = await Promise.all([startWorker(), startWorker(), startWorker()]);

  // A third of the turns write, and a tenth have no session. The rest are spread over sessions of 50.
  const turns = Array.from({ length: TURNS }, (_, at) => ({
    text: `${at % 3 === 0 ? 'write' : 'say'} ${at}`,
    session: at % 10 === 0 ? false : `s${at % (TURNS / 50)}`,
  }));
  // They are sent as others end, so that the faults also hit turns that are on their way to Redis.
  const unsent = turns.entries();
  const replies = [];
  let ended = 0;
  const lanes = Array.from({ length: 500 }, async () => {
    for (const [at, { text, session }] of unsent) {
      replies[at] = await agent.run(text, { session }).then(({ reply }) => reply, String);
      ended++;
    }
  });
  const reach = async (share) => {
    await until(() => ended >= share * TURNS, 120_000);
    expect(ended).toBeLessThan(TURNS);
  };

  await reach(0.1);
  killed.child.kill('SIGKILL');
  const replacement = await startWorker();
  await reach(0.25);
  await redis.restart({ kill: true, downMs: 500 });
  await reach(0.4);
  await postgres.restart({ kill: true, downMs: 500 });
  await reach(0.55);
  paused.child.kill('SIGSTOP');
  await sleep(2 * leaseMs);
  paused.child.kill('SIGCONT');

  await Promise.all(lanes);
  expect(replies.map((reply) => reply.replace(UNSURE, ''))).toEqual(turns.map(({ text }) => `re: ${text}`));
  await until(async () => (await sessions.list()).every(({ id }) => !id.startsWith('unstored')));
  const survivors = [paused, steady, replacement];
  for (const { child } of survivors) child.kill('SIGTERM');
  for (const worker of survivors) expect(await worker.ended).toMatchObject({ status: 0 });

  for (const id of new Set(turns.flatMap(({ session }) => session || []))) {
    const messages = await sessions.messages(id);
    const said = messages.filter(({ role, toolCalls }) => role !== 'tool' && !toolCalls).map(({ content }) => content);
    expect(said).toEqual(turns.flatMap(({ text, session }, at) => (session === id ? [text, replies[at]] : [])));
  }
  const written = new Set(site.written());
  expect(site.written()).toHaveLength(written.size);
  // A write that a fault cut off may not have run, and then the model was told that its outcome is unknown.
  const writes = replies.filter((reply) => reply.startsWith('re: write'));
  const sure = writes.filter((reply) => !reply.endsWith(UNSURE));
  expect(sure.filter((reply) => !written.has(reply.slice('re: '.length)))).toEqual([]);
  expect(sure.length).toBeGreaterThan(0.9 * writes.length);
  // The faults did hit running turns.
  expect(mock.stats().requests).toBeGreaterThan(TURNS + writes.length);
  expect((await cluster.stats()).turns).toBe(0);
}, 300_000);

test('the example runs', async () => {
  const env = { ROOKERY_QUEUE: redis.url, PGPASSWORD: postgres.password };
  const store = `postgres://rookery@127.0.0.1:${postgres.port}/postgres`;
  const flags = ['--config', 'examples/cluster/rookery.yaml', '--store', store, '--mock'];
  startNode(['dist/cli.js', 'worker', ...flags], { env });
  expect(await runNode(['examples/cluster/client.js'], { env })).toEqual({
    status: 0,
    stdout: expect.stringMatching(/Where is my order\?.*300 more turns/s),
    stderr: '',
  });
});
