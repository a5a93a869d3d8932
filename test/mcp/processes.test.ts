import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { McpServer } from 'rookery';
import { expect, onTestFinished, test, vi } from 'vitest';
import { failure } from '../support/fleet.js';
import { startNode, tempFolder } from '../support/process.js';
import { call, callAll, isRunning, startWith, stdioFixture, toolsOf } from './support.js';

const eventually = (read) => expect.poll(read, { timeout: 20_000 });

test('1,000 agents given one value share one process, which starts on first use', async () => {
  const { server, seen } = stdioFixture();
  const { add } = await startWith();
  const agents = Array.from({ length: 1000 }, () => add([server]));
  expect(seen('start')).toEqual([]);
  const replies = await Promise.all(agents.map((agent) => call(agent, 's__echo', { text: agent.id })));
  expect(replies).toEqual(agents.map(({ id }) => id));
  expect([seen('start').length, seen('tools/list').length]).toEqual([1, 1]);
});

test('equal options are not the same server, and an agent sees only its own', async () => {
  const { server, settings } = stdioFixture();
  const { agent, add } = await startWith(server);
  expect(await call(agent, 's__pid')).not.toBe(await call(add([McpServer.stdio(settings)]), 's__pid'));
  const stranger = add([]);
  expect(await toolsOf(stranger)).toEqual([]);
  expect(await call(stranger, 's__pid')).toMatch(/^Error/);
});

test('perAgent gives each agent a process, which ends when it is removed', async () => {
  const { server } = stdioFixture({ perAgent: true });
  const { agent, add, runtime } = await startWith(server);
  const pids = [await call(agent, 's__pid'), await call(add([server]), 's__pid')];
  await runtime.removeAgent(agent.id);
  expect(pids.map(isRunning)).toEqual([false, true]);
});

test('an idle server is closed, a busy one is not, and the next use starts another', async () => {
  const { server, seen } = stdioFixture({ idleMs: 300, timeoutMs: 900 });
  const { agent } = await startWith(server);
  expect(await call(agent, 's__hang')).toContain('no result in 900 ms');
  const [{ pid }] = seen('tools/call');
  await eventually(() => isRunning(pid)).toBe(false);
  expect(await call(agent, 's__echo', { text: 'back' })).toBe('back');
});

test('a server gets a few variables and its own, and its credentials stay out of the transcript', async () => {
  vi.stubEnv('HOST_SECRET', 'of-the-host');
  onTestFinished(() => void vi.unstubAllEnvs());
  const settings = { GIT_AUTHOR_NAME: 'The Clerk', PROJECT: 'my-cloud-project-123456', PWD: '/srv/documents' };
  const env = {
    API_TOKEN: 'hush "hush"',
    DB: 'postgres://me:open-sesame@db/x',
    GH: `x_${'a1'.repeat(12)}`,
    ...settings,
  };
  const { agent } = await startWith(stdioFixture({ env }).server);
  const seenEnv = JSON.parse(await call(agent, 's__env'));
  expect(seenEnv).toMatchObject({
    PATH: process.env.PATH,
    API_TOKEN: '[redacted]',
    DB: 'postgres://me:[redacted]@db/x',
    GH: '[redacted]',
    ...settings,
  });
  expect(seenEnv).not.toHaveProperty('HOST_SECRET');
  expect(await call(agent, 's__refuse', { text: 'Bad open-sesame' })).toMatch(/-32602: Bad \[redacted\]\.$/);
});

test('a server that logs without end is not held up', async () => {
  const { server, seen } = stdioFixture();
  await call((await startWith(server)).agent, 's__shout');
  await eventually(() => seen('shouted')).toHaveLength(1);
});

test('a call that crashes its server is not sent again, and the next one has a new server', async () => {
  const { server, seen } = stdioFixture({ perAgent: true });
  const { agent } = await startWith(server);
  const [pids, crash, after] = await callAll(agent, [['s__spawn'], ['s__crash'], ['s__echo', { text: 'back' }]]);
  expect(crash).toMatch(/exited with status 7. The tool may or may not have run/);
  expect(after).toMatch(/^\[The server has restarted.*\]\nback$/);
  expect(seen('tools/call').map(({ name }) => name)).toEqual(['spawn', 'crash', 'echo']);
  expect(pids.split(' ').map(isRunning)).toEqual([false, false]);
});

test('a server that cannot start fails its turns with its stderr, is tried with back-off, and can recover', async () => {
  const failIfExists = join(tempFolder(), 'broken');
  writeFileSync(failIfExists, '');
  const { server, seen } = stdioFixture({ env: { DSN: 'hush' } }, { failIfExists });
  const { agent } = await startWith(server);
  const [error] = await Promise.all(Array.from({ length: 20 }, () => failure(toolsOf(agent))));
  expect(error.code).toBe('MCP_FAILED');
  expect(error.message).toMatch(/'s'.*exited with status 3.*noise\nNo database for \[redacted\]$/s);
  expect(error.message.length).toBeLessThan(2500);
  expect(inspect(error)).not.toContain('hush');
  expect(seen('start')).toHaveLength(1);

  for (let turn = 0; turn < 3; turn++) await failure(toolsOf(agent));
  rmSync(failIfExists);
  expect(await toolsOf(agent)).toContain('s__echo');
  const [before, last] = seen('start').slice(-2);
  expect(last.at - before.at).toBeGreaterThanOrEqual(790);
});

test.each([
  [{ command: '/no/such/program' }, 'was not found'],
  [{ cwd: '/no/such/folder' }, 'was not found'],
  [{ command: import.meta.filename }, 'EACCES'],
  [{ cwd: import.meta.filename }, 'ENOTDIR'],
])('%j is a coded error', async (options, reason) => {
  const { agent } = await startWith(stdioFixture(options).server);
  expect(await failure(toolsOf(agent))).toMatchObject({ code: 'MCP_FAILED', message: expect.stringContaining(reason) });
});

test('a server that never answers is given up, at its deadline or when no turn waits for it', async () => {
  const late = stdioFixture({ startTimeoutMs: 500 }, { mute: true });
  const { agent, add } = await startWith(late.server);
  expect((await failure(toolsOf(agent))).message).toContain('no answer in 500 ms');

  const { server, seen } = stdioFixture({}, { mute: true });
  const turn = add([server]).turn('[]');
  await eventually(() => seen('initialize')).toHaveLength(1);
  turn.cancel();
  expect((await failure(turn.outcome)).code).toBe('CANCELLED');
  await eventually(() => isRunning(seen('start')[0].pid)).toBe(false);
});

test('a cancelled call is withdrawn, and no other', async () => {
  const { server, seen } = stdioFixture();
  const { agent } = await startWith(server);
  const turn = agent.turn(JSON.stringify([['s__pid'], ['s__hang']]));
  await eventually(() => seen('tools/call')).toHaveLength(2);
  turn.cancel();
  expect(await call(agent, 's__echo', { text: 'fine' })).toBe('fine');
  expect(seen('notifications/cancelled').map(({ id }) => id)).toEqual([seen('tools/call')[1].id]);
  expect(seen('start')).toHaveLength(1);
});

test('a server that has hung is replaced', async () => {
  const { server, seen } = stdioFixture({ timeoutMs: 300, startTimeoutMs: 3000 });
  const { agent } = await startWith(server);
  expect(await call(agent, 's__freeze')).toContain('no result in 300 ms');
  expect(await call(agent, 's__echo', { text: 'back' })).toBe('back');
  expect(seen('start').map(({ pid }) => isRunning(pid))).toEqual([false, true]);
});

test('no more than 64 servers run at once, and idle ones make room', async () => {
  const folder = tempFolder();
  const reply = (id, result) => `read -r _; echo '${JSON.stringify({ jsonrpc: '2.0', id, result })}'`;
  const hello = { protocolVersion: '2025-06-18', capabilities: {}, serverInfo: { name: 'sh', version: '1' } };
  const source = `echo 1 >> log; ${reply(0, hello)}; cat > /dev/null; echo -1 >> log`;
  const server = McpServer.stdio({ name: 's', command: 'sh', args: ['-c', source], cwd: folder, perAgent: true });
  const { add, runtime } = await startWith();
  await Promise.all(Array.from({ length: 70 }, () => toolsOf(add([server]))));
  await runtime.close();

  let running = 0;
  const changes = readFileSync(join(folder, 'log'), 'utf8').trim().split('\n');
  const counts = changes.map((change) => {
    running += Number(change);
    return running;
  });
  expect([counts.length, Math.max(...counts), running]).toEqual([140, 64, 0]);
});

test('close ends a server that ignores its input and SIGTERM, and its children', async () => {
  const { agent, runtime } = await startWith(stdioFixture({}, { stubborn: true }).server);
  const pids = (await call(agent, 's__spawn')).split(' ');
  expect(pids.map(isRunning)).toEqual([true, true]);
  await runtime.close();
  expect(pids.map(isRunning)).toEqual([false, false]);
});

test.each([
  ['runs out of work', '', [0, null]],
  ['calls process.exit', 'process.exit(5)', [5, null]],
  ['gets SIGINT', "process.kill(process.pid, 'SIGINT')", [null, 'SIGINT']],
  ['gets SIGKILL', "process.kill(process.pid, 'SIGKILL')", [null, 'SIGKILL']],
])('nothing outlives a host that %s', async (_, ending, exit) => {
  const { settings } = stdioFixture({}, { stubborn: true });
  const { mock } = await startWith();
  const { child, ended } = startNode(
    [
      '--input-type=module',
      '--eval',
      `import { McpServer, Provider, Runtime } from 'rookery';
    const provider = Provider.openaiCompatible({ baseUrl: '${mock.baseUrl}', model: 'mock' });
    const runtime = await Runtime.start({ provider, workers: 1 });
    const agent = runtime.agent({ id: 'a', mcp: [McpServer.stdio(${JSON.stringify(settings)})] });
    console.log((await agent.run('[["s__spawn"]]')).reply);
    ${ending}`,
    ],
    { env: { TMPDIR: tempFolder() } },
  );
  expect(await once(child, 'exit')).toEqual(exit);
  const pids = JSON.parse((await ended).stdout)[0].split(' ');
  await eventually(() => pids.map(isRunning)).toEqual([false, false]);
});
