import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { runScript } from '../support/process.js';
import { stream, text, useRuntime } from '../support/wire.js';

const serve = useRuntime();
const fixture = (name) => readFileSync(new URL(`../fixtures/${name}.pem`, import.meta.url), 'utf8');
const ca = fixture('test-ca');
/** Made for these tests. It covers 127.0.0.1 and nothing else. */
const identity = { cert: fixture('loopback'), key: fixture('loopback-key') };
const CREDENTIALS = `Basic ${btoa('user:p@ss-secret')}`;

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

function splice(socket, port) {
  pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
}

/** A mock behind TLS. */
async function startSecure() {
  const { mock } = await serve(['ok']);
  const host = await listen(createTlsServer(identity, (socket) => splice(socket, new URL(mock.baseUrl).port)));
  return { host, baseUrl: `https://${host}/v1` };
}

async function startProxy(scheme = 'http') {
  const seen: string[] = [];
  const server = scheme === 'https' ? createHttpsServer(identity) : createServer();
  server.on('connect', ({ url, headers }, socket) => {
    if (headers['proxy-authorization'] !== CREDENTIALS) return socket.end('HTTP/1.1 407 No\r\n\r\n');
    seen.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    splice(socket, url.split(':')[1]);
  });
  server.on('request', (incoming, response) => {
    const { url, method, headers } = incoming;
    if (headers['proxy-authorization'] !== CREDENTIALS) return response.writeHead(407).end();
    seen.push(url);
    incoming.pipe(request(url, { method, headers }, (answer) => answer.pipe(response)));
  });
  return { seen, proxy: `${scheme}://user:p%40ss-secret@${await listen(server)}` };
}

async function runWith(provider) {
  return (await serve(['ok'], { provider })).agent.run('hi');
}

describe('connections', () => {
  test('one is reused, turn after turn', async () => {
    const { agent, mock } = await serve(['ok']);
    for (let turn = 0; turn < 5; turn++) await agent.run('hi');
    expect(mock.stats().connections).toBe(1);
  });

  test('a server that prefers HTTP/2 is spoken to in HTTP/1.1', async () => {
    const { mock } = await serve(['ok']);
    const protocols = [];
    const server = createTlsServer({ ...identity, ALPNProtocols: ['h2', 'http/1.1'] }, (socket) => {
      protocols.push(socket.alpnProtocol);
      splice(socket, new URL(mock.baseUrl).port);
    });
    expect((await runWith({ baseUrl: `https://${await listen(server)}/v1`, ca })).reply).toBe('ok');
    expect(protocols).toEqual(['http/1.1']);
  });

  test('a burst larger than the ramp is all in flight at once', async () => {
    const { agent, mock } = await serve(() => mock.waitForRequests(500).then(() => 'ok'));
    await Promise.all(Array.from({ length: 500 }, () => agent.run('hi')));
    expect(mock.stats()).toMatchObject({ peakOpen: 500, connections: 500 });
  });

  test('a kept connection that closes under a request is replaced, with no retry spent', async () => {
    const used = new WeakSet();
    const server = createServer(({ socket }, response) => {
      if (used.has(socket)) socket.destroy();
      else response.end(stream(text('ok')).raw.join(''));
      used.add(socket);
    });
    const { agent } = await serve(['no'], { provider: { baseUrl: `http://${await listen(server)}`, maxRetries: 0 } });
    await agent.run('hi');
    expect(await agent.run('hi')).toMatchObject({ reply: 'ok', steps: [{ attempts: 1 }] });
  });
});

describe('HTTPS', () => {
  test('a private authority is trusted only when named', async () => {
    const { baseUrl } = await startSecure();
    expect((await runWith({ baseUrl, ca })).reply).toBe('ok');
    expect((await failure(runWith({ baseUrl }))).message).toContain("set 'ca'");
  });

  test('a certificate for another name is refused', async () => {
    const baseUrl = (await startSecure()).baseUrl.replace('127.0.0.1', 'localhost');
    expect((await failure(runWith({ baseUrl, ca }))).message).toContain('a name that the certificate covers');
  });
});

describe('proxies', () => {
  test.each(['http', 'https'])('HTTPS is tunnelled through an %s proxy', async (scheme) => {
    const [{ baseUrl, host }, { proxy, seen }] = [await startSecure(), await startProxy(scheme)];
    expect((await runWith({ baseUrl, ca, proxy })).reply).toBe('ok');
    expect(seen).toEqual([host]);
    expect((await failure(runWith({ baseUrl, proxy }))).message).toContain("set 'ca'");
  });

  test('plain HTTP is forwarded', async () => {
    const { proxy, seen } = await startProxy();
    expect((await runWith({ proxy })).reply).toBe('ok');
    expect(seen).toEqual([expect.stringMatching(/^http:.*\/v1\/chat\/completions$/)]);
  });

  test('a wrong password is reported, and not shown', async () => {
    const [{ baseUrl }, { proxy }] = [await startSecure(), await startProxy()];
    const error = await failure(runWith({ baseUrl, ca, proxy: proxy.replace('p%40ss', 'wrong') }));
    expect(error).toMatchObject({ code: 'PROVIDER_ERROR', status: 407 });
    expect(inspect(error)).not.toContain('secret');
  });

  test('a proxy that hangs up fails the request', async () => {
    const proxy = `http://${await listen(createServer().on('connect', (_, socket) => socket.destroy()))}`;
    const { baseUrl } = await startSecure();
    expect((await failure(runWith({ baseUrl, ca, proxy }))).message).toContain('no tunnel');
  });

  test.each([
    ['', 1],
    ['127.0.0.1', 0],
  ])('HTTPS_PROXY with NO_PROXY=%j makes %i tunnels', async (NO_PROXY, tunnels) => {
    const [{ baseUrl }, { proxy, seen }] = [await startSecure(), await startProxy()];
    const source = `import { Harness, Provider } from 'rookery';
      const provider = Provider.openaiCompatible(${JSON.stringify({ baseUrl, ca, model: 'm' })});
      const harness = await Harness.start({ provider });
      console.log((await harness.run('hi')).reply);
      await harness.close();`;
    expect(await runScript(source, { env: { HTTPS_PROXY: proxy, NO_PROXY } })).toMatchObject({ stdout: 'ok\n' });
    expect(seen).toHaveLength(tunnels);
  });
});
