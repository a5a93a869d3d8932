import { execFileSync } from 'node:child_process';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runScript } from '../../support/process.js';
import { allParts, numbered, sharedRuntime } from './support.js';

const { agentIn } = sharedRuntime();

test('reads a file by a relative or an absolute path, without its BOM', async () => {
  const { use, dir } = agentIn({ 'a/é b.txt': 'one\r\ntwo ✓', bom: '\uFEFFtext\n', empty: '' });
  expect(await use('read_file', { path: 'a/é b.txt' })).toBe('one\r\ntwo ✓');
  expect(await use('read_file', { path: join(dir, 'bom') })).toBe('text\n');
  expect(await use('read_file', { path: 'empty' })).toBe('[The file is empty.]');
});

test('reads a range of lines', async () => {
  const { use, refusal } = agentIn({ f: 'a\nb\nc\nd' });
  expect(await use('read_file', { path: 'f', offset: 2, limit: 2 })).toMatch(/^b\nc\n\n\[Lines 2-3 .* offset 4\.\]$/);
  expect(await use('read_file', { path: 'f', offset: 3, limit: 2 })).toBe('c\nd');
  expect(await refusal('read_file', { path: 'f', offset: 5 })).toContain('past the end of the file: 4 lines');
  expect(await refusal('read_file', { path: 'f', offset: 0 })).toContain('offset');
});

test.each([
  ['many lines', numbered(4500, (n) => `${n}\n`).join('')],
  ['wide lines', numbered(400, (n) => `${n.repeat(60)}\n`).join('')],
  ['one very long line', `first\na${'😀é'.repeat(20_000)}\nlast\n`],
])('a file of %s comes in parts that add up to it', async (_, content) => {
  const parts = await allParts(agentIn({ f: content }).use, 'read_file', { path: 'f' });
  expect(parts.length).toBeGreaterThan(2);
  expect(Math.max(...parts.map((part) => Buffer.byteLength(part)))).toBeLessThanOrEqual(50_000);
  expect(parts.join('')).toBe(content);
});

test('a huge file is read in part, and is too large to edit', async () => {
  const { use, refusal, dir } = agentIn({ huge: 'line\n'.repeat(20_000) });
  truncateSync(join(dir, 'huge'), 5 * 2 ** 30);
  expect(await use('read_file', { path: 'huge', limit: 1 })).toContain('of a file of 5368709120 bytes');
  expect(await refusal('edit_file', { path: 'huge', oldText: 'a', newText: 'b' })).toContain('16 MiB');
});

test('says so when bytes are not UTF-8', async () => {
  const { use } = agentIn({ f: Buffer.from('café', 'latin1') });
  expect(await use('read_file', { path: 'f' })).toMatch(/^caf\uFFFD\n\[Bytes that are not UTF-8/);
});

test.each([
  ['read_file', {}],
  ['grep', { pattern: 'a' }],
  ['edit_file', { oldText: 'a', newText: 'b' }],
])('%s names what is not a text file', async (name, input) => {
  const { refusal, dir } = agentIn({ image: 'a\0b', wide: Buffer.from('\uFEFFa', 'utf16le') });
  execFileSync('mkfifo', [join(dir, 'pipe')]);
  expect(await refusal(name, { ...input, path: 'image' })).toContain("'image' is a binary file of 3 bytes");
  expect(await refusal(name, { ...input, path: 'wide' })).toContain("'wide' is UTF-16");
  expect(await refusal(name, { ...input, path: 'pipe' })).toContain("'pipe' is a FIFO");
  expect(await refusal(name, { ...input, path: 'gone' })).toContain("gone': no such file");
  expect(await refusal(name, { ...input, path: 'a\0b' })).toContain('NUL');
});

test('a host that has used the file tools and web_fetch exits once it is idle', async () => {
  const { dir } = agentIn({ f: 'text' });
  const { status, stdout, stderr } = await runScript(`
    import { createServer } from 'node:http';
    import { once } from 'node:events';
    import { Provider, Runtime } from 'rookery';
    import { startMock } from 'rookery/testing';
    const site = createServer((_, response) => response.end('page')).listen(0, '127.0.0.1');
    await once(site, 'listening');
    const toolCalls = [
      { name: 'read_file', input: { path: 'f' } },
      { name: 'grep', input: { pattern: 'text' } },
      { name: 'web_fetch', input: { url: 'http://127.0.0.1:' + site.address().port } },
    ];
    const mock = await startMock({ script: ({ toolResults }) => toolResults.join() || { toolCalls } });
    const runtime = await Runtime.start({ provider: Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'm' }) });
    const web = { allowHosts: ['127.0.0.1'] };
    const agent = runtime.agent({ id: 'a', actionDir: ${JSON.stringify(dir)}, toolGroups: ['files', 'web'], web });
    console.log((await agent.run('go')).reply);
    site.close();
    await mock.close();
    // This fires only if something else holds the process, such as a thread that waits out its idle time.
    setTimeout(() => process.exit(9), 15_000).unref();
  `);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(/^text,f:1:text,\[.*\]\npage\n$/);
});
