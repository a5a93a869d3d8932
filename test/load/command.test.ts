import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runNode, startNode, tempFolder } from '../support/process.js';
import { messagesSeen, REPLY, startTarget } from './support.js';

const ONE = ['--concurrency', '1', '--requests', '1'];
const argsFor = (mock, flags) => [
  'dist/cli.js',
  'load',
  '--base-url',
  mock.baseUrl,
  '--model',
  'mock',
  '--workers',
  '1',
  ...flags,
];
const load = (mock, ...flags) => runNode(argsFor(mock, flags));

test('prints a table, and writes the JSON and the page', async () => {
  const [json, html] = ['report.json', 'report.html'].map((name) => join(tempFolder(), name));
  const flags = '--mock --requests 12 --concurrency 3 --turns 2 --tool-calls 1 --input-tokens 20-40'.split(' ');
  const { status, stdout } = await runNode(['dist/cli.js', 'load', ...flags, '--json', json, '--html', html]);
  expect(status).toBe(0);
  expect(stdout).toContain('12 sent: 12 ok, 0 failed, 0 cancelled');
  expect(stdout).toContain('12 called by the model');
  const percentiles = { p50: expect.any(Number), p99: expect.any(Number) };
  expect(JSON.parse(readFileSync(json, 'utf8'))).toMatchObject({
    sent: 12,
    ok: 12,
    failed: 0,
    ttftMs: percentiles,
    latencyMs: percentiles,
    settings: { inputTokens: { min: 20, max: 40 } },
  });
  const page = readFileSync(html, 'utf8');
  expect(page.match(/<svg/g)).toHaveLength(6);
  expect(page).not.toMatch(/NaN|undefined|Infinity|<script|<link|src=|href=|url\(/);
});

test('neither retries nor slows down, and exits 1 only on a threshold or if nothing succeeds', async () => {
  const { mock } = await startTarget(({ index }) =>
    index % 2 === 0 ? { status: 429, headers: { 'retry-after': '55' } } : REPLY,
  );
  const two = ['--concurrency', '1', '--requests', '2'];
  expect(await load(mock, ...two)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('1 of 2 requests failed'),
  });
  expect(await load(mock, ...two, '--threshold', 'errorRate<0.1')).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('Failed: errorRate < 0.1.'),
  });
  expect((await load(mock, ...ONE)).status).toBe(1);
  expect(mock.stats().requests).toBe(5);
});

test(`takes a provider from --config, and says that it leaves out the file's retries and fallbacks`, async () => {
  const [failing, spare] = [await startTarget([{ status: 503 }]), await startTarget()];
  const config = join(tempFolder(), 'rookery.yaml');
  const providers = {
    main: { ...failing.base.provider, maxRetries: 3, fallbacks: ['spare'] },
    spare: spare.base.provider,
  };
  writeFileSync(config, JSON.stringify({ providers }));
  const { status, stderr } = await runNode(['dist/cli.js', 'load', '--config', config, '--provider', 'main', ...ONE]);
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('does not use the retries') });
  expect([failing, spare].map(({ mock }) => mock.stats().requests)).toEqual([1, 0]);
});

test('sweeps', async () => {
  const { mock } = await startTarget();
  const flags = '--sweep --rate 50 --max-rate 100 --requests 3 --target-ttft-ms 3600000 --json';
  const { status, stdout, stderr } = await load(mock, ...flags.split(' '));
  expect(status).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ highestRate: 100, limitedBy: 'maxRate' });
  expect(stderr).toContain('50 requests a second: passed');
});

test.each(['native', 'text'])('a timeout does not wait for a slow tool, in %s mode', async (mode) => {
  const { mock } = await startTarget([mode === 'native' ? { toolCalls: [{ name: 'look_up', input: {} }] } : REPLY]);
  const flags = `--tool-calls 1 --tool-mode ${mode} --tool-latency-ms 3600000 --timeout-ms 500`.split(' ');
  expect(await load(mock, ...ONE, ...flags)).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('The request had no answer after 500 ms'),
  });
});

test('Ctrl-C still gives a report', async () => {
  const { mock } = await startTarget([REPLY, { ...REPLY, fault: 'stall' }]);
  const { child, ended } = startNode(argsFor(mock, ['--concurrency', '1', '--requests', '9', '--json']));
  await mock.waitForRequests(2);
  child.kill('SIGINT');
  const { status, stdout } = await ended;
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ interrupted: true, sent: 2, ok: 1, cancelled: 1 });
});

test(`a server's words and a model's name stay text`, async () => {
  const { mock } = await startTarget([{ status: 500, body: { error: { message: 'No <img src=x> here \u001b[2J' } } }]);
  const html = join(tempFolder(), 'report.html');
  const { stdout } = await load(mock, ...ONE, '--model', '</title><script>\u001b[2J', '--html', html);
  expect(stdout).not.toContain('\u001b');
  const page = readFileSync(html, 'utf8');
  expect(page).toContain('&#60;/title&#62;&#60;script&#62;');
  expect(page).not.toMatch(/<script|<img|NaN/);
});

test.each([
  [['--requests', '1'], 'concurrency'],
  [[...ONE, '--threshold', 'ttftMs.p99'], 'put it in quotes'],
  [[...ONE, '--json', 'no/such/folder/report.json'], 'cannot be written'],
  [[...ONE, '--html', 'test'], 'it is a folder'],
  [[...ONE, '--prompts', 'mine.json', '--json', './mine.json'], 'a different file'],
  [[...ONE, '--prompts', 'missing.txt'], 'missing.txt'],
  [[...ONE, '--max-rate', '5'], '--sweep'],
])('%j exits 2 before any request', async (flags, words) => {
  const { mock } = await startTarget();
  expect(await load(mock, ...flags)).toMatchObject({ status: 2, stderr: expect.stringContaining(words) });
  expect(mock.stats().requests).toBe(0);
});

describe('--prompts', () => {
  async function send(name, content, ...flags) {
    const { mock } = await startTarget();
    const path = join(tempFolder(), name);
    writeFileSync(path, content);
    const run = await load(mock, '--concurrency', '1', '--requests', '3', '--no-unique', '--prompts', path, ...flags);
    return { ...run, messages: messagesSeen(mock) };
  }

  test.each([
    ['lines.txt', Buffer.from('\ufeffCafé, please\r\n\r\nTea\r\n', 'utf16le'), []],
    ['rows.csv', 'Our prompts\n\nid; Prompt \n1;Café, please\n2;\n3;Tea\n', []],
    ['rows.jsonl', '{"text":"Café, please"}\n{"text":null}\n{"text":"Tea"}', ['--prompt-column', 'text']],
  ])('reads %s', async (name, content, flags) => {
    expect((await send(name, content, ...flags)).messages).toEqual(['Café, please', 'Tea', 'Café, please']);
  });

  test.each([
    ['rows.csv', 'id,question\n1,Why?\n', 'question'],
    ['rows.jsonl', '{"prompt":"Why?"}\n{"prompt":[]}', 'Row 2 has no text'],
    ['blank.txt', '\n \n', 'has no prompts'],
  ])('refuses a %s with no prompts in it', async (name, content, words) => {
    expect(await send(name, content)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(words),
      messages: [],
    });
  });
});
