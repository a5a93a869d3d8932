import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { Access, Provider, Runtime } from 'rookery';
import { loadConfig } from 'rookery/config';
import fromDeclaration, { declaration, managed } from 'rookery/managed';
import { search } from 'rookery/search';
import { startMock } from 'rookery/testing';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { calling, collect, failure } from '../support/fleet.js';
import { freePort } from '../support/free-port.js';
import { startJsonServer } from '../support/json-server.js';
import { tempFolder } from '../support/process.js';
import { KEY, NO_CREDITS, ok, startBackend } from './backend.js';

const searching = calling({ name: 'web_search', input: { query: 'rooks' } });
const ROOK = { title: 'Rook', url: 'https://example.com/rook', snippet: 'A crow. … Social.' };

afterEach(() => vi.unstubAllEnvs());

test('an agent that names no provider uses managed inference, and gets nothing unasked', async () => {
  const { runtime, server } = await startBackend();
  const agent = runtime.agent({ id: 'a' });
  expect(server.requests).toEqual([]);
  expect((await agent.run('hi')).reply).toBe('re: hi');
  expect(server.requests).toMatchObject([
    { path: '/openai/v1/chat/completions', body: { model: 'openrouter/deepseek/deepseek-v4-flash' } },
  ]);
  expect(server.requests[0].body.tools).toBeUndefined();
});

test(`a runtime's own provider comes first and never sees the key, and an agent can still choose the backend`, async () => {
  const own = await startMock({ script: searching });
  onTestFinished(() => own.close());
  const provider = Provider.openaiCompatible({ baseUrl: own.baseUrl, model: 'own' });
  const { runtime, backend, sentTo } = await startBackend({ provider });
  expect(JSON.parse((await runtime.agent({ id: 'a', search: true }).run('?')).reply)).toEqual({ results: [ROOK] });
  expect(own.requests).toHaveLength(2);
  expect(inspect(own.requests, { depth: null })).not.toContain(KEY);
  expect(sentTo('/completions')).toEqual([]);
  expect((await runtime.agent({ id: 'b', provider: backend.provider }).run('hi')).reply).toBe('re: hi');
});

test.each([
  [undefined, '/agent-integrations/parallel/search'],
  ['exa', '/agent-integrations/exa/search'],
])('search takes the route %s', async (searchRoute, path) => {
  const { call, server, backend } = await startBackend({ options: { searchRoute } });
  expect(await call('search.query', { query: 'rooks' })).toEqual({ results: [ROOK] });
  expect(server.requests).toMatchObject([{ path, body: { objective: 'rooks', searchQueries: ['rooks'] } }]);
  expect(server.requests[0].headers.authorization).toBeUndefined();
  expect(backend.costUsd).toBe(0.25);
});

test(`the host's own engine is the default, and the managed one can be named`, async () => {
  const modules = [search({ engines: { mine: { search: () => [] } } })];
  const { call } = await startBackend({ modules });
  expect(await call('search.query', { query: 'x' })).toEqual({ results: [] });
  expect(await call('search.query', { query: 'x', engine: 'managed' })).toEqual({ results: [ROOK] });
});

test('the key comes from the options, and else from the first variable that is set', async () => {
  const { url: baseUrl, requests } = await startJsonServer(() => ok({ toolkits: [] }));
  const keySent = async (options) => {
    await managed({ baseUrl, ...options }).integrations.toolkits();
    return requests.at(-1).headers['x-api-key'];
  };
  vi.stubEnv('TINYHUMANS_API_KEY', undefined);
  vi.stubEnv('OPENHUMAN_BACKEND_API_KEY', undefined);
  expect(await failure(keySent)).toMatchObject({
    code: 'BACKEND_UNAVAILABLE',
    message: expect.stringContaining('TINYHUMANS_API_KEY'),
  });
  vi.stubEnv('OPENHUMAN_BACKEND_API_KEY', 'third');
  expect(await keySent({})).toBe('third');
  vi.stubEnv('TINYHUMANS_API_KEY', 'second\n');
  expect(await keySent({})).toBe('second');
  expect(await keySent({ apiKey: 'first' })).toBe('first');
  expect((await failure(keySent({ apiKey: ' ' }))).message).toContain('not a blank string');
  vi.stubEnv('TINYHUMANS_API_KEY', '');
  expect((await failure(keySent)).message).toContain('TINYHUMANS_API_KEY, which is blank');
  expect(requests).toHaveLength(3);
});

test.each([
  [{ baseUrl: 'http://backend.example' }, 'over plain HTTP'],
  [{ baseUrl: 'http://127.0.0.1/openai/v1/' }, `the backend's root`],
  [{ baseUrl: 'http://me:pw@127.0.0.1' }, `the backend's root`],
  [{ apiKey: 'a\nb' }, 'printable'],
  [{ searchRoute: 'bing' }, `'parallel' or 'exa'`],
  [{ apikey: 'x' }, `Did you mean 'apiKey'?`],
])('bad options are refused at once: %j', async (options, cause) => {
  const error = await failure(() => managed({ apiKey: KEY, baseUrl: 'http://127.0.0.1', ...options }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(/^managed: /) });
  expect(error.message).toContain(cause);
});

test.each([
  [{}, `'backend'`],
  [{ search: true }, 'managed({ apiKey })'],
  [{ integrations: ['gmail'] }, 'managed({ apiKey })'],
])('with no backend, %j says what to set', async (options, advice) => {
  await using runtime = await Runtime.start();
  const error = await failure(() => runtime.agent({ id: 'a', ...options }));
  expect(error).toMatchObject({ code: 'BACKEND_UNAVAILABLE', message: expect.stringContaining(advice) });
});

test.each([
  [{ body: { success: false, error: 'Down', errorCode: 'UPSTREAM' } }, 'BACKEND_FAILED', '(200 UPSTREAM): Down.'],
  [{ status: 201, body: { success: false, message: 'Later' } }, 'BACKEND_FAILED', 'Later'],
  [NO_CREDITS, 'QUOTA_EXHAUSTED', 'Add credits'],
  [{ ...NO_CREDITS, status: 200 }, 'QUOTA_EXHAUSTED', 'Add credits'],
  [{ status: 403, body: { success: false, error: 'No' } }, 'BACKEND_FAILED', /scope.*'searchRoute'/],
  [{ status: 401, body: '' }, 'BACKEND_FAILED', `Check 'apiKey'`],
  [{ status: 502, body: '<html><h1>Bad gateway</h1></html>' }, 'BACKEND_FAILED', '(502): Bad gateway.'],
  [{ body: '<html>Sign in</html>' }, 'BACKEND_FAILED', 'without a list of results'],
  [ok(null), 'BACKEND_FAILED', 'without a list of results'],
  [{ body: ' '.repeat(9 * 2 ** 20) }, 'TOO_LARGE', '8 MiB'],
])('a failure is named: %#', async (reply, code, cause) => {
  const { call, server } = await startBackend({ routes: { 'POST /parallel/search': () => reply } });
  const error = await failure(call('search.query', { query: 'x' }));
  expect(error.code).toBe(code);
  expect(error.message).toMatch(cause);
  expect(server.requests).toHaveLength(1);
});

test.each([400, 200])('inference with no credits, under status %i, is QUOTA_EXHAUSTED', async (status) => {
  const routes = { 'POST /openai/v1/chat/completions': () => ({ ...NO_CREDITS, status }) };
  const { runtime } = await startBackend({ routes });
  expect((await failure(runtime.agent({ id: 'a' }).run('hi'))).code).toBe('QUOTA_EXHAUSTED');
});

test('a body that stalls meets the deadline, and its connection is closed', async () => {
  const routes = { 'GET /composio/toolkits': (_, response) => void response.write('{') };
  const { backend, server } = await startBackend({ routes, options: { timeoutMs: 300 } });
  expect((await failure(backend.integrations.toolkits())).code).toBe('TIMEOUT');
  await expect.poll(() => server.requests[0].isClosed).toBe(true);
});

test('a backend that is down is named', async () => {
  const backend = managed({ apiKey: KEY, baseUrl: `http://127.0.0.1:${await freePort()}` });
  expect(await failure(backend.models())).toMatchObject({ code: 'BACKEND_FAILED', cause: { code: 'ECONNREFUSED' } });
});

test('the key follows no redirect', async () => {
  const elsewhere = await startJsonServer(() => ok({ toolkits: [] }));
  const redirect = () => ({ status: 307, headers: { location: elsewhere.url }, body: '' });
  const routes = { 'GET /composio/toolkits': redirect, 'POST /openai/v1/chat/completions': redirect };
  const { backend, runtime } = await startBackend({ routes });
  for (const work of [() => backend.integrations.toolkits(), () => runtime.agent({ id: 'a' }).run('hi')]) {
    expect((await failure(work)).message).toContain('Redirects are not followed');
  }
  expect(elsewhere.requests).toEqual([]);
});

test('calls go through the proxy that is set', async () => {
  const proxy = await startJsonServer(() => ok({ toolkits: ['gmail'] }));
  const baseUrl = `http://127.0.0.1:${await freePort()}`;
  expect(await managed({ apiKey: KEY, baseUrl, proxy: proxy.url }).integrations.toolkits()).toEqual(['gmail']);
  expect(proxy.requests[0].url).toBe(`${baseUrl}/agent-integrations/composio/toolkits`);
});

test('a key that the backend quotes is in no error, event, transcript or inspected object', async () => {
  const quoting = () => ({ status: 403, body: { success: false, error: `Key ${KEY} is barred`, errorCode: KEY } });
  const { runtime, backend, mock } = await startBackend({
    script: calling({ name: 'web_search', input: { query: 'x' } }, { name: 'GMAIL_SEND' }),
    routes: {
      'POST /parallel/search': quoting,
      'GET /composio/toolkits': quoting,
      'POST /composio/execute': () => ok({ successful: true, data: { [KEY]: KEY } }),
    },
  });
  const agent = runtime.agent({ id: 'a', access: Access.full(), search: true, integrations: ['gmail'] });
  const events = await collect(agent.turn('go', { session: 's' }));
  const error = await failure(backend.integrations.toolkits());
  const seen = [events, error, await agent.sessions.messages('s'), backend, runtime, agent, agent.describe()];
  const shown = inspect([seen, mock.requests], { depth: 12, showHidden: true, getters: true });
  expect(shown).toContain('Key [redacted] is barred');
  expect(shown).toContain('{"[redacted]":"[redacted]"}');
  expect(shown).not.toContain(KEY);
});

test('models are listed with the bearer key', async () => {
  const { backend, call } = await startBackend();
  expect(await backend.models()).toEqual(['b', 'a']);
  expect(await call('backend.models', {})).toEqual({ models: ['a', 'b'] });
});

test('the section of rookery.yaml makes the module', () => {
  const declared = { apiKey: KEY, baseUrl: 'http://127.0.0.1:1/api/', model: 'm' };
  expect(declaration.test(declared)).toBe(true);
  expect(fromDeclaration(declared).provider).toMatchObject({ baseUrl: 'http://127.0.0.1:1/api/openai/v1', model: 'm' });
});

test('a backend from rookery.yaml stops with no warning', async () => {
  const file = join(tempFolder(), 'rookery.yaml');
  writeFileSync(file, `backend: { apiKey: ${KEY}, baseUrl: 'http://127.0.0.1:${await freePort()}' }`);
  const warned = vi.spyOn(process, 'emitWarning');
  onTestFinished(() => warned.mockRestore());
  await (await Runtime.start(await loadConfig(file))).close();
  expect(warned).not.toHaveBeenCalled();
});
