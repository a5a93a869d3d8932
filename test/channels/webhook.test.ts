import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { webhook } from 'rookery/channels';
import { expect, onTestFinished, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { eventually, startBound, warnings } from './support.js';

const key = randomBytes(32);
const secret = `whsec_${key.toString('base64')}`;
const now = () => Math.floor(Date.now() / 1000);
const hello = JSON.stringify({ sender: 'u', text: 'héllo' });

/** Written from the scheme, apart from the library that the channel uses. */
function signature(id, timestamp, body, signingKey = key) {
  return `v1,${createHmac('sha256', signingKey).update(`${id}.${timestamp}.${body}`).digest('base64')}`;
}

function signed(body, { id = 'm1', timestamp = now(), signingKey = key } = {}) {
  const headers = {
    'webhook-id': id,
    'webhook-timestamp': `${timestamp}`,
    'webhook-signature': signature(id, timestamp, body, signingKey),
  };
  return { method: 'POST', body, headers };
}

async function startReceiver(statuses = []) {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push({ headers: request.headers, body: await readText(request) });
    response.writeHead(statuses.shift() ?? 204, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { posts, port: server.address().port, replyUrl: `http://127.0.0.1:${server.address().port}/?key=made-up` };
}

test('a signed message is answered once, by a signed post that cannot be sent back in', async () => {
  const { posts, replyUrl } = await startReceiver();
  const channel = webhook({ secret, replyUrl, port: 0 });
  const { settled, handle } = await startBound(channel);
  const { url } = channel;
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  for (const status of ['accepted', 'duplicate']) {
    const response = await fetch(url, signed(hello));
    expect([response.status, await response.json()]).toEqual([202, { status }]);
    await settled();
  }
  expect(posts.map(({ body }) => JSON.parse(body))).toEqual([{ chat: 'u', replyTo: 'm1', text: 're: héllo' }]);
  const [{ headers, body }] = posts;
  expect(headers['webhook-signature']).toBe(signature(headers['webhook-id'], headers['webhook-timestamp'], body));
  expect((await fetch(url, signed(body, { id: headers['webhook-id'] }))).status).toBe(400);
  expect((await fetch(url, signed('x'.repeat(2 ** 20 + 1)))).status).toBe(413);
  await handle.close();
  expect(channel.url).toBeUndefined();
});

test('a request that is not right is refused, and runs nothing', async () => {
  warnings();
  const channel = webhook({ secret });
  const statusOf = async (init) => (await channel.fetch(new Request('http://localhost/hook', init))).status;
  expect(await statusOf(signed(hello))).toBe(503);
  const { mock, handle, info } = await startBound(channel);
  const endless = new ReadableStream({ pull: (stream) => stream.enqueue(new Uint8Array(65_536)) });
  for (const [status, init] of [
    [405, {}],
    [401, { method: 'POST', body: hello }],
    [401, signed(hello, { signingKey: randomBytes(32) })],
    [401, { ...signed(hello), body: hello.replace('llo', 'lp') }],
    [401, signed(hello, { timestamp: now() - 400 })],
    [401, signed(hello, { timestamp: now() + 400 })],
    [413, { ...signed(hello), body: endless, duplex: 'half' }],
    [400, signed('{')],
    [400, signed('')],
    [400, signed('null')],
    [400, signed('{"sender":"u","text":" "}')],
    [400, signed(hello, { id: 'x'.repeat(257) })],
    [403, signed('{"sender":"other","text":"hi"}')],
  ]) {
    expect(await statusOf(init), `${init.body}`).toBe(status);
  }
  await handle.close();
  expect(await statusOf(signed(hello))).toBe(503);
  expect([mock.requests.length, info().accepted]).toEqual([0, 0]);
});

test('a reply is posted again until it is taken, and follows no redirect', async () => {
  const warned = warnings();
  const { posts, replyUrl } = await startReceiver([307, 503]);
  const channel = webhook({ secret, replyUrl });
  const { info } = await startBound(channel);
  await channel.fetch(new Request('http://localhost/hook', signed(hello)));
  await eventually(() => info().answered).toBe(1);
  expect(posts.map(({ headers }) => headers['webhook-id'])).toEqual(Array(3).fill(posts[0].headers['webhook-id']));
  expect(warned).toEqual([expect.stringMatching(/at 127\.0\.0\.1:\d+ answered with 307\.$/)]);
});

test('a weak secret or a taken port fails at set-up', async () => {
  const { message } = await failure(() => webhook({ secret: 'password' }));
  expect(message).toMatch(/^webhook: 'secret' must be .* not another string\.$/);
  const { port } = await startReceiver();
  expect((await failure(startBound(webhook({ secret, port })))).message).toMatch(/EADDRINUSE.*another 'port'/);
});

test('a secret may have the white space that a file or a variable left around it', async () => {
  const channel = webhook({ secret: ` ${secret}\n` });
  await startBound(channel);
  expect((await channel.fetch(new Request('http://127.0.0.1', signed(hello)))).status).toBe(202);
});
