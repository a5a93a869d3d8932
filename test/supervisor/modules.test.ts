import { mkdirSync } from 'node:fs';
import { Access, Harness, operation, Runtime, Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { calling, failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';

const toolsSent = (mock) => mock.requests.at(-1).body.tools?.map((tool) => tool.function.name) ?? [];

function logging(name, log, more = {}) {
  return { name, start: () => log.push(`start ${name}`), stop: () => log.push(`stop ${name}`), ...more };
}

const greeter = () => ({
  name: 'greeter',
  agentOptions: {
    greeting: {
      domain: 'memory',
      prepare(value) {
        if (typeof value !== 'string') throw new Error('it must be text');
        const tools = [simpleTool('greet', () => value), simpleTool('shout', () => value, { effect: 'write' })];
        return ({ agentId, isReadonly }) => ({ tools, prompt: `${agentId} ${isReadonly}` });
      },
    },
  },
});

test('modules start in order, after what they include, and stop in reverse once turns have ended', async () => {
  const log = [];
  const held = gate();
  const shared = logging('shared', log);
  const first = logging('first', log, { includes: [shared] });
  const second = logging('second', log, {
    includes: [shared],
    start: ({ closing }) => closing.addEventListener('abort', () => log.push('closing')),
  });
  const { runtime } = await startFleet({ script: holding(held), modules: [first, second] });
  const turn = runtime.agent({ id: 'a' }).run('hold');
  void turn.then(() => log.push('turn'));
  const closed = runtime.close();
  held.open();
  await closed;
  expect(log).toEqual(['start shared', 'start first', 'closing', 'turn', 'stop second', 'stop first', 'stop shared']);
});

test('a module that fails to start is named, and leaves nothing running', async () => {
  const log = [];
  const broken = logging('broken', log, { start: () => Promise.reject(new Error('no token')) });
  const error = await failure(Runtime.start({ modules: [logging('fine', log), broken, logging('late', log)] }));
  expect(error).toMatchObject({ code: 'MODULE_FAILED', message: `Module 'broken' did not start: no token` });
  expect(log).toEqual(['start fine', 'stop broken', 'stop fine']);
  await (await Runtime.start()).close();
});

test.each([
  [[{ name: 'a', tool: [] }], `Did you mean 'tools'?`],
  [[{ name: 'a' }, { name: 'a' }], `the name 'a'`],
  [[{ name: 'a', agentOptions: { access: { prepare() {} } } }], `an agent option 'access', and so has Rookery`],
  [['a', 'b'].map((name) => ({ name, tools: [simpleTool('t', () => '')] })), `a tool 't', and so has module 'a'`],
  [['a', 'b'].map((name) => ({ name, store: () => new MemoryStore() })), 'Keep one'],
])('a bad set of modules is refused: %#', async (modules, cause) => {
  const error = await failure(Runtime.start({ modules }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(cause) });
});

test(`only an agent that names a module's tool gets it`, async () => {
  const modules = [{ name: 'weather', tools: [simpleTool('forecast', () => 'rain')] }];
  const { runtime, mock } = await startFleet({ script: calling({ name: 'forecast' }), modules });
  expect((await runtime.agent({ id: 'a', tools: ['forecast'] }).run('?')).reply).toBe('rain');
  await runtime.agent({ id: 'b' }).run('?');
  expect(toolsSent(mock)).toEqual([]);
  expect(() => runtime.agent({ id: 'c', tools: ['forcast'] })).toThrow(`Did you mean 'forecast'?`);
});

test(`a module's option equips a turn, within its access and domains, and lasts through an update`, async () => {
  const { runtime, mock } = await startFleet({ modules: [greeter()] });
  const agent = runtime.agent({ id: 'a', greeting: 'hi', access: Access.full() });
  agent.update({ maxSteps: 3 });
  await agent.run('?');
  expect([toolsSent(mock), mock.requests.at(-1).body.messages[0].content]).toEqual([['greet', 'shout'], 'a false']);
  await agent.run('?', { access: Access.readonly() });
  expect([toolsSent(mock), mock.requests.at(-1).body.messages[0].content]).toEqual([['greet'], 'a true']);
  agent.update({ domains: [] });
  await agent.run('?');
  expect(toolsSent(mock)).toEqual([]);
  expect(() => runtime.agent({ id: 'b', greeting: 1 })).toThrow(`'greeting' was refused: it must be text`);
});

test('a harness takes the options of its modules', async () => {
  const { provider, mock } = await startFleet({ allowMultiple: true });
  await using harness = await Harness.start({ provider, allowMultiple: true, modules: [greeter()], greeting: 'hi' });
  await harness.run('?');
  expect(toolsSent(mock)).toEqual(['greet']);
});

test('a module that is added later can be removed, with all that it offered', async () => {
  const { runtime } = await startFleet();
  const double = operation({
    name: 'math.double',
    description: 'Doubles.',
    effect: 'read',
    input: z.object({ n: z.number() }),
    output: { type: 'number' },
    handle: ({ n }) => n * 2,
  });
  const used = await runtime.use({ ...greeter(), operations: [double] });
  const agent = runtime.agent({ id: 'a', greeting: 'hi' });
  expect(await runtime.operations.get('math.double').call({ n: 2 }, { runtime })).toBe(4);
  expect((await failure(double.call({ n: '2' }, { runtime }))).code).toBe('INVALID_OPTION');

  await used[Symbol.asyncDispose]();
  expect(runtime.operations.size).toBe(0);
  expect((await failure(agent.run('?'))).code).toBe('MODULE_FAILED');
});

test('a module can give the provider, the store, engines and agents', async () => {
  const { provider } = await startFleet({ allowMultiple: true });
  const store = new MemoryStore();
  const log = [];
  const modules = [
    { name: 'user', start: ({ engines }) => log.push([...engines('search')]), resolveAgent: () => ({}) },
    logging('keeper', log, { store: () => store, engines: { search: { own: 1 } } }),
  ];
  const runtime = await Runtime.start({ allowMultiple: true, backend: { name: 'hosted', provider }, modules });
  await (await runtime.loadAgent('a')).run('hi', { session: 's' });
  await runtime.close();
  expect((await store.read('a', 's', 0)).records).toHaveLength(1);
  expect(log).toEqual([[['own', 1]], 'start keeper', 'stop keeper']);
});

test('a purge reaches modules, and says so if one that keeps files is not loaded', async () => {
  const workspace = Workspace.dir(tempFolder());
  const purged = [];
  const notes = {
    name: 'notes',
    start: ({ dir }) => mkdirSync(dir, { recursive: true }),
    purge: (id) => purged.push(id),
  };
  const { runtime } = await startFleet({ workspace, modules: [notes] });
  await runtime.removeAgent('a', { purge: true });
  await runtime.close();
  expect(purged).toEqual(['a']);

  await using without = await Runtime.start({ workspace });
  expect((await failure(without.removeAgent('a', { purge: true }))).message).toContain(`module 'notes'`);
});

test('with no backend, hosted features say what to set', async () => {
  await using runtime = await Runtime.start();
  for (const options of [{}, { search: true }, { integrations: ['gmail'] }]) {
    const error = await failure(() => runtime.agent({ id: 'a', ...options }));
    expect(error).toMatchObject({ code: 'BACKEND_UNAVAILABLE', message: expect.stringContaining('backend') });
  }
});
