import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { startMock } from 'rookery/testing';
import type { BatchFigures, BatchRun } from '../harness/batch-process.ts';
import type { Scenario } from '../harness/scenario.ts';

const CONCURRENCY = 64;
const TEXT = 'The parcel came two days late, and the box was open. I would like the postage back.';

const FORMATS = {
  csv: { header: 'id,text\n', line: (id: number) => `${id},"${TEXT}"\n` },
  jsonl: { header: '', line: (id: number) => `${JSON.stringify({ id, text: TEXT })}\n` },
};
type Format = keyof typeof FORMATS;

function* linesOf(format: Format, rows: number): Generator<string> {
  yield FORMATS[format].header;
  for (let id = 1; id <= rows; id++) yield FORMATS[format].line(id);
}

/** The mock is in this process, and the work in a fresh one. The first request is answered last of all. */
async function measure(rows: number, files?: BatchRun['files']): Promise<BatchFigures> {
  const mock = await startMock({
    record: false,
    script({ index, lastUserText }) {
      const reply = `re: ${lastUserText}`;
      return index === 0 ? mock.waitForRequests(rows).then(() => reply) : reply;
    },
  });
  try {
    const run: BatchRun = { baseUrl: mock.baseUrl, rows, concurrency: CONCURRENCY, files, text: TEXT };
    const child = fork(new URL('../harness/batch-process.ts', import.meta.url), [JSON.stringify(run)]);
    const closed = once(child, 'close');
    const [figures] = await Promise.race([once(child, 'message'), closed]);
    assert.equal((await closed)[0], 0, 'The measured process failed.');
    assert.equal(mock.stats().requests, rows, 'Each row must be sent once.');
    return figures;
  } finally {
    await mock.close();
  }
}

async function measureBatch(format: Format, rows: number): Promise<BatchFigures> {
  const folder = await mkdtemp(join(tmpdir(), 'rookery-bench-'));
  try {
    const files = { input: join(folder, `rows.${format}`), out: join(folder, 'results.jsonl') };
    await pipeline(linesOf(format, rows), createWriteStream(files.input));
    const figures = await measure(rows, files);
    let read = 0;
    for await (const line of createInterface(createReadStream(files.out))) {
      assert.equal(JSON.parse(line).reply, `re: ${++read} ${TEXT}`);
    }
    assert.equal(read, rows);
    return figures;
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** A million rows of CSV and of JSONL, timed from the first byte read to the last written. The worse is reported. */
export const run: Scenario = async ({ quick }) => {
  const rows = quick ? 2000 : 1_000_000;
  const bare = await measure(rows);
  const runs = [];
  for (const format of ['csv', 'jsonl'] as const) {
    runs.push({ format, tenth: await measureBatch(format, rows / 10), whole: await measureBatch(format, rows) });
  }
  const batchRowsPerSecond = Math.min(...runs.map(({ whole }) => whole.perSecond));
  const batchSpeed = (100 * batchRowsPerSecond) / bare.perSecond;
  const batchGrowth = Math.max(...runs.map(({ tenth, whole }) => whole.peakMiB / tenth.peakMiB));
  return { figures: { batchRowsPerSecond, batchSpeed, batchGrowth }, details: { rows, bare, runs } };
};
