import { inspect } from 'node:util';
import { Runtime } from 'rookery';
import fromDeclaration, { declaration, search, searxng } from 'rookery/search';
import { expect, test, vi } from 'vitest';
import { calling, failure, startFleet } from '../support/fleet.js';
import { startJsonServer } from '../support/json-server.js';

const script = calling({ name: 'web_search', input: { query: 'rooks' } });
const titled = (title) => ({ search: () => [{ title, url: 'https://example.com/' }] });
const titleFound = async (agent) => JSON.parse((await agent.run('?')).reply).results[0].title;

async function ask(engine, params = {}) {
  await using runtime = await Runtime.start({ modules: [search({ engine })] });
  const call = { runtime, signal: new AbortController().signal };
  return (await runtime.operations.get('search.query').call({ query: 'rooks', ...params }, call)).results;
}

test('each agent chooses its engine, and none gets web_search unasked', async () => {
  const other = { name: 'other', engines: { search: { theirs: titled('theirs') } } };
  const modules = [search({ engines: { a: titled('a'), b: titled('b') }, engine: 'b' }), other];
  const { runtime, mock } = await startFleet({ script, modules });
  const agents = [true, 'a', 'theirs', titled('own')].map((search, at) => runtime.agent({ id: `a${at}`, search }));
  expect(await Promise.all(agents.map(titleFound))).toEqual(['b', 'a', 'theirs', 'own']);
  expect(await runtime.operations.get('search.engines').call({}, { runtime })).toEqual({
    engines: ['a', 'b', 'theirs'],
  });

  agents[0].update({ search: false });
  for (const agent of [agents[0], runtime.agent({ id: 'plain' })]) {
    await agent.run('?');
    expect(mock.requests.at(-1).body.tools).toBeUndefined();
  }
});

test.each([
  [{}, true, 'BACKEND_UNAVAILABLE', 'searxng({ url })'],
  [{ engines: { a: titled('a') } }, 'managed', 'BACKEND_UNAVAILABLE', 'managed({ apiKey })'],
  [{ engines: { brave: titled('a') } }, 'brav', 'INVALID_OPTION', `Did you mean 'brave'?`],
  [{ engines: { a: titled('a'), b: titled('b') } }, true, 'INVALID_OPTION', 'must name one of a, b'],
  [{}, { find() {} }, 'INVALID_OPTION', `a 'search' function`],
])('an agent with no usable engine is refused at set-up: %#', async (options, value, code, cause) => {
  const { runtime } = await startFleet({ modules: [search(options)] });
  const error = await failure(() => runtime.agent({ id: 'a', search: value }));
  expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
});

test('a model may send null for the limit', async () => {
  const script = calling({ name: 'web_search', input: { query: 'rooks', limit: null } });
  const { runtime } = await startFleet({ script, modules: [search({ engine: titled('found') })] });
  expect(await titleFound(runtime.agent({ id: 'a', search: true }))).toBe('found');
});

test('a default that names no engine fails the start', async () => {
  const error = await failure(Runtime.start({ modules: [search({ engines: { a: titled('a') }, engine: 'nope' })] }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(`'nope'`) });
});

test(`a runtime whose toolGroups leave out 'web' refuses agents and callers`, async () => {
  const { runtime } = await startFleet({ toolGroups: ['files'], modules: [search({ engine: titled('a') })] });
  for (const work of [
    () => runtime.agent({ id: 'a', search: true }),
    () => runtime.agent({ id: 'b' }).update({ search: titled('own') }),
    () => runtime.operations.get('search.query').call({ query: 'x' }, { runtime }),
  ]) {
    expect(await failure(work)).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(`'web'`) });
  }
});

test('results are bounded, and stay text', async () => {
  const many = Array.from({ length: 1000 }, (_, at) => ({ title: 't', url: `https://example.com/${at}` }));
  const long = { title: 'a\n\u001b[2Jb', url: 'https://example.com/0', snippet: 'x'.repeat(1e6), raw: 'more' };
  const bad = [
    null,
    { url: 'javascript:alert(1)' },
    { url: 'https://a/\nb' },
    { url: `https://a/${'x'.repeat(3000)}` },
  ];
  const engine = { search: () => [...bad, long, ...many] };
  const results = await ask(engine);
  expect(results.map(({ url }) => url)).toEqual(many.slice(0, 8).map(({ url }) => url));
  expect(results[0]).toEqual({ title: 'a [2Jb', url: long.url, snippet: `${'x'.repeat(1500)}…` });
  expect(await ask(engine, { limit: 20 })).toHaveLength(20);
  for (const params of [{ limit: 21 }, { query: ' ' }, { query: 'x'.repeat(1001) }]) {
    expect((await failure(ask(engine, params))).code).toBe('INVALID_OPTION');
  }
});

test(`an engine's failure reaches the model, and a cancelled turn signals the engine`, async () => {
  const engine = { search: vi.fn() };
  const { runtime } = await startFleet({ script, modules: [search({ engine })] });
  const agent = runtime.agent({ id: 'a', search: true });
  engine.search.mockRejectedValueOnce(new Error('index is down'));
  expect((await agent.run('?')).reply).toBe('Error: The search failed: index is down');
  expect((await agent.run('?')).reply).toContain('must give an array');

  engine.search.mockReturnValue(new Promise(() => {}));
  const turn = agent.turn('?');
  await expect.poll(() => engine.search.mock.calls.length).toBe(3);
  turn.cancel();
  await failure(turn.outcome);
  expect(engine.search.mock.lastCall[0]).toMatchObject({ query: 'rooks', agentId: 'a', signal: { aborted: true } });
});

test('SearXNG is asked for JSON, and a query gives it no orders', async () => {
  const results = [{ title: 'Rook', url: 'https://example.com/', content: 'A crow', engine: 'wikipedia' }];
  const { url, requests } = await startJsonServer(() => ({
    body: { results, unresponsive_engines: [['a', 'timeout']] },
  }));
  const engine = searxng({ url: `${url}/searx/search`, params: { language: 'de', format: 'csv' } });
  expect(await ask(engine, { query: '!!g a&format=rss\u0085:fr <3 hi! site:x' })).toEqual([
    { title: 'Rook', url: 'https://example.com/', snippet: 'A crow' },
  ]);
  expect(requests[0].path).toBe('/searx/search');
  expect(requests[0].query).toEqual({ language: 'de', format: 'json', q: '"!!g" a&format=rss ":fr" "<3" hi! site:x' });
});

test.each([
  [{ status: 403, body: '<h1>Forbidden</h1>' }, 'BACKEND_FAILED', `add 'json' to 'search.formats'`],
  [{ status: 429, body: 'Too Many Requests' }, 'BACKEND_FAILED', 'limiter'],
  [{ status: 400, body: { error: 'Bad token s3cret-value' } }, 'BACKEND_FAILED', 'Bad token [redacted]'],
  [{ body: '<html></html>' }, 'BACKEND_FAILED', 'did not answer with JSON'],
  [{ body: { results: [], unresponsive_engines: [['brave', 'CAPTCHA']] } }, 'BACKEND_FAILED', 'brave: CAPTCHA'],
  [undefined, 'TIMEOUT', 'no answer in 1000 ms'],
])('a failure of SearXNG is named: %#', async (reply, code, cause) => {
  const { url } = await startJsonServer(() => reply);
  const engine = searxng({ url, timeoutMs: 1000, headers: { authorization: 'Bearer s3cret-value' } });
  const error = await failure(ask(engine));
  expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
  expect(inspect([error, engine])).not.toContain('s3cret');
});

test.each([
  [{}, `'url' is required`],
  [{ url: 'http://me:pw@127.0.0.1' }, 'no credentials'],
  [{ url: 'http://searx.example', headers: { authorization: 'x' } }, 'plain HTTP'],
])('bad options of searxng are refused: %j', (options, cause) => {
  expect(() => searxng(options)).toThrow(cause);
});

test('the section of rookery.yaml makes the module', async () => {
  const { url } = await startJsonServer(() => ({
    body: { results: [{ title: 'found', url: 'https://example.com/' }] },
  }));
  expect(declaration.test({ searxng: { url } })).toBe(true);
  expect(fromDeclaration({}).name).toBe('search');
  const { runtime } = await startFleet({ script, modules: [fromDeclaration({ searxng: { url } })] });
  expect(await titleFound(runtime.agent({ id: 'a', search: 'searxng' }))).toBe('found');
});
