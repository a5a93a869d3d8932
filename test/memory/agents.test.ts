import { Access, Runtime } from 'rookery';
import fromConfig, { memory } from 'rookery/memory';
import { describe, expect, test, vi } from 'vitest';
import { failure, gate } from '../support/fleet.js';
import { numbered, startMemory, use, WORKSPACES } from './support.js';

const NOTHING = /^No memory matches/;

function fakeEngine(methods = {}) {
  return {
    remember: vi.fn(async (kept) => kept),
    recall: vi.fn(async () => []),
    list: vi.fn(async () => []),
    forget: vi.fn(async () => false),
    purge: vi.fn(async () => {}),
    ...methods,
  };
}

const offered = (mock) => mock.requests.at(-1).body.tools?.map((tool) => tool.function.name);

test.each(['readonly', 'supervised', 'full'])(
  'an agent on %s access uses its memory with no approval',
  async (tier) => {
    const { runtime } = await startMemory();
    const ann = runtime.agent({ id: 'ann', memory: true, access: Access[tier]() });
    const saved = await use(ann, 'remember', { text: 'Likes walnuts' });
    expect(await use(ann, 'remember', { text: 'Likes walnuts' })).toBe(saved);
    const found = JSON.parse(await use(ann, 'recall', { query: 'walnut' }));
    expect(found).toEqual([{ id: expect.any(String), text: 'Likes walnuts', date: expect.any(String) }]);
    expect(await use(ann, 'forget', { id: found[0].id })).toBe('Forgotten.');
    expect(await use(ann, 'forget', { id: found[0].id })).toMatch(/forgotten already/);
    expect(await use(ann, 'recall', { query: 'walnut' })).toMatch(NOTHING);
  },
);

test('a read-only turn gets only recall, and an agent without the option or the domain gets nothing', async () => {
  const { runtime, mock } = await startMemory({ script: () => 'Fine.' });
  await runtime.agent({ id: 'ann', memory: true }).run('Hi', { access: Access.readonly() });
  expect(offered(mock)).toEqual(['recall']);
  await runtime.agent({ id: 'bob' }).run('Hi');
  expect(offered(mock)).toBeUndefined();
  await runtime.agent({ id: 'cyd', memory: true, domains: [] }).run('Hi');
  expect(offered(mock)).toBeUndefined();
});

test('a mistake in a call is an error for the model, and a null is a parameter left out', async () => {
  const { runtime } = await startMemory();
  const ann = runtime.agent({ id: 'ann', memory: { shared: { team: 'write' } } });
  expect(await use(ann, 'remember', { text: 'x'.repeat(8001) })).toMatch(/^Error.*at most 8000 characters/);
  expect(await use(ann, 'recall', { query: ' ' })).toMatch(/^Error.*not blank/);
  expect(await use(ann, 'remember', { text: 'Walnuts', shared: null })).toMatch(/^Remembered/);
  expect(await use(ann, 'recall', { query: 'walnuts', limit: null })).toMatch(/Walnuts/);
});

describe.each(WORKSPACES)('on %s', (_name, makeWorkspace) => {
  test(`an agent cannot read or erase another's memory`, async () => {
    const { runtime, keep, recalled } = await startMemory({ workspace: makeWorkspace() });
    const [{ id }] = await keep('ann', ['Likes walnuts']);
    const bob = runtime.agent({ id: 'bob', memory: { shared: { ann: 'write' } } });
    expect(await use(bob, 'recall', { query: 'walnuts' })).toMatch(NOTHING);
    expect(await use(bob, 'recall', { query: 'walnuts', agent: 'ann' })).toMatch(/^Error/);
    for (const input of [{ id }, { id, shared: 'ann' }]) expect(await use(bob, 'forget', input)).toMatch(/has nothing/);
    expect(await recalled('ann', 'walnuts')).toEqual(['Likes walnuts']);
  });

  test('a shared namespace is used as granted, and a purge takes what the agent wrote there', async () => {
    const { runtime, memories } = await startMemory({ workspace: makeWorkspace() });
    const ann = runtime.agent({ id: 'ann', memory: { shared: { team: 'write' } } });
    const bob = runtime.agent({ id: 'bob', memory: { shared: { team: 'read', other: 'write' } } });
    const cyd = runtime.agent({ id: 'cyd', memory: true });
    await use(ann, 'remember', { text: 'Deploys are on Tuesday', shared: 'team' });
    await use(ann, 'remember', { text: 'Dislikes deploys' });
    const found = JSON.parse(await use(bob, 'recall', { query: 'deploy' }));
    expect(found).toMatchObject([{ text: 'Deploys are on Tuesday', shared: 'team', by: 'ann' }]);
    expect(await use(cyd, 'recall', { query: 'deploy' })).toMatch(NOTHING);
    for (const agent of [bob, cyd]) {
      expect(await use(agent, 'remember', { text: 'Never', shared: 'team' })).toMatch(/^Error/);
      expect(await use(agent, 'forget', { id: found[0].id, shared: 'team' })).toMatch(/^Error/);
    }

    const hosts = await memories.remember({ shared: 'team', text: 'Deploys need a review' });
    await runtime.removeAgent('ann');
    expect((await memories.recall({ agent: 'ann', shared: 'team', query: 'deploy' })).memories).toHaveLength(3);
    await runtime.removeAgent('ann', { purge: true });
    expect(await memories.recall({ agent: 'ann', shared: 'team', query: 'deploy' })).toEqual({ memories: [hosts] });
  });
});

test(`each agent has its engine, which the host's calls follow, and a purge asks them all`, async () => {
  const [own, lent] = [fakeEngine(), fakeEngine()];
  const { runtime, memories } = await startMemory({
    memory: { engines: { own }, engine: 'own' },
    modules: [{ name: 'lender', engines: { memory: { lent } } }],
    resolveAgent: (id) => (id === 'lazy' ? { memory: { engine: 'lent' } } : undefined),
  });
  await use(runtime.agent({ id: 'ann', memory: true }), 'remember', { text: 'One' });
  await use(runtime.agent({ id: 'bob', memory: { engine: 'lent' } }), 'remember', { text: 'Two' });
  for (const agent of ['bob', 'lazy', 'unknown']) await memories.remember({ agent, text: 'More' });
  const authors = (engine) => engine.remember.mock.calls.map(([{ author }]) => author);
  expect([authors(own), authors(lent)]).toEqual([
    ['ann', 'unknown'],
    ['bob', 'bob', 'lazy'],
  ]);
  await runtime.removeAgent('ann', { purge: true });
  for (const engine of [own, lent]) expect(engine.purge).toHaveBeenCalledWith('ann');
});

test('a purge waits for a write that its agent had begun', async () => {
  const [begun, slow, order] = [gate(), gate(), []];
  const remember = async (kept) => {
    begun.open();
    await slow.passed;
    order.push('remember');
    return kept;
  };
  const engines = { slow: fakeEngine({ remember, purge: async () => order.push('purge') }) };
  const modules = [{ name: 'watcher', purge: () => void setImmediate(slow.open) }];
  const { runtime } = await startMemory({ memory: { engines, engine: 'slow' }, modules });
  const turn = failure(use(runtime.agent({ id: 'ann', memory: true }), 'remember', { text: 'Late' }));
  await begun.passed;
  await runtime.removeAgent('ann', { purge: true });
  expect([(await turn).code, order]).toEqual(['AGENT_REMOVED', ['remember', 'purge']]);
});

test('the operations remember, recall, page and forget', async () => {
  const { runtime } = await startMemory();
  const call = (verb, params) =>
    runtime.operations.get(`memory.${verb}`).call(params, { runtime, signal: new AbortController().signal });
  const kept = await Promise.all(numbered(4, (index) => call('remember', { agent: 'ann', text: `Fact ${index}` })));
  expect(await call('recall', { agent: 'ann', query: 'fact 2', limit: 1 })).toEqual({ memories: [kept[2]] });
  const first = await call('list', { agent: 'ann', limit: 2 });
  const second = await call('list', { agent: 'ann', limit: 2, after: first.next });
  expect(second.next).toBeUndefined();
  expect(new Set([...first.memories, ...second.memories])).toEqual(new Set(kept));
  expect(await call('forget', { agent: 'ann', id: kept[0].id })).toEqual({ forgotten: true });
  expect((await failure(call('list', {}))).message).toMatch(/'agent' or 'shared' is required/);
  expect((await failure(call('list', { agent: 'A:b' }))).code).toBe('INVALID_ID');
  expect((await failure(call('recall', { agent: 'ann', query: 'x'.repeat(1001) }))).code).toBe('TOO_LARGE');
  expect(fromConfig({}).operations).toHaveLength(4);
});

test('mistakes fail at set-up, with the cause named', async () => {
  const { runtime, provider, keep } = await startMemory();
  const start = (...modules) => runtime.close().then(() => Runtime.start({ provider, modules }));
  const agent = (option) => () => runtime.agent({ id: 'ann', memory: option });
  for (const [mistake, message] of [
    [agent('yes'), /'memory' must be true or false, or an object/],
    [agent({ engine: 'embeded' }), /Did you mean 'embedded'/],
    [agent({ shared: { team: 'all' } }), /'read' or 'write'/],
    [agent({ shared: { 'a:b': 'read' } }), /lower-case letters/],
    [() => memory({ engines: { mine: {} } }), /the methods remember/],
    [() => memory({ engines: { embedded: fakeEngine() } }), /built-in/],
    [() => start(memory({ engine: 'qdrant' })), /'qdrant', which no module has/],
    [() => start(memory(), { name: 'bad', engines: { memory: { bad: {} } } }), /'bad', which is not an object with/],
  ]) {
    expect(await failure(mistake)).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(message) });
  }
  expect((await failure(keep('ann', ['Too late']))).code).toBe('RUNTIME_CLOSED');
});

test('a module serves one runtime at a time', async () => {
  const { runtime, memories, keep, recalled } = await startMemory();
  await keep('ann', ['Walnuts']);
  const error = await failure(Runtime.start({ modules: [memories], allowMultiple: true }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('another runtime') });
  expect(await recalled('ann', 'walnut')).toEqual(['Walnuts']);
  await runtime.close();
  await using _next = await Runtime.start({ modules: [memories] });
  expect(await recalled('ann', 'walnut')).toEqual([]);
});

test('other calls get a turn while long memories are written, and while they are purged', async () => {
  const { runtime, memories, keep, recalled } = await startMemory();
  await keep('bob', ['Walnuts']);
  const texts = numbered(100, (index) => `${index} ${'long '.repeat(1500)}`);
  const count = async () => (await memories.list({ agent: 'ann' })).memories.length;
  const writes = texts.map((text) => memories.remember({ agent: 'ann', text }));
  await writes[0];
  expect(await count()).toBeLessThan(texts.length);
  await Promise.all(writes);

  const seen = new Set();
  const purge = runtime.removeAgent('ann', { purge: true });
  while (!seen.has(0)) seen.add(await count());
  await purge;
  expect(seen.size).toBeGreaterThan(2);
  expect(await recalled('bob', 'walnut')).toEqual(['Walnuts']);
});
