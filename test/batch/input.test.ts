import { existsSync } from 'node:fs';
import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import { estimateBatch } from 'rookery/batch';
import { expect, test } from 'vitest';
import writeWorkbook from 'write-excel-file/node';
import { failure } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';
import { startJob, toJsonl } from './support.js';

const ROWS = [
  { Code: '00123', Text: 'Zoë’s café, 5 €' },
  { Code: '2', Text: 'two\nlines and "quotes"' },
  { Code: '3', Text: '{{Code}} $&' },
];
const CELLS = [['Code', 'Text'], ...ROWS.map(Object.values)];
const quote = (cell) => (/[\n",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
const table = (separator, cells = CELLS) => cells.map((row) => `${row.map(quote).join(separator)}\n`).join('');
const CSV = table(',');
const workbook = (...sheets) => writeWorkbook(sheets.map((data, at) => ({ sheet: `S${at + 1}`, data }))).toBuffer();

test.each([
  ['clean.csv', CSV],
  ['semicolons.csv', table(';')],
  ['tabs.tsv', table('\t')],
  ['bom-crlf.csv', `\ufeff${CSV.replaceAll('\n', '\r\n')}`],
  ['mixed-endings.csv', CSV.replace('\n', '\r\n')],
  ['utf-16.txt', Buffer.from(`\ufeff${table('\t')}`, 'utf16le')],
  ['windows-1252.csv', Buffer.from(CSV.replace('’', '\x92').replace('€', '\x80'), 'latin1')],
  ['empty-rows.csv', `\n${CSV.replace('\n2', '\n,\n\n2')},\n\n`],
  ['title.csv', `Tickets, March\n\n${table(';')}`],
  ['title-like-a-column.csv', `Text\n\n${CSV}`],
  ['spaces.csv', CSV.replace('Code,Text', ' Code , Text ')],
  ['rows.jsonl', `\ufeff${toJsonl(ROWS).replaceAll('\n', '\r\n\r\n')}`],
  ['rows.json', JSON.stringify(ROWS, null, 2)],
  ['rows.xlsx', workbook([['Notes']], [['Tickets'], [], ...CELLS])],
])('%s gives the same rows', async (name, content) => {
  const job = await startJob();
  await job.run(job.file(name, await content), { prompt: '{{ text }}', idColumn: 'CODE' });
  expect(job.results()).toMatchObject(ROWS.map((input) => ({ id: input.Code, input, reply: `re: ${input.Text}` })));
});

test('any cells come back as they were, wherever the chunks split', async () => {
  const job = await startJob();
  const cell = fc.string({ unit: fc.constantFrom('a', ',', ';', '"', '\n', ' ', '\t', '😀', '\u2028') });
  const pairs = await fc.sample(fc.tuple(cell, cell), runs(300));
  const rows = pairs.map(([note, text]) => ({ note: note + '.'.repeat(300), text: `é${text}` }));
  const csv = table(',', [['note', 'text'], ...rows.map(Object.values)]).replaceAll('\n', '\r\n');
  for (const bytes of [csv, toJsonl(rows), JSON.stringify(rows)].map((text) => Buffer.from(text))) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / 997) }, (_, at) =>
      bytes.subarray(at * 997, (at + 1) * 997),
    );
    await job.run(Readable.from(chunks, { objectMode: false }), { overwrite: true });
    expect(job.results().map(({ input }) => input)).toEqual(rows);
  }
});

test.each([
  ['among much English', `${'and the thing of the '.repeat(500)}café`],
  ['split between chunks', `${'a'.repeat(2 ** 16 - 6)}é`],
])('UTF-8 is found from one accent %s', async (_, text) => {
  const job = await startJob();
  await job.run(job.file('a.csv', `text\n${text}\n`));
  expect(job.sent()).toEqual([text]);
});

test('Windows-1252 is found after a long stretch of ASCII', async () => {
  const job = await startJob();
  await job.run(job.file('a.csv', Buffer.from(`text\n${'a'.repeat(200_000)}\ncaf\xe9 \x80\n`, 'latin1')));
  expect(job.results()[1].input.text).toBe('café €');
});

test('a space after each separator is dropped, a stray line fails unsent, and totals are pointed out', async () => {
  const job = await startJob();
  const notices = [];
  const input = job.file('a.csv', 'id, text\n1, a\nTotal, 1\nExported on Monday\n');
  await job.run(input, { onNotice: (notice) => notices.push(notice) });
  expect(job.results().map(({ reply }) => reply)).toEqual(['re: a', 're: 1', null]);
  expect(notices).toEqual([expect.stringContaining('Row 3 looks like a row of totals')]);
});

test('a comma in a file of one column is text', async () => {
  const job = await startJob();
  await job.run(job.file('a.csv', 'text\nyes, please\nno, thanks, really\n'), { concurrency: 1 });
  expect(job.sent()).toEqual(['yes, please', 'no, thanks, really']);
});

test('a list does not lose its top to a line that looks like a header', async () => {
  const job = await startJob();
  const error = await failure(job.run(job.file('a.csv', 'text\n\nhello\nphone, text, email\nbye\n')));
  expect(error.message).toContain('Row 1 could be the header, and so could row 4');
  await job.run(job.file('a.csv', 'text\nhello\n"phone, text, email"\nbye\n'), { concurrency: 1 });
  expect(job.sent()).toEqual(['hello', 'phone, text, email', 'bye']);
});

test.each([
  ['a.jsonl', '{"text":1234567890123456789}'],
  ['a.json', '[{"text":1234567890123456789}]'],
])('a 64-bit number in %s keeps its digits', async (name, content) => {
  const job = await startJob();
  await job.run(job.file(name, content));
  expect(job.sent()).toEqual(['1234567890123456789']);
});

test.each([
  ['a.csv', 'id,txt\n1,a\n', "no column 'text'. Did you mean 'txt'? Its columns are: 'id', 'txt'"],
  ['a.jsonl', '{"id":1,"body":"a"}\n', "no column 'text'. Its columns are: 'id', 'body'"],
  ['a.csv', 'id,text\n7,a\n8,b\n7,c\n', "Duplicate id '7' in 'id': rows 2 and 4"],
  ['a.csv', 'id,text\n7,a\n,b\n', "Row 3 has nothing in 'id'"],
  ['a.csv', 'id,text,text\n1,a,b\n', "Two columns are named 'text'"],
  ['a.csv', 'id,Text,TEXT\n1,a,b\n', "'Text' or 'TEXT'"],
  ['a.csv', 'id,text\n1,a\n2,b,c\n', 'Row 3 has 3 cells'],
  ['a.csv', 'id,text\n1,"a\n2,b\n3,"c"\n', 'Row 2 has a cell that opens with a quote'],
  ['a.csv', 'id,text\n', 'no rows'],
  ['a.csv', '', 'empty'],
  ['a.jsonl', '{"id":1,"text":"a"}\n{"id":2,\n', 'line 2'],
  ['a.jsonl', '# id, text\n{"id":1,"text":"a"}\n', 'line 1'],
  ['a.json', '[{"id":1,"text":"a"},', 'breaks off after row 1'],
  ['a.json', '["a"]', 'Row 1 is not an object'],
  ['a.xlsx', 'not a zip', 'cannot be read'],
  ['a.xlsx', workbook([['id', 'text']], [['id', 'text']]), "one of 'S1', 'S2' with --sheet"],
])('bad input %# is refused before any request', async (name, content, cause) => {
  const job = await startJob();
  const error = await failure(job.run(job.file(name, await content), { idColumn: 'id' }));
  expect(error).toMatchObject({ code: 'INVALID_INPUT', message: expect.stringContaining(cause) });
  expect(job.sent()).toEqual([]);
  expect([job.out, `${job.out}.journal`].filter(existsSync)).toEqual([]);
});

test('an estimate covers every row, and sends nothing', async () => {
  const job = await startJob();
  const provider = job.mock.provider({
    price: { inputPerMTok: 0, outputPerMTok: 1000 },
    rateLimit: { requestsPerMinute: 1 },
  });
  const input = [{ text: 'a'.repeat(700) }, { text: 'b'.repeat(700) }, {}];
  const estimate = await estimateBatch({ input, provider, prompt: '{{text}} \\{{x}}', maxOutputTokens: 50 });
  expect(estimate).toMatchObject({ rows: 3, incomplete: 1, outputTokens: 100, costUsd: 0.1, durationMs: 180_000 });
  expect(estimate.sample.message).toBe(`${input[0].text} {{x}}`);
  expect(estimate.inputTokens).toBeCloseTo(400, -2);
  expect(job.sent()).toEqual([]);
});
