import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { Readable } from 'node:stream';
import * as fc from 'fast-check';
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { numbered, startJob, toJsonl } from '../batch/support.js';
import { awkwardText, between, cut, forAll, madeOf, oneOf, pieceSizes, samples } from '../support/fuzz.js';

const streamOf = (text, sizes) => Readable.from(cut(Buffer.from(text), sizes), { objectMode: false });

test('a template gives its text and its cells as they are, whatever they look like', async () => {
  const job = await startJob();
  const part = fc.oneof(
    oneOf('x', ' ', '\n', '}}', '{ ', '$&', '{{"a": 1}}').map((text) => [text, () => text]),
    fc.constant(['\\{{a}}', () => '{{a}}']),
    oneOf('{{a}}', '{{ A }}', '{{\ta}}').map((text) => [text, (row) => row.a]),
    oneOf('{{b c}}', '{{ B  c\n}}').map((text) => [text, (row) => row['b c']]),
  );
  const parts = [['x', () => 'x'], ...(await samples(60, part))];
  const cell = madeOf(['{{a}}', '{{b c}}', '\\', '$1', '$&', awkwardText], 3);
  const rows = await samples(20, fc.record({ a: cell, 'b c': cell }));
  await job.run(rows, { prompt: parts.map(([text]) => text).join('') });
  expect(job.results().map(({ reply }) => reply)).toEqual(
    rows.map((row) => `re: ${parts.map(([, fill]) => fill(row)).join('')}`),
  );
});

test.each([
  ['JSON lines', toJsonl],
  ['a JSON array', (rows) => JSON.stringify(rows, null, 1)],
])('any rows come back from %s as they were, wherever the chunks split', async (_, write) => {
  const job = await startJob();
  const value = fc.oneof(
    awkwardText,
    fc.integer(),
    fc.boolean(),
    fc.array(awkwardText),
    fc.constant('1234567890123456789'),
  );
  const rows = JSON.parse(
    JSON.stringify(await samples(150, fc.record({ text: fc.constant('x'), a: value, b: fc.record({ c: value }) }))),
  );
  const [sizes] = await samples(1, pieceSizes(200));
  await job.run(streamOf(write(rows), sizes));
  expect(job.results().map(({ input }) => input)).toEqual(rows);
});

test('no cell of a CSV result is a formula, and each keeps its text', async () => {
  const job = await startJob();
  const cells = await samples(150, madeOf([...'=+-@\t\r\n ,;"＝1.x'], 4));
  await job.run(
    cells.map((cell) => ({ text: 'x', cell })),
    { out: job.path('out.csv') },
  );
  const { data } = Papa.parse(readFileSync(job.path('out.csv'), 'utf8'), {
    header: true,
    skipEmptyLines: true,
    delimiter: ',',
    newline: '\r\n',
  });
  expect(data.map(({ cell }) => cell.replace(/^'/, ''))).toEqual(cells);
  for (const { cell } of data) if (!/^[+-]\d[\d.,]*$/.test(cell)) expect(cell).not.toMatch(/^\s*[=+\-@＝]/);
});

test('however a job is limited, refused and resumed, each row succeeds once', async () => {
  let refused = [];
  const answered = [];
  const job = await startJob(({ lastUserText }) => {
    if (refused.some((number) => lastUserText === `row ${number}`)) return { status: 400 };
    answered.push(lastUserText);
    return lastUserText;
  });
  const rows = numbered(8);
  const earlier = fc.record({
    limit: between(1, 8),
    failing: fc.array(between(2, 8), { maxLength: 2 }),
    losesOutput: fc.boolean(),
  });
  await forAll(2, fc.array(earlier, { minLength: 1, maxLength: 3 }), async (all) => {
    for (const name of readdirSync(job.path(''))) rmSync(job.path(name));
    answered.length = 0;
    for (const { limit, failing, losesOutput } of all) {
      refused = failing;
      await job.run(rows, { limit });
      if (losesOutput) rmSync(job.out);
    }
    refused = [];
    await job.run(rows);
    const texts = rows.map(({ text }) => text);
    expect([job.results().map(({ reply }) => reply), answered.toSorted()]).toEqual([texts, texts]);
  });
});
