import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test } from 'vitest';
import { calling, echo, failure, gate, holding } from '../support/fleet.js';
import { runNode, tempFolder } from '../support/process.js';

async function connect(script, args = [], onElicit?) {
  const mock = await startMock({ script });
  onTestFinished(() => mock.close());
  const client = new Client({ name: 'test', version: '1' }, { capabilities: onElicit ? { elicitation: {} } : {} });
  if (onElicit) client.setRequestHandler('elicitation/create', onElicit);
  const command = ['dist/cli.js', 'mcp', '--base-url', mock.baseUrl, '--model', 'm', ...args];
  await client.connect(new StdioClientTransport({ command: process.execPath, args: command }));
  onTestFinished(() => client.close());
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  return {
    client,
    mock,
    names,
    call: (name, given, options?) => client.callTool({ name, arguments: given }, options),
  };
}

test('each agent is a tool that keeps a conversation, beside the operations that only read', async () => {
  const { names, call, mock } = await connect(echo);
  expect(await names()).toEqual(expect.arrayContaining(['ask_default', 'agent_list', 'session_messages']));
  expect(await names()).not.toContain('agent_remove');
  const first = await call('ask_default', { message: 'one' });
  expect(first.content[0].text).toBe('re: one');
  await call('ask_default', { message: 'two', session: first.structuredContent.sessionId });
  expect(mock.requests[1].body.messages).toHaveLength(3);
  expect((await call('stats_get', {})).structuredContent.completedTurns).toBe(2);

  for (const [name, given] of [
    ['ask_default', {}],
    ['ask_default', { message: 'Hi', agent: 'b' }],
    ['ask_nobody', { message: 'Hi' }],
  ]) {
    expect((await call(name, given)).isError).toBe(true);
  }
  expect((await failure(call('agent_remove', { id: 'default' }))).message).toContain('no tool');
});

test('with all operations a client can make an agent, and still cannot decide an approval', async () => {
  const { names, call } = await connect(echo, ['--operations', 'all']);
  await call('agent_create', { id: 'made' });
  expect(await names()).toContain('ask_made');
  expect(await names()).not.toContain('approval_decide');
});

test('a long turn reports progress, and is cancelled with its call', async () => {
  const { call } = await connect(holding(gate()));
  const stop = new AbortController();
  await failure(call('ask_default', { message: 'hold' }, { signal: stop.signal, onprogress: () => stop.abort() }));
  await expect.poll(async () => (await call('stats_get', {})).structuredContent.failedTurns).toBe(1);
});

test.each([
  [undefined, false],
  [() => ({ action: 'decline' }), false],
  [({ params }) => ({ action: 'accept', content: { approve: params.message.includes('note.txt') } }), true],
])(`an approval is put to the client's user, or else denied: %#`, async (onElicit, isWritten) => {
  const dir = tempFolder();
  const script = calling({ name: 'write_file', input: { path: 'note.txt', content: 'Hi' } });
  const { call } = await connect(script, ['--dir', dir, '--access', 'supervised'], onElicit);
  await call('ask_default', { message: 'Write.' });
  expect(existsSync(join(dir, 'note.txt'))).toBe(isWritten);
});

test('it ends when its input does', async () => {
  expect(await runNode(['dist/cli.js', 'mcp', '--mock'])).toMatchObject({ status: 0, stdout: '' });
});

const serveLines = (...messages) =>
  runNode(['dist/cli.js', 'mcp', '--mock'], {
    input: messages.map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`).join(''),
  });

test('a call that came before the end of its input is answered', async () => {
  const { status, stdout } = await serveLines({
    id: 1,
    method: 'tools/call',
    params: { name: 'ask_default', arguments: { message: 'Hi' } },
  });
  expect(status).toBe(0);
  expect(JSON.parse(stdout.trim().split('\n').at(-1)).result.structuredContent.finishReason).toBe('stop');
});

test.each([
  ['SIGTERM', (child) => child.kill('SIGTERM'), 0],
  ['a message that is too long', (child) => child.stdin.write('x'.repeat(10 * 2 ** 20 + 1)), 2],
])('it ends after %s, though its input is open', async (_, provoke, status) => {
  const child = spawn(process.execPath, ['dist/cli.js', 'mcp', '--mock']);
  onTestFinished(() => void child.kill('SIGKILL'));
  child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
  await once(child.stdout, 'data');
  provoke(child);
  expect(await once(child, 'exit')).toEqual([status, null]);
});
