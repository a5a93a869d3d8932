import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { Access, McpServer } from 'rookery';
import { describe, expect, test } from 'vitest';
import { startNode, tempFolder } from '../support/process.js';
import { call, callAll, startWith, toolsOf } from './support.js';

const entryOf = (name) => resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
/** The one tool that fetches a URL. */
const denyTools = ['gzip-file-as-resource'];

async function serveEverything(port) {
  const args = ['--import', './test/mcp/fixtures/loopback-only.js', entryOf('everything'), 'streamableHttp'];
  const { child, output, ended } = startNode(args, { env: { PORT: port } });
  await expect.poll(() => output.stderr, { timeout: 20_000 }).toContain('listening');
  return () => child.kill('SIGKILL') && ended;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function overHttp() {
  const port = await freePort();
  const stop = await serveEverything(port);
  return { port, stop, server: McpServer.http({ name: 'e', url: `http://127.0.0.1:${port}/mcp`, denyTools }) };
}

function overStdio() {
  return {
    server: McpServer.stdio({ name: 'e', command: process.execPath, args: [entryOf('everything')], denyTools }),
  };
}

describe('server-everything', () => {
  test.each([overStdio, overHttp])('works %o', async (connect) => {
    const { agent } = await startWith((await connect()).server);
    const names = await toolsOf(agent);
    expect(names).toContain('e__echo');
    expect(names).not.toContain('e__gzip-file-as-resource');
    const results = await callAll(agent, [
      ['e__get-sum', { a: 2, b: 3 }],
      ['e__get-sum', { a: 'two' }],
      ['e__get-tiny-image'],
      ['e__get-resource-reference', { resourceType: 'Blob', resourceId: 2 }],
      ['e__get-resource-links', { count: 1 }],
      ['e__get-structured-content', { location: 'Chicago' }],
      ['e__trigger-long-running-operation', { duration: 0.2, steps: 2 }],
    ]);
    const expected = [
      /is 5/,
      /^Error.*Invalid arguments/,
      /\[Image, not shown: image\/png, \d+ bytes\]/,
      /\[Binary resource, not shown/,
      /\[Link to a resource/,
      /"temperature"/,
      /completed/,
    ];
    expect(results).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });

  test('is used again after it restarts and forgets the session', async () => {
    const { server, port, stop } = await overHttp();
    const { agent } = await startWith(server);
    expect(await call(agent, 'e__echo', { message: 'one' })).toBe('Echo: one');
    await stop();
    await serveEverything(port);
    expect(await call(agent, 'e__echo', { message: 'two' })).toBe('Echo: two');
  });
});

test('server-filesystem reads and writes, and a readonly agent gets only its readers', async () => {
  const folder = tempFolder();
  const [path, image] = [join(folder, 'note.txt'), join(folder, 'dot.png')];
  writeFileSync(image, Buffer.alloc(90));
  const server = McpServer.stdio({ name: 'fs', command: process.execPath, args: [entryOf('filesystem'), folder] });
  const { agent, add } = await startWith(server);
  const results = await callAll(agent, [
    ['fs__write_file', { path, content: 'Héllo' }],
    ['fs__read_text_file', { path }],
    ['fs__read_media_file', { path: image }],
    ['fs__list_directory', { path: tempFolder() }],
  ]);
  expect(readFileSync(path, 'utf8')).toBe('Héllo');
  expect(results.slice(1)).toEqual([
    'Héllo',
    '[Image, not shown: image/png, 90 bytes]',
    expect.stringMatching(/^Error: Access denied/),
  ]);

  const names = await toolsOf(add([server], { access: Access.readonly() }));
  expect(names).toContain('fs__read_text_file');
  expect(names.filter((name) => /write|edit|move|create/.test(name))).toEqual([]);
});
