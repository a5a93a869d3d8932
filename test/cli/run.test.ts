import { startMock } from 'rookery/testing';
import { describe, expect, test } from 'vitest';
import { echo } from '../support/fleet.js';
import { runNode, startNode, tempFolder } from '../support/process.js';

const run = (args, options?) => runNode(['dist/cli.js', 'run', ...args], options);
const against = ({ baseUrl }) => ['--base-url', baseUrl, '--model', 'm'];

describe('rookery run', () => {
  test('--mock answers with no server or key', async () => {
    expect(await run(['Hello there', '--mock'])).toEqual({
      status: 0,
      stdout: expect.stringContaining('Hello there'),
      stderr: '',
    });
  });

  test('streams the reply, and Ctrl-C cancels it', async () => {
    await using mock = await startMock({ script: [{ text: 'So far', fault: 'stall' }] });
    const { child, output, ended } = startNode(['dist/cli.js', 'run', 'hi', ...against(mock)]);
    await expect.poll(() => output.stdout, { timeout: 30_000 }).toBe('So far');
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ status: 1, stderr: expect.stringContaining('CANCELLED') });
  });

  test('--session continues across runs, and - reads standard input', async () => {
    await using mock = await startMock({ script: echo });
    const env = { XDG_STATE_HOME: tempFolder() };
    await run(['one', '--session', 's', ...against(mock)], { env });
    const { stdout } = await run(['-', '--session', 's', '--json', ...against(mock)], { env, input: 'two' });

    expect(JSON.parse(stdout)).toMatchObject({ reply: 're: two', sessionId: 's' });
    expect(mock.requests[1].body.messages.map(({ content }) => content)).toEqual(['one', 're: one', 'two']);
  });

  test('a reader that leaves early loses no turn of the session', async () => {
    await using mock = await startMock({ script: [{ text: Array(500).fill('line\n'), chunkDelayMs: 20 }, 'next'] });
    const options = ['--session', 's', '--workspace', tempFolder(), ...against(mock)];
    const { child, ended } = startNode(['dist/cli.js', 'run', 'one', ...options]);
    child.stdout.once('data', () => child.stdout.destroy());
    expect(await ended).toMatchObject({ status: 0, stderr: '' });
    await run(['two', ...options]);
    expect(mock.requests[1].body.messages[0].content).toBe('one');
  });

  test('model text cannot drive the terminal, and --json keeps it exact', async () => {
    const text = ['a\x1b', ']0;title\x07', '\x9b2J\r\n\tb'];
    await using mock = await startMock({ script: [{ text }] });
    const [plain, json] = await Promise.all([run(['hi', ...against(mock)]), run(['hi', '--json', ...against(mock)])]);

    expect(plain.stdout).toBe('a\\u001b]0;title\\u0007\\u009b2J\n\tb\n');
    expect(json.stdout.trim()).not.toMatch(/\p{Cc}/u);
    expect(JSON.parse(json.stdout).reply).toBe(text.join(''));
  });

  test.each([
    ['Hello world', { status: 0, stdout: 'Hello world\n' }],
    ['Goodbye', { status: 1, stderr: expect.stringContaining('--json') }],
    ['Hel', { status: 1 }],
  ])('a pipe never gets a fragment as part of a good reply: %s', async (second, expected) => {
    await using mock = await startMock({ script: [{ text: 'Hello', fault: 'eof' }, second] });
    expect(await run(['hi', ...against(mock)])).toMatchObject(expected);
  });

  test('OPENAI_API_KEY goes only where OPENAI_BASE_URL points', async () => {
    await using mock = await startMock();
    const env = { OPENAI_API_KEY: 'openai', OTHER: 'other' };
    await run(['hi', ...against(mock)], { env });
    await run(['hi', '--model', 'm'], { env: { ...env, OPENAI_BASE_URL: mock.baseUrl } });
    await run(['hi', ...against(mock)], { env: { ...env, ROOKERY_API_KEY: 'rookery' } });
    await run(['hi', '--api-key-env', 'OTHER', ...against(mock)], { env });

    const keys = mock.requests.map(({ headers }) => headers.authorization);
    expect(keys).toEqual([undefined, 'Bearer openai', 'Bearer rookery', 'Bearer other']);
  });

  test('exits 1 on a failure and 2 on bad usage', async () => {
    await using mock = await startMock({ script: [{ status: 401 }] });
    expect(await run(['hi', ...against(mock)])).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringContaining('401'),
    });
    const misuses = [
      ['hi'],
      ['--mock'],
      ['hi', '--mock', '--access', 'root'],
      ['hi', '--mock', '--dir', 'nowhere'],
      ['', '--mock'],
    ];
    for (const args of misuses) expect(await run(args)).toMatchObject({ status: 2, stdout: '' });
  });
});

test('rookery mock serves rookery run', async () => {
  const { child, output, ended } = startNode(['dist/cli.js', 'mock', '--latency-ms', '5']);
  await expect.poll(() => output.stdout, { timeout: 30_000 }).toMatch(/\/v1\n/);
  expect((await run(['ping', ...against({ baseUrl: output.stdout.trim() })])).stdout).toContain('ping');
  child.kill('SIGTERM');
  expect((await ended).status).toBe(0);
});
