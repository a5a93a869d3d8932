import { Access, Provider, Workspace } from 'rookery';
import { fleetOperations } from 'rookery/server';
import { MemoryStore } from 'rookery/testing';
import { expect, test } from 'vitest';
import { failure, simpleTool } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { startServer } from '../support/server.js';

const toolsSent = (mock) => mock.requests.at(-1).body.tools?.map((tool) => tool.function.name) ?? [];
const tools = [simpleTool('look', () => ''), simpleTool('pay', () => '', { effect: 'write' })];
const clerk = (access = Access.supervised()) => ({ access, tools, maxSteps: 5, disallowTools: ['shell'] });

test('agents, their changes, their removal and their results survive a restart', async () => {
  const workspace = Workspace.dir(tempFolder());
  const first = await startServer({ workspace });
  for (const id of ['kept', 'gone']) await first.rpc('agent.create', { id, systemPrompt: 'Old.' });
  await first.rpc('agent.update', { id: 'kept', systemPrompt: 'New.' });
  await first.rpc('agent.remove', { id: 'gone' });
  const params = { agent: 'kept', message: 'Once.', idempotencyKey: 'k' };
  const outcome = await first.rpc('turn.run', params);
  await first.runtime.close();

  const { rpc, mock } = await startServer({ workspace });
  expect((await rpc('agent.list')).agents.map(({ id }) => id)).toEqual(['kept']);
  expect((await rpc('agent.get', { id: 'kept' })).systemPrompt).toBe('New.');
  expect(await rpc('turn.run', params)).toEqual(outcome);
  expect(mock.requests).toEqual([]);
});

test.each([
  { baseUrl: 'http://127.0.0.1:1/v1' },
  { provider: { baseUrl: 'http://127.0.0.1:1/v1', model: 'm' } },
  { provider: 'constructor' },
  { template: '__proto__' },
  { actionDir: '/' },
  { skillsDir: '/' },
  { mcp: [{ name: 'x', command: 'sh' }] },
  { toolGroups: ['shell'] },
  { sandbox: 'none' },
  { peers: ['boss'] },
  { access: 'supervised' },
  { template: 'clerk', access: 'full' },
  { template: 'clerk', maxSteps: 6 },
])('a caller cannot make an agent with %j', async (params) => {
  const { rpc, runtime } = await startServer({ modules: [fleetOperations({ templates: { clerk: clerk() } })] });
  expect((await failure(rpc('agent.create', { id: 'a', ...params }))).code).toBe('INVALID_OPTION');
  expect(runtime.getAgent('a')).toBeUndefined();
});

test.each([{ cwd: '/' }, { access: 'full' }, { maxSteps: 51 }, { extraBody: { n: 9 } }, { origin: 'cron' }])(
  'a caller cannot run a turn with %j',
  async (params) => {
    const { rpc, runtime, mock } = await startServer();
    runtime.agent({ id: 'a' });
    expect((await failure(rpc('turn.run', { agent: 'a', message: 'Hi', ...params }))).code).toBe('INVALID_OPTION');
    expect(mock.requests).toEqual([]);
  },
);

test('a caller gets a template, can narrow it, and can choose a provider by name', async () => {
  const other = Provider.custom({ name: 'other', model: 'm', generate: () => ({ text: 'from the other' }) });
  const modules = [fleetOperations({ templates: { clerk: clerk() }, providers: { other } })];
  const { rpc, mock } = await startServer({ modules });
  const run = () => rpc('turn.run', { agent: 'a', message: 'Hi' });
  await rpc('agent.create', { id: 'a', template: 'clerk', access: 'readonly' });
  await run();
  expect(toolsSent(mock)).toEqual(['look']);
  await rpc('agent.update', { id: 'a', access: 'supervised', disallowTools: ['look'] });
  await run();
  expect(toolsSent(mock)).toEqual(['pay']);
  await rpc('agent.update', { id: 'a', provider: 'other' });
  expect((await run()).reply).toBe('from the other');
});

test('a stored agent has no more than the operator allows at each start', async () => {
  const workspace = Workspace.dir(tempFolder());
  const start = (access) =>
    startServer({ workspace, modules: [fleetOperations({ templates: { default: clerk(access) } })] });
  const first = await start(Access.full());
  await first.rpc('agent.create', { id: 'follows' });
  await first.rpc('agent.create', { id: 'insists', access: 'full' });
  await first.runtime.close();

  const { rpc } = await start(Access.supervised());
  expect((await rpc('agent.get', { id: 'follows' })).access).toBe('supervised');
  expect((await failure(rpc('agent.get', { id: 'insists' }))).message).toContain('at most supervised');
  expect((await rpc('agent.update', { id: 'insists', access: 'supervised' })).access).toBe('supervised');
});

test(`a caller cannot change, or take the id of, one of the host's agents`, async () => {
  const { rpc, runtime } = await startServer({ resolveAgent: (id) => (id === 'customer' ? {} : undefined) });
  runtime.agent({ id: 'boss', systemPrompt: 'Mine.' });
  expect((await failure(rpc('agent.update', { id: 'boss', systemPrompt: 'Yours.' }))).code).toBe('INVALID_OPTION');
  for (const id of ['boss', 'customer']) expect((await failure(rpc('agent.create', { id }))).code).toBe('DUPLICATE_ID');
});

test('an agent that could not be stored does not exist, and a change that could not be stored is undone', async () => {
  const store = new MemoryStore();
  const { rpc, runtime } = await startServer({ workspace: Workspace.stateless(store) });
  await rpc('agent.create', { id: 'a' });
  store.putRecord = () => Promise.reject(new Error('disk full'));
  expect((await failure(rpc('agent.create', { id: 'b' }))).code).toBe('STORE_FAILED');
  expect((await failure(rpc('agent.update', { id: 'a', systemPrompt: 'New.' }))).code).toBe('STORE_FAILED');
  expect([runtime.getAgent('b'), runtime.getAgent('a').describe().systemPrompt]).toEqual([undefined, undefined]);
});

test('replicas on one store see what each other made, changed and removed', async () => {
  const options = { workspace: Workspace.stateless(new MemoryStore()), allowMultiple: true };
  const [one, two] = [await startServer(options), await startServer(options)];
  const promptOnTwo = () =>
    two.rpc('agent.get', { id: 'a' }).then(
      ({ systemPrompt }) => systemPrompt,
      ({ code }) => code,
    );
  await one.rpc('agent.create', { id: 'a', systemPrompt: 'Old.' });
  expect(await promptOnTwo()).toBe('Old.');
  await one.rpc('agent.update', { id: 'a', systemPrompt: 'New.' });
  await expect.poll(promptOnTwo, { timeout: 10_000 }).toBe('New.');
  await one.rpc('agent.remove', { id: 'a' });
  await expect.poll(promptOnTwo, { timeout: 10_000 }).toBe('AGENT_NOT_FOUND');
});

test(`removing one of the host's agents does not free its id for a caller`, async () => {
  const { rpc, runtime } = await startServer();
  runtime.agent({ id: 'boss' });
  expect(await rpc('agent.remove', { id: 'boss' })).toEqual({ removed: true });
  expect((await failure(rpc('agent.create', { id: 'boss' }))).code).toBe('DUPLICATE_ID');
  expect((await failure(rpc('agent.get', { id: 'boss' }))).message).toContain('agent.list');
});
