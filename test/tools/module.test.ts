import { existsSync, statSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { tool } from 'rookery';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { failure, startFleet } from '../support/fleet.js';
import { runScript, tempFolder } from '../support/process.js';

const ACTS = new URL('./module-fixtures/acts.js', import.meta.url);
const THREADS = Math.max(4, availableParallelism());

/** A message in JSON is the input of a call, and the reply is its result. */
function script({ toolResults, lastUserText }) {
  if (toolResults.length > 0) return toolResults[0];
  return lastUserText.startsWith('{') ? { toolCalls: [{ name: 'act', input: JSON.parse(lastUserText) }] } : 'hello';
}

function actor(runtime, id, options = {}) {
  const act = tool({
    name: 'act',
    description: '',
    input: { type: 'object' },
    effect: 'read',
    module: ACTS,
    ...options,
  });
  const agent = runtime.agent({ id, tools: [act] });
  return async (name, input = {}, turn = {}) => (await agent.run(JSON.stringify({ act: name, ...input }), turn)).reply;
}

async function start(options?) {
  const { runtime } = await startFleet({ script });
  return { runtime, act: actor(runtime, 'actor', options) };
}

function moduleOf(source) {
  const file = join(tempFolder(), 'tool #1.mjs');
  if (source) writeFileSync(file, source);
  return pathToFileURL(file);
}

const spinning = (file) => vi.waitUntil(() => existsSync(file), { timeout: 10_000 });

async function expectStopped(file) {
  await vi.waitFor(
    async () => {
      const { size } = statSync(file);
      await sleep(200);
      expect(statSync(file).size).toBe(size);
    },
    { timeout: 5000 },
  );
}

/** Runs these acts in a process of their own, whose runtime is never closed. */
function runApart(acts, { module = ACTS, env = {} } = {}) {
  const source = `
    import { Runtime, tool } from 'rookery';
    import { startMock } from 'rookery/testing';
    const mock = await startMock({ script: ${script} });
    const runtime = await Runtime.start({ provider: mock.provider() });
    const act = tool({ name: 'act', description: '', input: { type: 'object' }, effect: 'read', module: new URL('${module}') });
    const agent = runtime.agent({ id: 'actor', tools: [act] });
    for (const act of ${JSON.stringify(acts)}) {
      console.log((await agent.run(JSON.stringify({ act }))).reply);
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
    await mock.close();`;
  return runScript(source, { env });
}

test('runs the default export off the main thread, with its input and where it was called', async () => {
  const { act } = await start();
  expect(JSON.parse(await act('report', { n: 1 }, { session: 'chat' }))).toEqual({
    input: { act: 'report', n: 1 },
    site: { agentId: 'actor', sessionId: 'chat', turnId: expect.any(String), toolCallId: expect.any(String) },
    isMainThread: false,
  });
});

test('keeps its thread when the tool throws', async () => {
  const { act } = await start();
  const thread = await act('thread');
  expect(await act('throw')).toBe('Error: no such order');
  expect(await act('throwNull')).toBe('Error: null');
  expect(await act('thread')).toBe(thread);
});

test('turns a result into text on the thread, and says truly how much it cut', async () => {
  const { act } = await start();
  expect(await act('unclonable')).toBe('{"count":"2","tags":["a"]}');
  const [kept, note] = (await act('huge')).split('\n');
  expect(kept.length).toBeLessThan(2 ** 21);
  expect(note).toBe(`[Clipped: ${50_000_000 - kept.length} more characters.]`);
});

test.each([
  ['exit', /thread died.*code: 3/],
  ['crash', /thread died.*from a timer/],
  ['hoard', /thread died.*memory/],
])('a thread that dies by %s fails that call alone', async (name, cause) => {
  const { act } = await start();
  const [dead, other] = await Promise.all([act(name), act('unclonable')]);
  expect(dead).toMatch(cause);
  expect(other).toContain('count');
  expect(await act('unclonable')).toContain('count');
});

test('calls that wait behind threads that all die still run', async () => {
  const { act } = await start();
  const names = [...Array(THREADS + 1).fill('exit'), 'unclonable'];
  const replies = await Promise.all(names.map((name) => act(name)));
  expect(replies.map((reply) => reply.includes('thread died'))).toEqual(names.map((name) => name === 'exit'));
});

test('a module that spins on all its threads stalls no turn and no other module, and cancelling kills them', async () => {
  const { runtime, act } = await start();
  const folder = tempFolder();
  const files = Array.from({ length: THREADS }, (_, n) => join(folder, `${n}`));
  const controller = new AbortController();
  const spinners = files.map((file) => failure(act('spin', { file }, { signal: controller.signal })));
  await Promise.all(files.map(spinning));
  const waiting = act('unclonable');

  expect((await runtime.agent({ id: 'talker' }).run('hi')).reply).toBe('hello');
  expect(await actor(runtime, 'other', { module: moduleOf('export default () => "free"') })('any')).toBe('free');

  controller.abort();
  for (const error of await Promise.all(spinners)) expect(error.code).toBe('CANCELLED');
  expect(await waiting).toContain('count');
  await Promise.all(files.map(expectStopped));
});

test('a timeout kills the thread', async () => {
  const { act } = await start({ timeoutMs: 1500 });
  const file = join(tempFolder(), 'marks');
  expect(await act('spin', { file })).toContain('no result in 1500 ms');
  await expectStopped(file);
});

test('closing the runtime kills the thread', async () => {
  const { runtime, act } = await start();
  const file = join(tempFolder(), 'marks');
  const ended = failure(act('spin', { file }));
  await spinning(file);
  await runtime.close({ drainMs: 0 });
  expect((await ended).code).toBe('RUNTIME_CLOSED');
  await expectStopped(file);
});

test.each([
  ['is missing', undefined, /tool%20%231\.mjs could not be loaded/],
  ['does not parse', 'export default (', /could not be loaded: Unexpected/],
  ['has no default export', 'export const run = () => 1', /must export a function as its default/],
])('says so when the module %s', async (_, source, cause) => {
  const { act } = await start({ module: moduleOf(source) });
  expect(await act('any')).toMatch(cause);
});

test('says so when a schema makes input that cannot cross threads', async () => {
  const { act } = await start({ input: z.object({}).transform(() => ({ run() {} })), parameters: { type: 'object' } });
  expect(await act('any')).toContain('must be plain data');
});

test('what an ended call throws harms neither the host nor a later call, and idle threads let the process end', async () => {
  const { status, stdout, stderr } = await runApart(['throwLater', 'setTrap', 'springTrap']);
  expect({ status, stdout }).toEqual({ status: 0, stdout: 'Done.\nDone.\nunharmed\n' });
  for (const message of ['too late', 'left behind', 'rejected behind']) expect(stderr).toContain(`ended: ${message}`);
});

test('a thread that dies while idle is replaced', async () => {
  const module = moduleOf(`
    let isArmed = false;
    setInterval(() => { if (isArmed) throw new Error('while idle'); }, 10);
    export default () => { isArmed = true; return 'armed'; };`);
  const { status, stdout, stderr } = await runApart(['any', 'any'], { module });
  expect({ status, stdout }).toEqual({ status: 0, stdout: 'armed\narmed\n' });
  expect(stderr).toContain('while idle');
});

test('a thread that cannot start fails its call at once', async () => {
  const preload = join(tempFolder(), 'preload.cjs');
  writeFileSync(
    preload,
    `if (require('worker_threads').workerData?.rookeryThread === 'module') throw Error('no start');`,
  );
  const { stdout, stderr } = await runApart(['thread'], { env: { NODE_OPTIONS: `--require ${preload}` } });
  expect(stdout).toContain('thread died');
  expect(stderr).toContain('no start');
});

test.each([
  [{}, /exactly one of 'execute' and 'module'/],
  [{ module: ACTS, execute() {} }, /exactly one of 'execute' and 'module'/],
  [{ module: './acts.js' }, /'module' must be a file URL/],
  [{ module: new URL('data:text/javascript,') }, /'module' must be a file URL/],
])('refuses a tool made with %o', async (options, cause) => {
  const error = await failure(() => tool({ name: 'act', description: '', input: {}, effect: 'read', ...options }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(cause) });
});
