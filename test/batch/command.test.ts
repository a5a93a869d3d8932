import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test, vi } from 'vitest';
import { calling, echo, failure, gate } from '../support/fleet.js';
import { runNode } from '../support/process.js';
import { numbered, startJob, toJsonl } from './support.js';

const PROMPT = ['--prompt', '{{text}}'];

test.each(['SIGKILL', 'SIGINT'])('after %s, only the rows in flight are sent again', async (signal) => {
  const stuck = gate();
  const job = await startJob(async (request) => {
    if (request.index >= 200) await stuck.passed;
    return echo(request);
  });
  const rows = numbered(400);
  const args = [job.file('rows.jsonl', toJsonl(rows)), ...PROMPT, '--concurrency', '8'];
  const first = job.start(args);
  await job.mock.waitForRequests(208);
  const rival = await job.start(args).ended;
  expect(rival).toMatchObject({ status: 2, stderr: expect.stringContaining('Another run holds') });

  first.child.kill(signal);
  const { status, stderr } = await first.ended;
  expect(status).toBe(signal === 'SIGINT' ? 1 : null);
  expect(stderr.includes('200 ok, 0 failed, 200 left')).toBe(signal === 'SIGINT');
  stuck.open();
  expect(await job.start(args).ended).toMatchObject({ status: 0, stderr: expect.stringContaining('Resuming: 200') });
  expect(job.results().map(({ reply }) => reply)).toEqual(rows.map(({ text }) => `re: ${text}`));
  expect(job.sent()).toHaveLength(408);
});

test('kills at full speed lose nothing', async () => {
  const job = await startJob();
  const rows = numbered(1500);
  const args = [job.file('rows.jsonl', toJsonl(rows)), ...PROMPT, '--concurrency', '16'];
  for (const requests of [1, 333, 1000]) {
    const { child, ended } = job.start(args);
    await job.mock.waitForRequests(requests);
    child.kill('SIGKILL');
    await ended;
  }
  expect((await job.start(args).ended).status).toBe(0);
  expect(job.results().map(({ reply }) => reply)).toEqual(rows.map(({ text }) => `re: ${text}`));
  expect(job.sent().length).toBeLessThanOrEqual(1500 + 3 * 16);
});

test('the cap counts what was in flight at a kill', async () => {
  const stuck = gate();
  const job = await startJob(() =>
    stuck.passed.then(() => ({ text: 'ok', usage: { inputTokens: 1, outputTokens: 10 } })),
  );
  const money = ['--price', '0,1000', '--max-cost', '0.101', '--max-output-tokens', '10', '--concurrency', '4'];
  const args = [job.file('rows.jsonl', toJsonl(numbered(30))), ...PROMPT, ...money];
  const { child, ended } = job.start(args);
  await job.mock.waitForRequests(4);
  child.kill('SIGKILL');
  await ended;
  stuck.open();
  expect((await job.start(args).ended).stderr).toContain('6 ok, 0 failed, 24 left; $0.1.');
  expect(job.sent()).toHaveLength(10);
});

test("lines in OpenAI's Batch format need no --model", async () => {
  const job = await startJob();
  const body = { model: 'named', messages: [{ role: 'user', content: 'a' }] };
  const args = [job.file('a.jsonl', toJsonl([{ custom_id: 'a', body }])), '--price', '1,1', '--max-cost', '1'];
  const { status } = await runNode(['dist/cli.js', 'batch', ...args, '--base-url', job.mock.baseUrl, '--out', job.out]);
  expect([status, job.mock.requests]).toMatchObject([0, [{ body }]]);
});

test("a config file's price is not used for another --model", async () => {
  const job = await startJob();
  const price = { inputPerMTok: 1, outputPerMTok: 1 };
  const config = job.file(
    'a.yaml',
    JSON.stringify({ providers: { a: { baseUrl: job.mock.baseUrl, model: 'a', price } } }),
  );
  const args = ['dist/cli.js', 'batch', job.file('a.csv', 'text\na\n'), ...PROMPT, '--config', config, '--dry-run'];
  expect((await runNode([...args, '--model', 'a'])).stdout).toContain('cost: $');
  expect((await runNode([...args, '--model', 'b'])).stdout).toContain('cost: unknown');
});

test('Ctrl-C keeps the answers that were on their way', async () => {
  const held = gate();
  const job = await startJob((request) => held.passed.then(() => echo(request)));
  const { child, output, ended } = job.start(['-', ...PROMPT, '--concurrency', '2'], { input: toJsonl(numbered(9)) });
  await job.mock.waitForRequests(2);
  child.kill('SIGINT');
  await vi.waitFor(() => expect(output.stderr).toContain('Stopping'), 10_000);
  held.open();
  expect((await ended).stderr).toContain('2 ok, 0 failed, 7 left');
});

test('a run in this process keeps others out, also after it refused one', async () => {
  const held = gate();
  const job = await startJob(() => held.passed.then(() => 'ok'));
  const running = job.run(numbered(1));
  await job.mock.waitForRequests(1);
  expect((await failure(job.run(numbered(1)))).code).toBe('OUTPUT_CONFLICT');
  expect((await job.start(['-', ...PROMPT], { input: 'text\nrow 1' }).ended).stderr).toContain('Another run holds');
  held.open();
  expect((await running).ok).toBe(1);
});

test('the exit status tells failed rows from bad input, and progress is plain lines', async () => {
  const job = await startJob((request) => (request.lastUserText === 'b' ? { status: 400 } : 'ok'));
  const input = 'text\na\nb\n';
  const bad = await job.start(['-', '--prompt', '{{body}}'], { input }).ended;
  expect(bad).toMatchObject({ status: 2, stderr: expect.stringContaining("Its columns are: 'text'") });
  const { status, stderr } = await job.start(['-', ...PROMPT, '--price', '1,2'], { input }).ended;
  expect(status).toBe(1);
  expect(stderr).toMatch(/^0\/2 rows, .*with id 2: .*400.*\n1 ok, 1 failed; \$0\.0\d+\./s);
  expect(stderr).not.toContain('\u001b');
});

test('--dry-run shows a prompt and an estimate, and writes nothing', async () => {
  const job = await startJob();
  const args = ['-', '--prompt', 'Sort: {{text}}', '--dry-run', '--price', '0,5000', '--rpm', '1'];
  const { status, stdout } = await job.start(args, { input: 'text\na\nb\n' }).ended;
  expect(stdout).toMatch(/Sort: a\n.*Rows: 2\n.*\$2\.00\n.*2m 0s/s);
  expect([status, job.sent(), readdirSync(job.path('.'))]).toEqual([0, [], []]);
});

test('--tools and --schema, and a tool that writes needs --access full', async () => {
  const job = await startJob(calling({ name: 'note', input: {} }));
  const tools = job.file(
    'tools.mjs',
    `import { tool } from ${JSON.stringify(resolve('dist/index.js'))};
     const execute = (_, { context }) => ({ noted: context.input.text });
     export default [tool({ name: 'note', description: '', input: { type: 'object' }, effect: 'write', execute })];`,
  );
  const schema = job.file(
    'schema.json',
    '{"type":"object","properties":{"noted":{"type":"string"}},"required":["noted"]}',
  );
  const args = [job.file('a.csv', 'text\na\n'), ...PROMPT, '--tools', tools, '--schema', schema];
  expect(await job.start(args).ended).toMatchObject({ status: 2, stderr: expect.stringContaining('--access full') });
  expect((await job.start([...args, '--access', 'full']).ended).status).toBe(0);
  expect(job.results()[0].output).toEqual({ noted: 'a' });
});
