import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { echo, failure, gate, holding } from '../support/fleet.js';
import { numbered, startJob } from './support.js';

const repliesOf = (job) => job.results().map(({ reply }) => reply);
const echoes = (rows) => rows.map(({ text }) => `re: ${text}`);

test('one slow row holds up nothing, and still comes first', async () => {
  const slow = gate();
  const job = await startJob(holding(slow));
  const rows = [{ text: 'hold' }, ...numbered(600)];
  await job.run(rows, { concurrency: 4, onProgress: ({ ok }) => ok === 600 && slow.open() });
  expect(repliesOf(job)).toEqual(echoes(rows));
  expect(job.mock.stats().peakOpen).toBeLessThanOrEqual(4);
});

test('each row of an async iterable gets its own system prompt', async () => {
  const job = await startJob(({ body }) => body.messages[0].content);
  async function* rows() {
    yield* numbered(50);
  }
  await job.run(rows(), { systemPrompt: 're: {{text}}', concurrency: 4 });
  expect(repliesOf(job)).toEqual(echoes(numbered(50)));
});

test('bad rows fail alone, and only they are tried again', async () => {
  let isBroken = true;
  const job = await startJob((request) => (isBroken && request.lastUserText === 'b' ? { status: 400 } : echo(request)));
  const rows = [{ text: 'a' }, { text: 'b' }, { other: 'c' }, { text: '' }];
  expect(await job.run(rows)).toMatchObject({ ok: 1, failed: 3, stoppedBy: undefined });
  expect(job.results()[1]).toMatchObject({ id: '2', status: 'failed', error: { code: 'PROVIDER_ERROR', status: 400 } });
  isBroken = false;
  expect(await job.run(rows)).toMatchObject({ ok: 2, failed: 2, resumed: 1 });
  expect(job.sent().sort()).toEqual(['a', 'b', 'b']);
});

test('a changed job is refused with the reason, and the first can still go on', async () => {
  const job = await startJob();
  const rows = numbered(3);
  await job.run(rows);
  for (const [input, options, reason] of [
    [rows, { prompt: 'Now {{text}}' }, 'the prompt has changed (it was "{{text}}")'],
    [rows, { systemPrompt: 'Be brief.' }, 'the system prompt has changed'],
    [rows, { provider: job.mock.provider({ model: 'other' }) }, 'the model has changed'],
    [rows, { schema: { type: 'object' } }, 'the schema has changed'],
    [rows.with(1, { text: 'edited' }), {}, 'input has changed at row 2'],
    [numbered(4), {}, 'had 3 rows, and now has more'],
    [numbered(2), {}, 'had 3 rows, and now has 2'],
    [rows, { prompt: '{{typo}}', overwrite: true }, "no column 'typo'"],
  ]) {
    expect((await failure(job.run(input, options))).message).toContain(reason);
  }
  expect(await job.run(rows)).toMatchObject({ ok: 3, resumed: 3 });
  expect(job.sent()).toHaveLength(3);
});

test('overwriting sends only what no longer fits', async () => {
  const job = await startJob();
  const edited = numbered(3).with(2, { text: 'edited' });
  for (const [rows, prompt, sent] of [
    [numbered(3), '{{text}}', 3],
    [numbered(3), '{{text}}', 3],
    [edited, '{{text}}', 4],
    [[...edited, { text: 'more' }], '{{text}}', 5],
    [numbered(2), '{{text}}', 5],
    [numbered(2), '{{ text }}', 7],
  ]) {
    await job.run(rows, { prompt, overwrite: true });
    expect([repliesOf(job), job.sent().length]).toEqual([echoes(rows), sent]);
  }
});

test('a trial with a limit is not paid for again', async () => {
  const job = await startJob();
  await job.run(numbered(5), { limit: 2 });
  expect(repliesOf(job)).toEqual(echoes(numbered(2)));
  await job.run(numbered(5));
  expect(repliesOf(job)).toEqual(echoes(numbered(5)));
  expect(job.sent()).toHaveLength(5);
});

test.each([
  [{ status: 401 }, 'PROVIDER_ERROR'],
  [{ status: 404 }, 'PROVIDER_ERROR'],
  [{ status: 429, body: { error: { code: 'insufficient_quota' } } }, 'QUOTA_EXHAUSTED'],
])('%j stops the job, and fails no row', async (refusal, code) => {
  let allowed = 10;
  const job = await startJob((request) => (request.index < allowed ? echo(request) : refusal));
  const rows = numbered(100);
  expect(await job.run(rows, { concurrency: 4 })).toMatchObject({ ok: 10, failed: 0, stoppedBy: { code } });
  expect(job.sent().length).toBeLessThanOrEqual(14);
  allowed = Infinity;
  await job.run(rows);
  expect(repliesOf(job)).toEqual(echoes(rows));
});

test('the cap holds across resumes', async () => {
  const job = await startJob([{ text: 'ok', usage: { inputTokens: 10, outputTokens: 10 } }]);
  const provider = job.mock.provider({ price: { inputPerMTok: 0, outputPerMTok: 1000 } });
  const run = (maxCostUsd) => job.run(numbered(30), { provider, maxCostUsd, maxOutputTokens: 10 });
  const stopped = { ok: 10, failed: 0, stoppedBy: { code: 'BUDGET_EXCEEDED' } };
  expect(await run(0.101)).toMatchObject(stopped);
  expect(await run(0.1)).toMatchObject(stopped);
  expect(await run(1)).toMatchObject({ ok: 30, usage: { costUsd: expect.closeTo(0.3) } });
  expect(job.sent()).toHaveLength(30);
});

test('a lost network pauses the job until it is back', async () => {
  const job = await startJob(async (request) => {
    if (request.index === 10) await job.mock.close();
    return echo(request);
  });
  const port = Number(new URL(job.mock.baseUrl).port);
  let pausedBy: string | undefined;
  const summary = job.run(numbered(40), { concurrency: 2, onProgress: (progress) => ({ pausedBy } = progress) });
  await vi.waitFor(() => expect(pausedBy).toBeDefined(), 20_000);
  await new Promise((resolve) => setTimeout(resolve, 1500));
  const back = await startMock({ script: echo, port });
  onTestFinished(() => back.close());
  expect(await summary).toMatchObject({ ok: 40, failed: 0 });
  expect(repliesOf(job)).toEqual(echoes(numbered(40)));
});

test('an outage that lasts too long stops the job', async () => {
  const job = await startJob([{ status: 503 }]);
  const summary = await job.run(numbered(100), { concurrency: 2, maxPauseMs: 400 });
  expect(summary).toMatchObject({ ok: 0, failed: 0, stoppedBy: { status: 503 } });
});

const RESET = { text: 'a', fault: 'reset' };

test.each([RESET, { status: 500 }, { status: 504 }, { status: 403 }])(
  'a row that always gets %j fails alone',
  async (reply) => {
    const job = await startJob((request) => (request.lastUserText === 'row 3' ? reply : 'ok'));
    expect(await job.run(numbered(3), { concurrency: 1 })).toMatchObject({ ok: 2, failed: 1, stoppedBy: undefined });
  },
);

test.each([RESET, { status: 500 }, { status: 503 }, { status: 429, headers: { 'retry-after-ms': '1' } }])(
  'a spell of %j fails no row',
  async (reply) => {
    const refusals = 'headers' in reply ? 4 : 7;
    const job = await startJob((request) => (request.index > 0 && request.index <= refusals ? reply : echo(request)));
    expect(await job.run(numbered(2), { concurrency: 1 })).toMatchObject({ ok: 2, failed: 0 });
  },
);

test('a row that takes the server down each time fails alone', async () => {
  let downFor = 0;
  const job = await startJob(({ lastUserText }) => {
    if (lastUserText === 'row 2') downFor = 2;
    return downFor-- > 0 ? { status: 502 } : 'ok';
  });
  expect(await job.run(numbered(3), { concurrency: 1 })).toMatchObject({ ok: 2, failed: 1, stoppedBy: undefined });
});

test('a server that refuses probes still lets a bad row fail alone', async () => {
  const replies = { 'row 1': { status: 500 }, 'row 2': 'ok' };
  const job = await startJob(({ lastUserText }) => replies[lastUserText] ?? { status: 400 });
  expect(await job.run(numbered(2), { concurrency: 1 })).toMatchObject({ ok: 1, failed: 1, stoppedBy: undefined });
});

test('a network that goes silent fails no row', async () => {
  const job = await startJob((request) => ([1, 2].includes(request.index) ? { fault: 'stall' } : echo(request)));
  const provider = job.mock.provider({ maxRetries: 0, timeouts: { firstTokenMs: 500, silenceMs: 500 } });
  expect(await job.run(numbered(2), { provider, concurrency: 1 })).toMatchObject({ ok: 2, failed: 0 });
});

test.each([
  [{ status: 403 }, 0],
  [{ status: 400, body: { error: { message: 'API key not valid.' } } }, 3],
])('a bad key that is answered %j stops the job', async (reply, failed) => {
  const job = await startJob([reply]);
  expect(await job.run(numbered(100), { concurrency: 4 })).toMatchObject({
    failed,
    stoppedBy: { status: reply.status },
  });
});

test('many bad rows together do not stop the job', async () => {
  const job = await startJob(({ lastUserText }) => (lastUserText.startsWith('row') ? { status: 400 } : 'ok'));
  expect(await job.run(numbered(10), { concurrency: 1 })).toMatchObject({ failed: 10, stoppedBy: undefined });
});

test('a run with no price counts against a later cap', async () => {
  const job = await startJob([{ text: 'ok', usage: { inputTokens: 10, outputTokens: 10 } }]);
  const provider = job.mock.provider({ price: { inputPerMTok: 0, outputPerMTok: 1000 } });
  await job.run(numbered(9), { provider, limit: 1 });
  await job.run(numbered(9), { limit: 2 });
  await job.run(numbered(9), { provider, limit: 3 });
  expect((await job.run(numbered(9), { provider, limit: 4 })).usage.costUsd).toBeCloseTo(0.04, 5);
});
