import { Access } from 'rookery';
import { expect, onTestFinished, test, vi } from 'vitest';
import { calling, failure } from '../support/fleet.js';
import { NO_CREDITS, ok, startBackend } from './backend.js';

const sending = calling({ name: 'GMAIL_SEND', input: { to: 'x', connectionId: 'ca_theirs' } });
const mailer = (runtime, options = {}) =>
  runtime.agent({ id: 'a', access: Access.full(), integrations: ['gmail'], ...options });
const connections = (...list) => ({ 'GET /composio/connections': () => ok(list) });
const gmail = (id, status = 'ACTIVE') => ({ id, toolkit: 'gmail', status });
const toolsSent = (mock) => mock.requests.at(-1).body.tools?.map((tool) => tool.function) ?? [];

test('an agent calls the tools that it opts into, on the only connection', async () => {
  const routes = connections(gmail('ca_0', 'INITIATED'), { id: 'ca_s', toolkit: 'slack' }, gmail('ca_1'));
  const { runtime, mock, sentTo, backend } = await startBackend({ script: sending, routes });
  expect((await mailer(runtime).run('go')).reply).toBe('{"id":"m1"}');
  expect(toolsSent(mock)).toMatchObject([{ name: 'GMAIL_SEND', parameters: { properties: { to: {} } } }]);
  expect(sentTo('/execute').map(({ body }) => body)).toEqual([
    { tool: 'GMAIL_SEND', arguments: { to: 'x', connectionId: 'ca_theirs' }, connectionId: 'ca_1' },
  ]);
  expect(backend.costUsd).toBe(0.5);
});

test('they count as write: not offered on readonly access, and approved on supervised', async () => {
  const { runtime, mock, sentTo } = await startBackend({ script: sending });
  await mailer(runtime, { access: undefined }).run('go');
  expect(toolsSent(mock)).toEqual([]);
  const onApproval = vi.fn(() => 'deny');
  await mailer(runtime, { id: 'b', access: Access.supervised(), onApproval }).run('go');
  expect(onApproval.mock.calls.map(([{ tool }]) => tool)).toEqual(['GMAIL_SEND']);
  expect(sentTo('/execute')).toEqual([]);
});

test('each tenant acts on the connection that the host named', async () => {
  const { runtime, sentTo } = await startBackend({ script: sending });
  const ids = ['t1', 't2', 't1x'];
  const wanted = { toolkit: 'gmail' };
  const agents = ids.map((id) => mailer(runtime, { id, integrations: [Object.assign(wanted, { connection: id })] }));
  agents[0].update({ systemPrompt: 'An update must not read the changed option.' });
  for (const agent of agents) await agent.run('go');
  expect(sentTo('/execute').map(({ body }) => body.connectionId)).toEqual(ids);
  expect(sentTo('/connections')).toEqual([]);
});

test('connectionFor chooses for each call, and with no answer the call is not made', async () => {
  const connectionFor = (toolkit, { context }) => context?.[toolkit];
  const { runtime, sentTo } = await startBackend({ script: sending, options: { connectionFor } });
  const agent = mailer(runtime);
  await agent.run('go', { context: { gmail: 'ca_7' } });
  expect((await agent.run('go')).reply).toContain('gave no connection to gmail');
  expect(sentTo('/execute').map(({ body }) => body.connectionId)).toEqual(['ca_7']);
});

test.each([[gmail('ca_2')], [gmail('ca_2', 'EXPIRED')], [{ id: 'ca_2' }]])(
  'among several connections none is guessed: %j',
  async (other) => {
    const { runtime, sentTo } = await startBackend({ script: sending, routes: connections(gmail('ca_1'), other) });
    expect((await mailer(runtime).run('go')).reply).toContain('several connections to gmail');
    expect(sentTo('/execute')).toEqual([]);
  },
);

test.each([
  ['inline', () => ({ body: { success: true, successful: true, data: { id: 1 } } }), /^{"id":1}$/],
  ['with no data', () => ok({ successful: true, data: null }), /^Done\.$/],
  ['failed', () => ok({ successful: false, error: 'No such user' }), /^Error: GMAIL_SEND failed: No such user$/],
  ['failed inline', () => ({ body: { success: true, successful: false, error: 'No', data: {} } }), /failed: No$/],
  ['refused', () => NO_CREDITS, /^Error: .*Add credits to the account\.$/],
  ['503', () => ({ status: 503, body: '' }), /^Error: .*outcome is unknown/],
  ['not JSON', () => ({ body: 'hello' }), /^Error: .*outcome is unknown/],
  ['broken off', (_, response) => void response.destroy(), /^Error: .*outcome is unknown/],
  ['unanswered', () => {}, /^Error: .*no answer in 1000 ms.*outcome is unknown/],
])('a call is sent once, and the model is told how it went: %s', async (_, route, told) => {
  const routes = { 'POST /composio/execute': route };
  const { runtime, sentTo } = await startBackend({ script: sending, routes, options: { timeoutMs: 1000 } });
  expect((await mailer(runtime).run('go')).reply).toMatch(told);
  expect(sentTo('/execute')).toHaveLength(1);
});

test('tools are listed by the first turn, once for the fleet, and an aged list outlives a failure', async () => {
  const routes = {};
  const { runtime, sentTo, mock } = await startBackend({ routes });
  const agents = Array.from({ length: 20 }, (_, at) => mailer(runtime, { id: `a${at}` }));
  await agents[0].run('hi', { access: Access.readonly() });
  expect(sentTo('/tools')).toEqual([]);
  await Promise.all(agents.map((agent) => agent.run('hi')));
  expect(sentTo('/tools').map(({ query }) => query)).toEqual([{ toolkit: 'gmail' }]);

  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 601_000);
  onTestFinished(() => clock.mockRestore());
  const toolsAfterTurn = () => agents[0].run('hi').then(() => toolsSent(mock).map(({ name }) => name));
  routes['GET /composio/tools'] = () => ({ status: 500, body: '' });
  await expect.poll(() => toolsAfterTurn().then(() => sentTo('/tools').length)).toBeGreaterThan(2);
  expect(await toolsAfterTurn()).toEqual(['GMAIL_SEND']);
  routes['GET /composio/tools'] = () => ok({ tools: [{ name: 'GMAIL_NEW' }, { name: 'GMAIL_NEW' }, {}] });
  await expect.poll(toolsAfterTurn).toEqual(['GMAIL_NEW']);
});

test.each([
  [NO_CREDITS, 'QUOTA_EXHAUSTED', 'Add credits'],
  [ok({ tools: [] }), 'BACKEND_FAILED', `no tools for 'gmail'`],
])('a list that cannot be had fails the turn, and is not remembered: %#', async (reply, code, cause) => {
  const routes = { 'GET /composio/tools': () => reply };
  const agent = mailer((await startBackend({ routes })).runtime);
  expect(await failure(agent.run('hi'))).toMatchObject({ code, message: expect.stringContaining(cause) });
  delete routes['GET /composio/tools'];
  expect((await agent.run('hi')).reply).toBe('re: hi');
});

test('closing the runtime ends a request for a list', async () => {
  const { runtime, server } = await startBackend({ routes: { 'GET /composio/tools': () => {} } });
  const ended = failure(mailer(runtime).run('hi'));
  await expect.poll(() => server.requests.length).toBe(1);
  await runtime.close({ drainMs: 0 });
  expect((await ended).code).toBe('RUNTIME_CLOSED');
  await expect.poll(() => server.requests[0].isClosed).toBe(true);
});

test.each([
  ['gmail'],
  [['gmail&x=1']],
  [['gmail', { toolkit: 'gmail', connection: 'c' }]],
  [[{ toolkit: 'gmail', connection: '' }]],
])('a bad option is refused at set-up: %j', async (integrations) => {
  const { runtime } = await startBackend();
  expect((await failure(() => mailer(runtime, { integrations }))).code).toBe('INVALID_OPTION');
});

test('a connection that is named and missing does not fall back to another', async () => {
  const { runtime } = await startBackend();
  const error = await failure(() => mailer(runtime, { integrations: [{ toolkit: 'gmail', connection: undefined }] }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(`'connection' is required`) });
});

test('the host lists and connects apps', async () => {
  const { backend, call, sentTo } = await startBackend();
  expect(await call('integration.toolkits', { limit: 2 })).toEqual({ toolkits: ['gmail', 'notion'], next: 'notion' });
  expect(await call('integration.toolkits', { after: 'notion' })).toEqual({ toolkits: ['slack'] });
  expect(await call('integration.connections', { toolkit: 'gmail' })).toEqual({ connections: [gmail('ca_1')] });
  expect(await call('integration.connections', { toolkit: 'slack' })).toEqual({ connections: [] });
  expect(await call('integration.tools', { toolkit: 'slack' })).toMatchObject({ tools: [{ name: 'SLACK_SEND' }] });
  const begun = { url: 'https://example.com/consent', connectionId: 'ca_new' };
  expect(await call('integration.authorize', { toolkit: 'slack' })).toEqual(begun);
  expect(sentTo('/authorize')[0].body).toEqual({ toolkit: 'slack' });
  expect((await failure(backend.integrations.tools('a&b'))).code).toBe('INVALID_OPTION');
});

test('payloads may be inline, or in their other shapes', async () => {
  const routes = {
    'GET /composio/toolkits': () => ({ body: { success: true, toolkits: [{ slug: 'gmail', name: 'Mail' }] } }),
    'GET /composio/connections': () => ok([{ ...gmail('ca_1'), toolkit: { slug: 'GMAIL' }, state: { token: 't' } }]),
    'POST /composio/authorize': () => ({ body: { success: true, redirectUrl: 'https://example.com/r' } }),
  };
  const { integrations } = (await startBackend({ routes })).backend;
  expect(await integrations.toolkits()).toEqual(['gmail']);
  expect(await integrations.connections()).toEqual([gmail('ca_1')]);
  expect(await integrations.authorize('gmail')).toEqual({ url: 'https://example.com/r' });
  routes['POST /composio/authorize'] = () => ok({ connectUrl: 'javascript:alert(1)' });
  expect((await failure(integrations.authorize('gmail'))).code).toBe('BACKEND_FAILED');
});
