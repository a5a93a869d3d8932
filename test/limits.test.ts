// The limits of docs/limits.md that have no test beside their own feature's.
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Access, McpServer, Provider, Runtime } from 'rookery';
import { loadConfig } from 'rookery/config';
import { cron } from 'rookery/cron';
import { loadTest } from 'rookery/load';
import { memory } from 'rookery/memory';
import { fleetOperations } from 'rookery/server';
import { startMock } from 'rookery/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { numbered, startJob } from './batch/support.js';
import { failure, simpleTool } from './support/fleet.js';
import { startNode, tempFolder } from './support/process.js';
import { STOP, text } from './support/wire.js';
import { plant } from './tools/files/support.js';

const MiB = 2 ** 20;
const long = (length) => 'x'.repeat(length);
const nestedJson = (levels) => `${'{"items":'.repeat(levels - 1)}{}${'}'.repeat(levels - 1)}`;
const nested = (levels) => JSON.parse(nestedJson(levels));

let mock: Awaited<ReturnType<typeof startMock>>;
let runtime: Runtime;
let reply: unknown;
beforeAll(async () => {
  mock = await startMock({ script: ({ toolResults }) => toolResults[0] ?? reply });
  const modules = [fleetOperations(), cron({ keepAlive: false }), memory()];
  runtime = await Runtime.start({ provider: mock.provider(), workers: 1, modules, allowMultiple: true });
  runtime.agent({ id: 'a', tools: [simpleTool('get', () => 'got')] });
});
afterAll(async () => {
  await runtime.close({ drainMs: 0 });
  await mock.close();
});

const call = (name, params) =>
  runtime.operations.get(name).call(params, { runtime, signal: new AbortController().signal });
const run = (options) => runtime.getAgent('a').run('Hi', options);
const setJob = (fields) => call('cron.set', { name: 'j', agent: 'a', message: 'Hi', schedule: '0 0 1 1 *', ...fields });
const spaces = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`s${n}`, 'read']));

// biome-ignore format: a table
test.each([
  ["an agent's id", 64, (n) => runtime.agent({ id: long(n) }), 'INVALID_ID'],
  ["a session's id", 512, (n) => run({ session: long(n) }), 'INVALID_ID'],
  ["a turn's id", 512, (n) => run({ id: long(n) }), 'INVALID_ID'],
  ['a list of tools', 10_000, (n) => run({ disallowTools: Array(n).fill('x*') }), 'INVALID_OPTION'],
  ['the depth of a JSON option', 256, (n) => run({ extraBody: nested(n) }), 'INVALID_OPTION'],
  ['a delay', 2 ** 31 - 1, (n) => run({ timeoutMs: n }), 'INVALID_OPTION'],
  ["a caller's model name", 1000, (n) => call('agent.create', { id: `m${n}`, model: long(n) }), 'INVALID_OPTION'],
  ["an MCP server's name", 32, (n) => McpServer.stdio({ name: long(n), command: 'none' }), 'INVALID_OPTION'],
  ['a page of a list', 10_000, (n) => call('agent.list', { limit: n }), 'INVALID_OPTION'],
  ["a job's name", 200, (n) => setJob({ name: long(n) }), 'INVALID_OPTION'],
  ['the years of an interval', 100, (n) => setJob({ schedule: `every ${n * 365} days` }), 'INVALID_OPTION'],
  ['recalled memories', 50, (n) => call('memory.recall', { agent: 'a', query: 'x', limit: n }), 'INVALID_OPTION'],
  ['a page of memories', 1000, (n) => call('memory.list', { agent: 'a', limit: n }), 'INVALID_OPTION'],
  ['shared namespaces', 16, (n) => runtime.agent({ id: `n${n}`, memory: { shared: spaces(n) } }), 'INVALID_OPTION'],
])('%s may reach %d, and one more is refused with that figure', async (_, limit, use, code) => {
  reply = 'ok';
  await use(limit);
  expect(await failure(() => use(limit + 1))).toMatchObject({ code, message: expect.stringContaining(`${limit}`) });
});

const provider = { baseUrl: 'http://127.0.0.1:1/v1', model: 'm' };

// biome-ignore format: a table
test.each([
  ["a turn's options", () => run({ stop: [long(32 * MiB)] }), 'TOO_LARGE', '32 MiB'],
  ["a turn's history", () => run({ history: [{ role: 'user', content: long(32 * MiB) }] }), 'TOO_LARGE', '32 MiB'],
  ['appended messages', () => runtime.getAgent('a').sessions.append('s', { role: 'user', content: long(32 * MiB) }), 'TOO_LARGE', '32 MiB'],
  ["a job's message", () => setJob({ message: long(32 * MiB + 1) }), 'TOO_LARGE', '32 MiB'],
  ["a job's schedule", () => setJob({ schedule: long(1001) }), 'INVALID_OPTION', '1,000 characters'],
  ["a schema's depth", () => run({ output: nested(4000) }), 'INVALID_OPTION', '256 levels'],
  ['shards', () => Runtime.start({ provider: Provider.openaiCompatible(provider), workers: 257 }), 'INVALID_OPTION', '256'],
  ["a load test's rate", () => loadTest({ provider, rate: 100_001, requests: 1 }), 'INVALID_OPTION', '100000'],
  ["a load test's prompt", () => loadTest({ provider, rate: 1, requests: 1, inputTokens: 1e6 + 1 }), 'INVALID_OPTION', '1000000'],
])('past the limit of %s, no request is made', async (_, use, code, words) => {
  const before = mock.stats().requests;
  expect(await failure(use)).toMatchObject({ code, message: expect.stringContaining(words) });
  expect(mock.stats().requests).toBe(before);
});

describe('what a model writes', () => {
  const answerTo = (output) => failure(run({ output, maxRepairs: 0, toolChoice: 'none' }));

  test('is not accepted if it is nested too deeply', async () => {
    reply = { toolCalls: [{ name: 'get', arguments: nestedJson(100_000) }] };
    expect((await run()).reply).toContain('over 256 levels');
    reply = nestedJson(257);
    expect((await answerTo({ type: 'object' })).message).toContain('over 256 levels');
  });

  test.each([
    [{ type: 'string', pattern: '^(.+)+!!$' }, long(60)],
    [{ type: 'array', uniqueItems: true }, Array.from({ length: 200_000 }, (_, n) => [n])],
  ])('is checked against %j for no more than two seconds', async (schema, value) => {
    reply = JSON.stringify(value);
    expect((await answerTo(schema)).message).toContain('over 2000 ms');
  });

  test('may have a finish reason of any length', async () => {
    reply = { raw: [text('ok', 'max_'.repeat(MiB)), STOP] };
    expect((await run()).reply).toBe('ok');
  });

  test.each([
    ['read_file', { path: long(4097) }, '4096'],
    ['glob', { pattern: long(4097) }, '4096'],
    ['web_fetch', { url: `http://127.0.0.1:1/${long(8192)}` }, '8192'],
    ['edit_file', { path: 'f', oldText: 'x', newText: 'y', replaceAll: true }, 'over 100000 times'],
    ['shell', { command: 'true', timeoutMs: 1_800_001 }, '1800000'],
  ])('is refused by %s past its limit', async (name, input, words) => {
    const actionDir = plant(tempFolder(), { f: long(100_001) });
    reply = { toolCalls: [{ name, input }] };
    const agent = runtime.agent({
      id: name,
      actionDir,
      access: Access.full(),
      sandbox: 'none',
      toolGroups: ['files', 'shell', 'web'],
    });
    expect((await agent.run('Go')).reply).toMatch(new RegExp(`^Error.*${words}`));
  });
});

function grown(path, size) {
  truncateSync(path, size);
  return path;
}

// biome-ignore format: a table
test.each([
  ['a row', ({ file, run }) => run(file('in.jsonl', `{"text":"${long(8 * MiB)}"}`)), '8 MiB'],
  ["a row's depth", ({ file, run }) => run(file('in.jsonl', `{"text":"x","more":${nestedJson(100_000)}}`)), '256 levels'],
  ['a header', ({ file, run }) => run(file('in.csv', `text${',a'.repeat(40_000)}\nx`)), '65536 characters'],
  ['a workbook that is read', ({ file, run }) => run(grown(file('in.xlsx', ''), 32 * MiB + 1)), '32 MiB'],
  ['a workbook that is written', ({ path, run }) => run(numbered(100_001), { out: path('out.xlsx') }), '100000 rows'],
])('past the limit of %s, a batch sends nothing', async (_, use, words) => {
  const job = await startJob();
  const code = expect.stringMatching(/INVALID_INPUT|TOO_LARGE/);
  expect(await failure(use(job))).toMatchObject({ code, message: expect.stringContaining(words) });
  expect(job.sent()).toEqual([]);
});

test.each([
  ['agents:\n  a: &a\n    subagents: [*a]', 'over 256 levels'],
  ['agents:\n  a: {}\n  a: {}', 'line 3: this is not valid YAML (duplicate key)'],
])('the configuration %j is refused', async (yaml, words) => {
  const file = join(tempFolder(), 'rookery.yaml');
  writeFileSync(file, yaml);
  expect(await failure(loadConfig(file))).toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringContaining(words),
  });
});

test.each([
  [['run', '-'], 32],
  [['call', 'agent.list', '--params', '-'], 32],
  [['mcp'], 10],
])('rookery %j stops reading its input at %d MiB, and says so', async (args, limit) => {
  const env = { XDG_STATE_HOME: tempFolder() };
  const { child, ended } = startNode(['dist/cli.js', ...args, '--mock'], { env, input: long((limit + 1) * MiB) });
  child.stdin.on('error', () => {});
  expect(await ended).toMatchObject({ status: 2, stderr: expect.stringMatching(`TOO_LARGE.*${limit} MiB`) });
});
