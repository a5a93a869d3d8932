import { chmodSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { serve as serveHono } from '@hono/node-server';
import { Hono } from 'hono';
import { createApp, serve } from 'rookery/server';
import { expect, onTestFinished, test } from 'vitest';
import { collect, failure, gate, holding, startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { clientOf, eventsOf, rawRequest, startServer, take } from '../support/server.js';

test('it binds loopback, and only health and the schema are open', async () => {
  const { url, token, server } = await startServer();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(inspect(server)).not.toContain(token);
  for (const path of ['/health', '/schema']) expect((await fetch(url + path)).status).toBe(200);
  const routes = [
    'POST /rpc',
    'GET /events',
    'GET /metrics',
    'POST /v1/chat/completions',
    'GET /v1/models',
    'GET /v1/models/a',
    'GET /other',
  ];
  for (const [method, path] of routes.map((route) => route.split(' '))) {
    for (const authorization of ['', 'Bearer ', `Bearer ${token}x`, token]) {
      const response = await fetch(`${url}${path}?token=${token}`, { method, headers: { authorization } });
      expect([path, response.status]).toEqual([path, 401]);
    }
  }
});

test('a wrong method or route is told so', async () => {
  const { send } = await startServer();
  expect([(await send('/rpc')).status, (await send('/other')).status]).toEqual([405, 404]);
});

test.each([
  [{ host: 'rebound.example' }, 403],
  [{ host: 'localhost.rebound.example:80' }, 403],
  [{ origin: 'https://other.example' }, 403],
  [{ origin: 'null' }, 403],
  [{ host: 'localhost:1', origin: 'http://localhost:2' }, 403],
  [{ host: 'localhost:1', origin: 'http://localhost:1' }, 200],
  [{ host: '[::1]:7788' }, 200],
  [{ host: 'Agents.Example', origin: 'https://agents.example' }, 200],
])('%j gets %i', async (headers, status) => {
  const { url, token } = await startServer({ server: { allowedHosts: ['agents.example'] } });
  for (const path of ['/health', '/v1/models']) {
    const response = await rawRequest(url + path, { headers: { ...headers, authorization: `Bearer ${token}` } });
    expect(response.status).toBe(status);
  }
});

test('the pages of an allowed origin may call it, and read its errors', async () => {
  const origin = 'https://app.example';
  const { url } = await startServer({ server: { allowedOrigins: [origin] } });
  const asked = await fetch(`${url}/rpc`, {
    method: 'OPTIONS',
    headers: { origin, 'access-control-request-headers': 'authorization' },
  });
  expect(Object.fromEntries(asked.headers)).toMatchObject({
    'access-control-allow-origin': origin,
    'access-control-allow-headers': 'authorization',
  });
  const refused = await fetch(`${url}/rpc`, { method: 'POST', headers: { origin } });
  expect([refused.status, refused.headers.get('access-control-allow-origin')]).toEqual([401, origin]);
});

test('a body past the cap is refused, whether or not it states its length', async () => {
  const { url, token } = await startServer({ server: { maxBodyBytes: 1000 } });
  const call = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'stats.get' });
  for (const framing of [{}, { 'transfer-encoding': 'chunked' }]) {
    const headers = { authorization: `Bearer ${token}`, ...framing };
    const statusOf = async (size) =>
      (await rawRequest(`${url}/rpc`, { method: 'POST', headers, body: call.padEnd(size) })).status;
    expect([await statusOf(1000), await statusOf(1001), await statusOf(500_000)]).toEqual([200, 413, 413]);
  }
});

test('a generated token is kept where only its owner can read it', async () => {
  const { runtime } = await startFleet();
  const tokenFile = join(tempFolder(), 'state', 'token');
  const tokens = [];
  for (let start = 0; start < 2; start++) {
    await using server = await serve(runtime, { port: 0, tokenFile });
    tokens.push(server.token);
  }
  expect(tokens).toEqual(Array(2).fill(readFileSync(tokenFile, 'utf8').trim()));
  expect(statSync(tokenFile).mode & 0o777).toBe(0o600);
  chmodSync(tokenFile, 0o644);
  expect((await failure(serve(runtime, { port: 0, tokenFile }))).message).toContain('other users can read');
});

test('a port that is taken is named, and the runtime goes on', async () => {
  const { runtime, url, rpc } = await startServer();
  const error = await failure(serve(runtime, { port: Number(new URL(url).port) }));
  expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining('EADDRINUSE') });
  expect((await rpc('stats.get')).agents).toBe(0);
});

test('closing the server finishes the calls in flight, and leaves the runtime open', async () => {
  const held = gate();
  const { runtime, server, rpc, url, mock } = await startServer({ script: holding(held) });
  const agent = runtime.agent({ id: 'a' });
  const call = rpc('turn.run', { agent: 'a', message: 'hold' });
  await expect.poll(() => mock.requests.length).toBe(1);
  const closed = server.close();
  await failure(rawRequest(`${url}/health`, { agent: false }));
  held.open();
  expect((await call).reply).toBe('re: hold');
  await closed;
  expect((await agent.run('after')).reply).toBe('re: after');
});

test(`it can be mounted in a host's own app, whose routes and middleware go on working`, async () => {
  const { Request, Response } = globalThis;
  const { runtime } = await startFleet();
  runtime.agent({ id: 'a' });
  const host = new Hono()
    .use(async (c, next) => {
      await next();
      c.header('x-host', 'seen');
    })
    .route('/fleet', await createApp(runtime, { token: 'secret' }))
    .get('/fleet/own', (c) => c.text('mine'));
  const { port } = await new Promise((resolve) => {
    const listening = serveHono(
      { fetch: host.fetch, port: 0, hostname: '127.0.0.1', overrideGlobalObjects: false },
      resolve,
    );
    onTestFinished(() => void listening.close());
  });
  const { url, send, post } = clientOf({ url: `http://127.0.0.1:${port}/fleet`, token: 'secret' });

  const events = eventsOf((await send('/events?types=turn-ended')).body);
  const turn = { jsonrpc: '2.0', id: 1, method: 'turn.run', params: ['a', 'Hi'] };
  const streamed = await post(turn, { headers: { accept: 'text/event-stream' } });
  expect(streamed.headers.get('x-host')).toBe('seen');
  expect((await collect(eventsOf(streamed.body))).at(-1).data.result.reply).toBe('re: Hi');
  expect(await (await fetch(`${url}/own`)).text()).toBe('mine');
  await runtime.close();
  expect((await take(events, 2)).map(({ event }) => event)).toEqual(['turn-ended', 'closing']);
  expect((await send('/health')).status).toBe(503);
  expect([globalThis.Request, globalThis.Response]).toEqual([Request, Response]);
});
