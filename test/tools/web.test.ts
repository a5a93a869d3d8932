import { once } from 'node:events';
import { createServer } from 'node:http';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { allParts, sharedRuntime } from './files/support.js';

const { agentWith, agentIn } = sharedRuntime();
const allowing = (...allowHosts) => agentWith({ toolGroups: ['web'], web: { allowHosts } });

async function serve(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  const { port } = server.address();
  const site = { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}/`, connections: 0 };
  server.on('connection', () => site.connections++);
  return site;
}

const sending =
  (body, headers = {}, status = 200) =>
  (_, response) =>
    response.writeHead(status, headers).end(body);
const type = (name) => ({ 'content-type': name });

async function fetched(handle) {
  const { url, host } = await serve(handle);
  const { output, isError } = await allowing(host).call('web_fetch', { url });
  return isError ? { error: output } : output.replace(`[${url}]\n`, '');
}

describe('a page', () => {
  test('of HTML comes as text', async () => {
    const html = `<title>T</title><style>p{}</style><script>code()</script><h2>Fish &amp; chips</h2>
      <p hidden>no</p><ul><li>one<li><a href="/two">two</a></ul><table><tr><td>a<td>b</table><pre>x\n  y</pre>`;
    const lines = (await fetched(sending(html, type('text/html')))).split('\n').filter(Boolean);
    expect(lines.map((line) => line.trimEnd())).toEqual([
      'T',
      '## Fish & chips',
      '- one',
      '- two [/two]',
      'a | b |',
      'x',
      '  y',
    ]);
  });

  test.each([
    ['JSON', '{"a":"<b>é"}', type('application/json'), '{"a":"<b>é"}'],
    ['gzip', gzipSync('é'), { 'content-encoding': 'gzip' }, 'é'],
    ['Brotli', brotliCompressSync('é'), { 'content-encoding': 'br' }, 'é'],
    ['a charset', Buffer.from('é', 'latin1'), type('text/plain; charset=iso-8859-1'), 'é'],
    ['a <meta> charset', Buffer.from('<meta charset=latin1>é', 'latin1'), type('text/html'), 'é'],
    ['a malformed type', 'é', type('text'), 'é'],
  ])('is read with %s', async (_, body, headers, expected) => {
    expect(await fetched(sending(body, headers))).toBe(expected);
  });

  test('that is long comes in parts that add up', async () => {
    const text = `a${'😀'.repeat(60_000)}`;
    const { url, host } = await serve(sending(text));
    const parts = await allParts(allowing(host).use, 'web_fetch', { url });
    expect(parts).toHaveLength(3);
    expect(parts.join('').replaceAll(`[${url}]\n`, '')).toBe(text);
  });

  const large = Buffer.alloc(6 * 2 ** 20, 'a');
  test.each([
    ['is an image', sending('x', type('image/png')), 'image/png, not text'],
    ['is binary, with no type', sending('a\0b'), 'not text'],
    ['is missing', sending('No such page', {}, 404), 'status 404.\nNo such page'],
    ['is missing, and not text', sending('x', type('image/png'), 404), 'status 404'],
    ['says it is too large', sending(large, { 'content-length': large.length }), 'larger than 5 MiB'],
    ['turns out too large', sending(large), 'larger than 5 MiB'],
    ['unpacks too large', sending(gzipSync(large), { 'content-encoding': 'gzip' }), 'larger than 5 MiB'],
    ['is cut off', (_, response) => response.write('part', () => response.destroy()), 'connection was lost'],
    ['redirects for ever', sending('', { location: '/' }, 302), 'more than 5 times'],
    ['redirects to nonsense', sending('', { location: 'http://' }, 302), 'not a URL'],
    ['redirects to another scheme', sending('', { location: 'data:,x' }, 302), 'Only http and https'],
  ])('that %s is an error', async (_, handle, reason) => {
    expect(await fetched(handle)).toEqual({ error: expect.stringContaining(reason) });
  });
});

describe('loopback', () => {
  test.each(['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]'])(
    'is refused as %s, with no connection made',
    async (name) => {
      const site = await serve(sending('private'));
      const { refusal } = agentWith({ toolGroups: ['web'] });
      expect(await refusal('web_fetch', { url: `http://${name}:${site.port}/` })).toContain('web.allowHosts');
      expect(site.connections).toBe(0);
    },
  );

  test.each(['127.0.0.1', 'localhost'])('is refused on a redirect to %s, unless that is allowed too', async (name) => {
    const inner = await serve(sending('private'));
    const location = `http://${name}:${inner.port}/`;
    const { url, host } = await serve(sending('', { location }, 307));
    expect(await allowing(host).refusal('web_fetch', { url })).toContain('Access denied');
    expect(inner.connections).toBe(0);
    expect(await allowing(host, name).use('web_fetch', { url })).toBe(`[${location}]\nprivate`);
    expect(await allowing(host).refusal('web_fetch', { url })).toContain('Access denied');
  });
});

test('web_fetch needs its tool group, a URL, and hosts in allowHosts', async () => {
  const { url } = await serve(sending('page'));
  expect(await agentIn().refusal('web_fetch', { url })).toContain('no tool named');
  expect(await allowing().refusal('web_fetch', { url: 'page' })).toContain('not a URL');
  expect((await failure(() => allowing(url))).code).toBe('INVALID_OPTION');
});
