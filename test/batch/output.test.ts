import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import Papa from 'papaparse';
import { readSheet } from 'read-excel-file/node';
import { estimateBatch } from 'rookery/batch';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { echo, failure } from '../support/fleet.js';
import { numbered, startJob } from './support.js';

const schema = z.object({ status: z.string(), who: z.object({ age: z.number() }), tags: z.array(z.string()) });
const answer = JSON.stringify({ status: '=1+1\nmore', who: { age: -3 }, tags: ['a'] });
const input = [{ code: '00123', text: '@SUM(A1) 😀', change: '-5' }];
const HEADER = ['code', 'text', 'change', 'output.status', 'who.age', 'tags', 'reply', 'status', 'error'];

test('CSV has a BOM, flattened fields and no formulas', async () => {
  const job = await startJob([answer]);
  await job.run(input, { schema, out: job.path('out.csv') });
  const text = readFileSync(job.path('out.csv'), 'utf8');
  expect(text[0]).toBe('\ufeff');
  expect(
    Papa.parse(text)
      .data.slice(0, 2)
      .map((cells) => cells.slice(0, 9)),
  ).toEqual([HEADER, ['00123', "'@SUM(A1) 😀", '-5', "'=1+1\nmore", '-3', '["a"]', answer, 'ok', '']]);
});

test('xlsx keeps text as text', async () => {
  const job = await startJob([answer]);
  await job.run(input, { schema, out: job.path('out.xlsx') });
  expect((await readSheet(job.path('out.xlsx'))).map((cells) => cells.slice(0, 9))).toEqual([
    HEADER,
    ['00123', '@SUM(A1) 😀', '-5', '=1+1\nmore', -3, '["a"]', answer, 'ok', null],
  ]);
});

test('xlsx keeps text that looks like one of its escapes', async () => {
  const job = await startJob(['First_x0020_Name']);
  await job.run(numbered(1), { out: job.path('out.xlsx') });
  expect((await readSheet(job.path('out.xlsx')))[1][1]).toBe('First_x0020_Name');
});

test('xlsx holds no character or cell that Excel refuses', async () => {
  const job = await startJob([`a\u0000\u001b${'b'.repeat(40_000)}`]);
  const notices = [];
  await job.run(numbered(1), { out: job.path('out.xlsx'), onNotice: (notice) => notices.push(notice) });
  const [, [, reply]] = await readSheet(job.path('out.xlsx'));
  expect(reply).toMatch(/^ab{32000,32760} \[clipped\]$/);
  expect(notices).toEqual([expect.stringContaining('clipped')]);
});

test('a reply that was cut short is marked', async () => {
  const job = await startJob([{ text: 'Half', finishReason: 'length' }]);
  expect(await job.run(numbered(1), { maxOutputTokens: 1 })).toMatchObject({ ok: 1, cutShort: 1 });
  expect(job.results()).toMatchObject([{ reply: 'Half', finishReason: 'length' }]);
});

test("another's file is kept, unless told otherwise, and the input always is", async () => {
  const job = await startJob();
  job.file('out.jsonl', '{"text":"mine"}');
  expect((await failure(job.run(numbered(1)))).code).toBe('OUTPUT_CONFLICT');
  expect((await failure(job.run(job.out, { overwrite: true }))).message).toContain('same file');
  expect(job.results()).toEqual([{ text: 'mine' }]);
  await job.run(numbered(1), { overwrite: true });
  expect(job.results()).toMatchObject([{ reply: 're: row 1' }]);
});

test('an edited output is kept, and once moved is written again for nothing', async () => {
  const job = await startJob();
  await job.run(numbered(2));
  appendFileSync(job.out, '{"note":"checked"}\n');
  expect((await failure(job.run(numbered(2)))).message).toContain('has been changed');
  rmSync(job.out);
  await job.run(numbered(2));
  expect([job.results().length, job.sent().length]).toEqual([2, 2]);
});

test('a file that appears during the run is kept', async () => {
  const job = await startJob((request) => job.file('out.jsonl', '"mine"') && echo(request));
  expect((await failure(job.run(numbered(1)))).code).toBe('OUTPUT_CONFLICT');
  expect(job.results()).toEqual(['mine']);
});

const line = (custom_id, body) => ({ custom_id, method: 'POST', url: '/v1/chat/completions', body });
const user = (content) => ({ role: 'user', content });

test("OpenAI's Batch format is sent as written, and answered in kind", async () => {
  const job = await startJob((request) => (request.lastUserText === 'bad' ? { status: 400 } : echo(request)));
  const messages = [
    { role: 'system', content: 'Be brief.' },
    user('1'),
    { role: 'assistant', content: '2' },
    user('3'),
  ];
  const body = { model: 'own', messages, temperature: 0.5, response_format: { type: 'json_object' } };
  const rows = [line('a', body), line('b', { messages: [user('bad')] }), line('c', body)];
  await job.run(rows, { prompt: undefined, concurrency: 1 });
  expect(job.mock.requests).toMatchObject([{ body }, { body: { model: 'mock', messages: [user('bad')] } }, { body }]);
  const response = { status_code: 200, body: { choices: [{ message: { content: 're: 3' }, finish_reason: 'stop' }] } };
  expect(job.results()).toMatchObject([
    { custom_id: 'a', response, error: null },
    { custom_id: 'b', response: null, error: { code: 'PROVIDER_ERROR' } },
    { custom_id: 'c', response },
  ]);
});

test.each([
  [[line('a', { messages: [user('1')] }), line('a', { messages: [user('2')] })], "Duplicate id 'a'"],
  [[line('a', { messages: [user('1')], n: 2 })], "'n' is not supported"],
  [[{ ...line('a', { input: 'x' }), url: '/v1/embeddings' }], '/v1/chat/completions'],
  [[line('a', { messages: [user('1')], max_tokens: '5' })], 'whole number'],
  [numbered(1), '--prompt'],
])("OpenAI's Batch format: bad input %# is refused", async (rows, cause) => {
  const job = await startJob();
  expect((await failure(job.run(rows, { prompt: undefined }))).message).toContain(cause);
  expect(job.sent()).toEqual([]);
});

test("OpenAI's Batch format: a price is for the provider's model only", async () => {
  const job = await startJob();
  const provider = job.mock.provider({ price: { inputPerMTok: 1, outputPerMTok: 1 } });
  const own = line('a', { model: 'mock', messages: [user('1')], n: 1, max_tokens: 9 });
  const input = [own, line('b', { model: 'other', messages: [user('2')] })];
  const capped = { provider, prompt: undefined, maxCostUsd: 1 };
  expect((await failure(job.run(input, capped))).message).toContain("Row 2 names the model 'other'");
  expect(job.sent()).toEqual([]);
  expect(await job.run(input, { ...capped, limit: 1 })).toMatchObject({ ok: 1 });

  const notices = [];
  expect((await estimateBatch({ input, provider })).costUsd).toBeUndefined();
  await job.run(input, { provider, prompt: undefined, onNotice: (notice) => notices.push(notice) });
  expect(notices).toEqual([expect.stringContaining('The cost leaves out')]);
});

test("OpenAI's Batch format: a 404 fails a line only if it names a model of its own", async () => {
  const job = await startJob([{ status: 404 }]);
  const rows = ['other', 'mock'].map((model) => line(model, { model, messages: [user('1')] }));
  const summary = await job.run(rows, { prompt: undefined, concurrency: 1 });
  expect(summary).toMatchObject({ failed: 1, stoppedBy: { status: 404 } });
});
