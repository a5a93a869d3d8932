import { inspect } from 'node:util';
import { McpServer } from 'rookery';
import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { runScript } from '../support/process.js';
import { listed, text } from './fixtures/brain.js';
import { call, callAll, httpFixture, startWith, toolsOf } from './support.js';

const SSE = { 'content-type': 'text/event-stream' };
const eventually = (read) => expect.poll(read, { timeout: 20_000 });

/** Answers calls of `save` in its own way. */
const onSave = (handle) => (entry, response) => {
  if (entry.params?.name === 'save') handle(response, entry);
  return entry.params?.name === 'save';
};

test.each([true, false])('calls work, a huge reply fails alone, and close ends the session (SSE: %s)', async (sse) => {
  const { server, sessions, seen } = await httpFixture({ sse });
  const { agent, runtime } = await startWith(server);
  const results = await callAll(agent, [
    ['s__huge', { size: 17 * 2 ** 20 }],
    ['s__echo', { text: 'Héllo 🐦' }],
  ]);
  expect(results).toEqual([expect.stringContaining('over 16 MiB'), 'Héllo 🐦']);
  expect(seen('tools/call')[0].headers['mcp-protocol-version']).toBe(seen('initialize')[0].params.protocolVersion);
  expect(sessions.size).toBe(1);
  await runtime.close();
  expect(sessions.size).toBe(0);
});

test('a change is heard on the open stream', async () => {
  const { server, streams } = await httpFixture();
  const { agent } = await startWith(server);
  await toolsOf(agent);
  await eventually(() => streams.size).toBe(1);
  await call(agent, 's__relist', { tools: [listed('fresh')] });
  await eventually(() => toolsOf(agent)).toEqual(['s__fresh']);
});

test.each([404, 400])('a session that has expired with %i is renewed once, and each call runs once', async (status) => {
  const { server, sessions, seen } = await httpFixture({ unknownSession: status });
  const { agent } = await startWith(server);
  await toolsOf(agent);
  sessions.clear();
  const words = Array.from({ length: 20 }, (_, at) => `w${at}`);
  expect(await Promise.all(words.map((word) => call(agent, 's__echo', { text: word })))).toEqual(words);
  expect(seen('initialize')).toHaveLength(2);
  expect(seen('tools/call').filter(({ headers }) => sessions.has(headers['mcp-session-id']))).toHaveLength(20);
});

test.each([
  ['HTTP 500', (response) => response.writeHead(500).end('Oops')],
  ['HTTP 400', (response) => response.writeHead(400).end('Bad session')],
  ['connection broke', (response) => response.destroy()],
  ['no MCP answer', (response) => response.writeHead(200, SSE).end(': nothing\n\n')],
  ['no MCP answer', (response) => response.writeHead(200, SSE).write('data: {"jso', () => response.destroy())],
  ['no MCP answer', (response) => response.end('<html>')],
])('a call that may have run is not sent again: %s', async (reason, handle) => {
  const { server, seen } = await httpFixture({ intercept: onSave(handle) });
  const { agent } = await startWith(server);
  const results = await callAll(agent, [['s__save'], ['s__echo', { text: 'fine' }]]);
  expect(results).toEqual([expect.stringMatching(`${reason}.*may or may not have run`), 'fine']);
  expect([seen('tools/call').length, seen('initialize').length]).toEqual([2, 1]);
});

test('a reply that breaks off is taken up from its last event', async () => {
  let id = 0;
  const breakOff = onSave((response, entry) => {
    id = entry.id;
    response.writeHead(200, SSE).end('id: e1\nretry: 10\ndata: \n\n');
  });
  const resume = ({ headers }, response) =>
    headers['last-event-id'] === 'e1' &&
    response.writeHead(200, SSE).end(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result: text('late') })}\n\n`);
  const { server, seen } = await httpFixture({ intercept: (...args) => breakOff(...args) || resume(...args) });
  expect(await call((await startWith(server)).agent, 's__save')).toBe('late');
  expect(seen('tools/call')).toHaveLength(1);
});

test('a cancelled call is withdrawn and hung up on', async () => {
  const { server, seen } = await httpFixture();
  const turn = (await startWith(server)).agent.turn('[["s__hang"]]');
  await eventually(() => seen('tools/call')).toHaveLength(1);
  turn.cancel();
  const [request] = seen('tools/call');
  await eventually(() => [request.isClosed, seen('notifications/cancelled')[0]?.params.requestId]).toEqual([
    true,
    request.id,
  ]);
});

test('a headers function is asked for each request, and what it gave stays out of results', async () => {
  const intercept = onSave((response, { headers }) =>
    response.writeHead(401).end(`Bad ${headers.authorization.slice(7)}`),
  );
  const { url, requests } = await httpFixture({ intercept });
  let count = 0;
  const headers = async () => ({ Authorization: `Bearer rotating-${count++}\n` });
  const { agent } = await startWith(McpServer.http({ name: 's', url, headers }));
  const results = await callAll(agent, [['s__save'], ['s__echo', { text: 'It was rotating-0' }]]);
  expect(results).toEqual([expect.stringMatching(/401: Bad \[redacted\]. The tool did not run/), 'It was [redacted]']);
  expect(new Set(requests.map((request) => request.headers.authorization)).size).toBe(requests.length);
});

test.each([
  [() => Promise.reject(new Error('The vault is shut')), "'headers' function failed: The vault is shut"],
  [() => 'hush', 'must give an object'],
  [() => new Promise(() => {}), 'no answer in 300 ms'],
])('a headers function that fails is a coded error: %#', async (headers, reason) => {
  const { url } = await httpFixture();
  const { agent } = await startWith(McpServer.http({ name: 's', url, headers, startTimeoutMs: 300 }));
  expect(await failure(toolsOf(agent))).toMatchObject({ code: 'MCP_FAILED', message: expect.stringContaining(reason) });
});

test('a refusal has its status, and none of the secrets that it quotes', async () => {
  const intercept = (entry, response) => response.writeHead(403).end(`No ${entry.url} for ${entry.headers['x-id']}`);
  const { url } = await httpFixture({ intercept });
  const server = McpServer.http({ name: 's', url: `${url}?k=hush%20a%2Fb`, headers: { 'x-id': 'hush2' } });
  const error = await failure(toolsOf((await startWith(server)).agent));
  expect(error).toMatchObject({ code: 'MCP_FAILED', status: 403 });
  expect(error.message).toContain('No /mcp?k=[redacted] for [redacted]');
  expect(inspect(error)).not.toContain('hush');
});

test('a redirect is followed only within the origin', async () => {
  const other = await httpFixture();
  const places = { '/mcp/near': '/mcp', '/mcp/far': other.url };
  const intercept = (entry, response) =>
    places[entry.url] && response.writeHead(307, { location: places[entry.url] }).end();
  const { url } = await httpFixture({ intercept });
  const { add } = await startWith();
  const toolsAt = (path) => toolsOf(add([McpServer.http({ name: 's', url: url + path })]));
  expect(await toolsAt('/near')).toContain('s__echo');
  expect((await failure(toolsAt('/far'))).message).toContain('another origin');
  expect(other.requests).toEqual([]);
});

test('a server that is down is a coded error', async () => {
  const { server, stop } = await httpFixture();
  stop();
  const error = await failure(toolsOf((await startWith(server)).agent));
  expect(error).toMatchObject({ code: 'MCP_FAILED', message: expect.stringContaining('ECONNREFUSED') });
});

test('an open stream does not keep an idle host alive', async () => {
  const { url, seen } = await httpFixture();
  const { mock } = await startWith();
  const { status, stdout } = await runScript(`
    import { McpServer, Provider, Runtime } from 'rookery';
    const provider = Provider.openaiCompatible({ baseUrl: '${mock.baseUrl}', model: 'mock' });
    const runtime = await Runtime.start({ provider, workers: 1 });
    const agent = runtime.agent({ id: 'a', mcp: [McpServer.http({ name: 's', url: '${url}' })] });
    console.log((await agent.run('[["s__echo", { "text": "hi" }]]')).reply);
  `);
  expect([status, stdout, seen('GET').length]).toEqual([0, '["hi"]\n', 1]);
});
