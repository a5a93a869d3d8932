import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime, Workspace } from 'rookery';
import fromConfig, { cron as cronModule, startCron } from 'rookery/cron';
import { MemoryStore } from 'rookery/testing';
import { expect, test, vi } from 'vitest';
import { warnings } from '../channels/support.js';
import { failure, gate } from '../support/fleet.js';
import { runScript, startNode as startProcess, tempFolder } from '../support/process.js';
import { freezeClock, iso, JOB, jumpTo, startNode, until } from './support.js';

const at = (time) => `2030-01-01T${time}Z`;
const caller = (runtime) => (name, params) =>
  runtime.operations.get(name).call(params, { runtime, signal: new AbortController().signal });

test('a job fires at its time and not before, as a cron turn, until it is removed', async () => {
  freezeClock(at('00:30'));
  const { runtime, cron, calls, passTo } = await startNode();
  const origins = [];
  runtime.events.on('turn-ended', ({ origin }) => origins.push(origin));
  await cron.set({ ...JOB, session: 'diary' });
  await passTo(at('00:59:59'));
  expect(await cron.history('job')).toEqual([]);
  await passTo(at('01:00'));
  await passTo(at('02:00'));
  expect(await cron.history('job')).toMatchObject([
    { status: 'ok', trigger: 'schedule', dueAt: Date.parse(at('02:00')), reply: 're: tick', sessionId: 'diary' },
    { dueAt: Date.parse(at('01:00')) },
  ]);
  expect(origins).toEqual(['cron', 'cron']);
  expect(await runtime.getAgent('a').sessions.messages('diary')).toHaveLength(4);

  await cron.set({ ...JOB, name: 'other', message: 'other' });
  expect([await cron.remove('job'), await cron.remove('job')]).toEqual([true, false]);
  await passTo(at('03:00'));
  expect(calls).toEqual(['tick', 'tick', 'other']);
  expect((await failure(cron.history('job'))).code).toBe('JOB_NOT_FOUND');
  expect((await failure(cron.run('job'))).code).toBe('JOB_NOT_FOUND');
});

test('after a restart, missed times make one run or none, even if the program sets its jobs again', async () => {
  freezeClock(at('00:30'));
  const workspace = Workspace.dir(tempFolder());
  const jobs = [JOB, { ...JOB, name: 'skips', missed: 'skip' }, { ...JOB, name: 'once', schedule: at('02:00') }];
  const boot = async () => {
    const node = await startNode({ workspace, agents: [] });
    for (const job of jobs) await node.cron.set(job);
    node.runtime.agent({ id: 'a' });
    await node.settled();
    return node;
  };
  await (await boot()).runtime.close();
  jumpTo(at('05:30'));
  const second = await boot();
  expect(await second.cron.history('skips')).toMatchObject([{ status: 'missed' }]);
  expect(second.calls).toHaveLength(2);
  await second.runtime.close();

  const third = await boot();
  await third.passTo(at('06:00'));
  expect(await third.dueTimes()).toEqual([at('01:00'), at('06:00')]);
  expect(await third.dueTimes('once')).toEqual([at('02:00')]);
  expect(third.calls).toHaveLength(2);
  expect((await third.cron.list())[1]).toMatchObject({ name: 'once', nextRunAt: null });
});

test('a clock that leaps makes one run, one set back repeats none, and one put right does not silence the job', async () => {
  freezeClock(at('00:30'));
  const { cron, passTo, dueTimes } = await startNode();
  await cron.set(JOB);
  for (const time of ['09:10', '08:30', '09:00', '10:00']) await passTo(at(time));
  expect(await dueTimes()).toEqual([at('01:00'), at('10:00')]);
  await passTo('2040-01-01T00:10Z');
  jumpTo(at('12:10'));
  await until(async () => iso((await cron.list())[0].nextRunAt) === at('13:00'));
  await passTo(at('13:00'));
  expect((await dueTimes()).slice(2)).toEqual([at('11:00'), at('13:00')]);
});

test('a job never overlaps itself: times that pass during a run are skipped, and a run by hand waits', async () => {
  freezeClock(at('00:00'));
  const { passed, open } = gate();
  const { cron, calls, dueTimes } = await startNode({ reply: () => passed });
  const job = { ...JOB, schedule: 'every 2s' };
  await cron.set(job);
  vi.advanceTimersByTime(2000);
  await until(() => calls.length === 1);
  await cron.set({ ...job, message: 'changed' });
  const manual = cron.run('job');
  vi.advanceTimersByTime(5000);
  await sleep(100);
  expect(calls).toEqual(['tick']);
  open('done');
  expect(await manual).toMatchObject({ trigger: 'manual', status: 'ok', reply: 'done' });
  expect(calls).toEqual(['tick', 'changed']);
  expect(await dueTimes()).toHaveLength(2);
  expect(iso((await cron.list())[0].nextRunAt)).toBe(at('00:00:08.000'));
});

test('a job is dormant while its agent is absent, and wakes when that is registered or can be resolved', async () => {
  freezeClock(at('00:30'));
  const known = new Set();
  const asked = [];
  const resolveAgent = (id) => asked.push(id) && (known.has(id) ? {} : undefined);
  const { runtime, cron, calls, passTo, dueTimes } = await startNode({ agents: [], resolveAgent });
  await cron.set(JOB);
  await cron.set({ ...JOB, name: 'resolved', agent: 'b' });
  jumpTo(at('03:10'));
  await until(() => asked.length === 2);
  expect([calls, await cron.history('job')]).toEqual([[], []]);
  expect((await failure(cron.run('job'))).code).toBe('AGENT_NOT_FOUND');

  runtime.agent({ id: 'a' });
  await until(async () => (await dueTimes()).length === 1);
  known.add('b');
  await passTo(at('04:00'));
  expect([await dueTimes(), await dueTimes('resolved')]).toEqual([[at('01:00'), at('04:00')], [at('01:00')]]);
});

test('a burst loses no run to a full mailbox', async () => {
  const { runtime, cron, calls, settled } = await startNode({ agents: [] });
  const schedule = new Date(Date.now() + 1500);
  const names = Array.from({ length: 100 }, (_, index) => `job-${index}`);
  await Promise.all(names.map((name) => cron.set({ ...JOB, name, message: name, schedule })));
  runtime.agent({ id: 'a', concurrency: 1, mailboxSize: 5 });
  await until(() => calls.length >= 100);
  await settled();
  expect(calls.toSorted()).toEqual(names.toSorted());
});

test('a stuck agent with many jobs does not hold up another', async () => {
  freezeClock(at('00:30'));
  const reply = (text) => (text === 'tick' ? gate().passed : 'ok');
  const { cron, calls } = await startNode({ agents: ['a', 'b'], reply, cron: { concurrency: 4 } });
  for (let index = 0; index < 10; index++) await cron.set({ ...JOB, name: `job-${index}` });
  await cron.set({ ...JOB, agent: 'b', message: 'other', schedule: '1 1 * * *' });
  jumpTo(at('01:01'));
  await until(async () => calls.length >= 3 && (await cron.history('job')).length === 1);
  expect(calls.toSorted()).toEqual(['other', 'tick', 'tick']);
});

test('history is bounded, and has failures', async () => {
  const reply = (text) => (text === 'tick' ? 'x'.repeat(5000) : gate().passed);
  const { cron } = await startNode({ reply, cron: { historySize: 2 } });
  const job = { ...JOB, schedule: 'every 1w' };
  await cron.set(job);
  await cron.run('job');
  expect((await cron.run('job')).reply).toHaveLength(5000);
  await cron.set({ ...job, message: 'hang', timeoutMs: 20 });
  await cron.run('job');
  const history = await cron.history('job');
  expect(history).toMatchObject([{ status: 'failed', error: { code: 'TIMEOUT' } }, { status: 'ok' }]);
  expect(history[1].reply.length).toBeLessThan(1100);
});

test.each([true, false])('a purge erases what the jobs of an agent kept (cron loaded: %s)', async (isLoaded) => {
  const store = new MemoryStore();
  const { runtime, cron } = await startNode({ workspace: Workspace.stateless(store), agents: ['a', 'b'] });
  await cron.set(JOB);
  await cron.set({ ...JOB, name: 'kept', agent: 'b' });
  await cron.run('job');
  const stored = () => Promise.all(['cron.tasks', 'cron.history'].map((kind) => store.getRecord('a', kind, 'job')));
  expect(await stored()).toEqual([expect.stringContaining('tick'), expect.stringContaining('re: tick')]);
  if (!isLoaded) await cron.close();
  await runtime.removeAgent('a', { purge: true });
  expect(await stored()).toEqual([undefined, undefined]);
  if (!isLoaded) await (await startCron(runtime)).list();
  expect(await store.listRecords('', 'cron.jobs', { limit: 9 })).toMatchObject([{ key: 'kept' }]);
});

test('declared jobs follow the file, others stay, and a one-shot command fires none', async () => {
  const workspace = Workspace.dir(tempFolder());
  const { name: _, ...job } = { ...JOB, schedule: 'every 1s' };
  const open = async (declared, isOneShot = true, hasNoFile = false) => {
    const node = await startNode({ workspace });
    await node.cron.close();
    await node.runtime.use(fromConfig(declared, { baseDir: '.', isOneShot, hasNoFile }));
    const call = caller(node.runtime);
    return { ...node, call, names: async () => (await call('cron.list')).jobs.map(({ name }) => name) };
  };
  freezeClock(at('00:00'));
  const first = await open({ jobs: { one: job, two: job } });
  await first.call('cron.set', { ...job, name: 'own' });
  vi.advanceTimersByTime(2000);
  await sleep(100);
  expect([first.calls, await first.names()]).toEqual([[], ['one', 'own', 'two']]);
  await first.runtime.close();
  vi.setSystemTime(at('00:00'));
  const second = await open({ jobs: { two: job } });
  expect(await second.names()).toEqual(['own', 'two']);
  await second.runtime.close();
  const withoutFile = await open({});
  expect(await withoutFile.names()).toEqual(['own', 'two']);
  await withoutFile.runtime.close();
  const serverWithoutFile = await open({}, false, true);
  expect(await serverWithoutFile.names()).toEqual(['own', 'two']);
  await serverWithoutFile.runtime.close();
  expect(await (await open({}, false)).names()).toEqual(['own']);

  expect(() => cronModule({ jobs: { x: { ...job, schedule: 'soon' } } })).toThrow(`Cron job 'x': 'schedule'`);
  expect(() => cronModule({ jobs: { x: { ...job, schedule: 'in 1h' } } })).toThrow('at every start');
});

test('a server warns of a declared job whose agent is misspelt', async () => {
  const warned = warnings();
  const { runtime, cron } = await startNode();
  await cron.close();
  const { name: _, ...job } = JOB;
  await runtime.use(fromConfig({ jobs: { right: job, wrong: { ...job, agent: 'b' } } }, { isOneShot: false }));
  expect(warned).toEqual([expect.stringMatching(/'wrong' is dormant.* no agent 'b'/)]);
});

test('the operations page their lists', async () => {
  const { runtime } = await startNode();
  const call = caller(runtime);
  for (const name of ['x', 'y', 'z']) await call('cron.set', { ...JOB, name, agent: name === 'y' ? 'b' : 'a' });
  expect(await call('cron.list', { limit: 2 })).toMatchObject({ jobs: [{ name: 'x' }, { name: 'y' }], next: 'y' });
  expect(await call('cron.list', { after: 'y' })).toMatchObject({ jobs: [{ name: 'z' }], next: undefined });
  expect((await call('cron.list', { agent: 'a', after: 'x' })).jobs).toMatchObject([{ name: 'z' }]);
  const runs = [await call('cron.run', { name: 'x' }), await call('cron.run', { name: 'x' })];
  const page = await call('cron.history', { name: 'x', limit: 1 });
  expect(page.runs).toEqual([runs[1]]);
  expect(await call('cron.history', { name: 'x', after: page.next })).toEqual({ runs: [runs[0]] });
  expect(await call('cron.remove', { name: 'x' })).toEqual({ removed: true });
});

test('a module serves one runtime, and a closed handle says so', async () => {
  const module = cronModule();
  await using runtime = await Runtime.start({ modules: [module], allowMultiple: true });
  expect((await failure(Runtime.start({ modules: [module], allowMultiple: true }))).message).toContain('another');
  expect(await caller(runtime)('cron.list')).toEqual({ jobs: [] });
  const { cron } = await startNode();
  await cron.close();
  expect((await failure(cron.set(JOB))).code).toBe('RUNTIME_CLOSED');
});

const program = (body, generate = `() => ({ text: 'ok' })`) => `
  import { Provider, Runtime, Workspace } from 'rookery';
  import { startCron } from 'rookery/cron';
  const provider = Provider.custom({ model: 'm', generate: ${generate} });
  const runtime = await Runtime.start({ provider, workspace: Workspace.dir(process.env.DIR) });
  runtime.events.on('turn-ended', ({ status }) => console.log(status));
  const job = { name: 'job', agent: 'a', message: 'tick', schedule: 'in 1s' };
  ${body}
  runtime.agent({ id: 'a' });`;

test('a job keeps the process alive until its last run, unless told not to', async () => {
  const run = (options) =>
    runScript(program(`await (await startCron(runtime, ${options})).set(job);`), { env: { DIR: tempFolder() } });
  expect(await Promise.all([run('{}'), run('{ keepAlive: false }')])).toEqual([
    { status: 0, stdout: 'ok\n', stderr: '' },
    { status: 0, stdout: '', stderr: '' },
  ]);
});

test('a run that is cut off by kill -9 is made after the restart, once', async () => {
  const env = { DIR: tempFolder() };
  const source = program('await (await startCron(runtime)).set(job);', `() => process.kill(process.pid, 'SIGKILL')`);
  expect((await startProcess(['--input-type=module', '--eval', source], { env }).ended).status).toBe(null);
  const restart = async () => (await runScript(program('await startCron(runtime);'), { env })).stdout;
  expect([await restart(), await restart()]).toEqual(['ok\n', '']);
});

test('runs that a close cut short or never began are made after the restart', async () => {
  freezeClock(at('00:30'));
  const workspace = Workspace.dir(tempFolder());
  const first = await startNode({ workspace, agents: [], reply: () => gate().passed });
  first.runtime.agent({ id: 'a', concurrency: 1 });
  for (const name of ['x', 'y']) await first.cron.set({ ...JOB, name, message: name });
  jumpTo(at('01:00'));
  await until(() => first.calls.length === 1 && first.runtime.stats().queuedTurns === 1);
  const closed = first.runtime.close({ drainMs: 0 });
  vi.advanceTimersByTime(1);
  await closed;

  const second = await startNode({ workspace });
  await second.settled();
  expect(second.calls.toSorted()).toEqual(['x', 'y']);
  expect(await second.cron.history(first.calls[0])).toMatchObject([{ status: 'ok' }]);
});

test('rookery serve with no file leaves the jobs that a file declared', async () => {
  const folder = tempFolder();
  const { name, ...job } = JOB;
  const first = await startNode({ workspace: Workspace.dir(folder), cron: { jobs: { [name]: job } } });
  await first.cron.run(name);
  await first.runtime.close();
  const server = startProcess(['dist/cli.js', 'serve', '--mock', '--port=0', '--workspace', folder]);
  await until(() => server.output.stderr.includes('Serving'));
  server.child.kill('SIGTERM');
  await server.ended;
  const { cron } = await startNode({ workspace: Workspace.dir(folder) });
  expect(await cron.history(name)).toContainEqual(expect.objectContaining({ trigger: 'manual' }));
});
