import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { Access } from 'rookery';
import declared, { ChannelError, channels, startChannels } from 'rookery/channels';
import { expect, test } from 'vitest';
import { calling, failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';
import { runs } from '../support/fuzz.js';
import { runScript, tempFolder } from '../support/process.js';
import { eventually, FAILURE_REPLY, localChannel, startBound, warnings } from './support.js';

test('each chat is a session, and chats of different channels share none', async () => {
  const { runtime } = await startFleet({ script: ({ body }) => `${body.messages.length}` });
  const agent = runtime.agent({ id: 'a' });
  const origins = new Set();
  runtime.events.on('turn-started', ({ origin }) => origins.add(origin));
  const [one, two] = [localChannel(), localChannel()];
  const terms = { agent: 'a', allow: ['u'], allowEphemeral: true };
  await using _ = await startChannels(runtime, { one: { channel: one, ...terms }, two: { channel: two, ...terms } });
  await Promise.all([one.say('x'), one.say('y'), two.say('x')]);
  await eventually(() => [one.texts(), two.texts()]).toEqual([['1', '3'], ['1']]);
  expect((await agent.sessions.list()).map(({ id }) => id)).toEqual(['channel:one:c', 'channel:two:c']);
  expect([...origins]).toEqual(['channel']);
});

test('nobody is allowed by default, and the operator learns who was refused', async () => {
  const warned = warnings();
  const channel = localChannel();
  const { runtime, mock, info } = await startBound(channel, { terms: { allow: undefined } });
  expect(await channel.say('hi', { senderName: 'x\u001b[2J\u202e' })).toBe('refused');
  await channel.say('hi again');
  expect(warned).toEqual([
    `Channel 'main' refused a message from "x\\u001b[2J\\u202e": to answer the next, add "u" to 'allow'.`,
  ]);

  for (let at = 100; at < 400; at++) await channel.say('hi', { sender: `s${at}` });
  const call = (params) => runtime.operations.get('channel.refused').call(params, { runtime });
  const first = await call({ name: 'main', limit: 99 });
  expect(first.senders[0]).toMatchObject({ sender: 's300' });
  expect(await call({ name: 'main', after: first.next })).toMatchObject({
    senders: [{ sender: 's399' }],
    next: undefined,
  });
  expect((await failure(call({ name: 'mian' }))).message).toContain(`Did you mean 'main'?`);
  expect([warned.length, info().refused, mock.requests.length, channel.sent.length]).toEqual([100, 302, 0, 0]);
});

test.each([
  [undefined, 'full', ['look']],
  ['full', 'full', ['look', 'pay']],
  ['supervised', 'full', ['look', 'pay']],
])('with access %s, a turn of a %s agent is offered %j', async (access, own, offered) => {
  const channel = localChannel();
  const tools = [simpleTool('look', () => ''), simpleTool('pay', () => '', { effect: 'write' })];
  const { mock, settled } = await startBound(channel, { agent: { access: Access[own](), tools }, terms: { access } });
  await channel.say('hi');
  await settled();
  expect(mock.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(offered);
});

test('a turn never has more than its agent, and its tools know the sender', async () => {
  const channel = localChannel();
  let asked = 0;
  const tools = [simpleTool('pay', (_input, { context }) => context, { effect: 'write' })];
  const { settled } = await startBound(channel, {
    script: calling({ name: 'pay' }),
    agent: { access: Access.supervised(), tools, onApproval: () => ++asked && 'approve' },
    terms: { access: 'full' },
  });
  await channel.say('Pay.');
  await settled();
  expect([asked, JSON.parse(channel.texts()[0])]).toEqual([1, { channel: 'main', chat: 'c', sender: 'u' }]);
});

test('a read-only turn can read the folders that its agent is trusted with', async () => {
  const folder = tempFolder();
  const path = join(folder, 'note.txt');
  writeFileSync(path, 'the note');
  const channel = localChannel();
  const { settled, mock } = await startBound(channel, {
    script: calling({ name: 'read_file', input: { path } }),
    agent: { access: Access.full().trust(folder, 'write') },
  });
  await channel.say('Read.');
  await settled();
  expect(channel.texts()[0]).toContain('the note');
  expect(JSON.stringify(mock.requests[0].body.tools)).not.toMatch(/"(write_file|shell)"/);
});

test('a message delivered again, during its turn or after it, is run and answered once', async () => {
  const channel = localChannel();
  const { mock, settled, info } = await startBound(channel);
  const say = () => channel.say('hi', { id: 'k' });
  expect(await Promise.all([say(), say()])).toEqual(['accepted', 'duplicate']);
  await settled();
  expect([await say(), await channel.say('hi', { id: 'k', chat: 'other' })]).toEqual(['duplicate', 'accepted']);
  await settled();
  expect([mock.requests.length, channel.sent.length]).toEqual([2, 2]);
  expect(info()).toMatchObject({ kind: 'custom', status: 'running', accepted: 2, duplicates: 2, answered: 2 });
});

test('a chat keeps its order, and a slow turn or send delays no other chat', async () => {
  const slow = gate();
  const channel = localChannel({ beforeSend: ({ text }) => text === 're: stuck' && slow.passed });
  const { settled } = await startBound(channel, { script: holding(slow) });
  const says = [
    ['x', 'hold'],
    ['x', 'x2'],
    ['y', 'stuck'],
    ['y', 'y2'],
    ['z', 'z1'],
  ];
  await Promise.all(says.map(([chat, text]) => channel.say(text, { chat })));
  await eventually(() => channel.texts()).toEqual(['re: z1']);
  slow.open();
  await settled();
  const textsOf = (chat) => channel.sent.filter((reply) => reply.chat === chat).map(({ text }) => text);
  expect([textsOf('x'), textsOf('y')]).toEqual([
    ['re: hold', 're: x2'],
    ['re: stuck', 're: y2'],
  ]);
});

test('a failed turn tells the sender nothing of the cause, and the operator all of it', async () => {
  const warned = warnings();
  const channel = localChannel();
  const { settled, info } = await startBound(channel, { script: [{ status: 400, body: 'internal detail' }, 'fine'] });
  await Promise.all([channel.say('one'), channel.say('two')]);
  await settled();
  expect(channel.texts()).toEqual([FAILURE_REPLY, 'fine']);
  expect(warned).toEqual([expect.stringContaining('internal detail')]);
  expect(info()).toMatchObject({ failedTurns: 1, answered: 2 });
});

test('a send that fails is tried again under the same id, unless the failure is final', async () => {
  warnings();
  const tried = [];
  const channel = localChannel({
    beforeSend({ id, text }) {
      if (text === 're: blocked') throw new ChannelError('Blocked.', { isFinal: true });
      if (tried.push(id) === 1) throw new Error('Down.');
    },
  });
  const { settled, info } = await startBound(channel);
  await Promise.all([channel.say('blocked'), channel.say('two')]);
  await settled();
  expect([channel.texts(), tried]).toEqual([['re: two'], [tried[0], tried[0]]]);
  expect(info()).toMatchObject({ status: 'running', undelivered: 1, answered: 1 });
});

test('a message waits for an agent that is not there yet', async () => {
  warnings();
  const channel = localChannel();
  const { runtime } = await startFleet({
    modules: [channels({ main: { channel, agent: 'late', allow: ['*'], allowEphemeral: true } })],
  });
  const list = async () => (await runtime.operations.get('channel.list').call({}, { runtime })).channels;
  await channel.say('hi');
  await eventually(list).toMatchObject([{ status: 'failing', pending: 1, problem: expect.stringContaining(`'late'`) }]);
  runtime.agent({ id: 'late' });
  await eventually(list).toMatchObject([{ status: 'running', pending: 0, answered: 1 }]);
  expect(channel.texts()).toEqual(['re: hi']);
});

test('a purge drops the messages that wait, even for an agent that can be loaded again', async () => {
  warnings();
  const channel = localChannel();
  const { runtime, mock, settled } = await startBound(channel, { script: holding(gate()), resolveAgent: () => ({}) });
  await Promise.all([channel.say('hold'), channel.say('two'), channel.say('three')]);
  await eventually(() => mock.requests.length).toBe(1);
  await runtime.removeAgent('a', { purge: true });
  await settled();
  expect(await (await runtime.loadAgent('a')).sessions.list()).toEqual([]);
  expect(mock.requests.length).toBe(1);
});

test('a message past a limit is not taken', async () => {
  const channel = localChannel();
  await startBound(channel, { script: holding(gate()) });
  expect((await failure(channel.say('x'.repeat(2 ** 20 + 1)))).code).toBe('TOO_LARGE');
  expect((await failure(channel.say('hi', { chat: 'a\nb' }))).code).toBe('INVALID_OPTION');
  await channel.say('hold');
  for (let at = 0; at < 63; at++) await channel.say('x'.repeat(2 ** 20));
  expect((await failure(channel.say('x'.repeat(2 ** 20)))).code).toBe('MAILBOX_FULL');
});

test('a long reply is cut at the best place, and never inside a grapheme', async () => {
  const channel = localChannel({ maxReplyLength: 24 });
  let reply = '';
  const { settled } = await startBound(channel, { script: () => ({ text: [reply] }) });
  const partsOf = async (text) => {
    reply = text;
    await channel.say('Go.');
    await settled();
    return channel.sent.splice(0).map((part) => part.text);
  };
  expect(await partsOf('The first one.\n\nA\nb. The second. And a third that goes on and on')).toEqual([
    'The first one.\n\n',
    'A\nb. The second. ',
    'And a third that goes ',
    'on and on',
  ]);
  const tall = `a${'\u{1d167}'.repeat(20)}`;
  expect((await partsOf(tall)).map(({ length }) => length)).toEqual([23, 18]);

  const graphemes = (text) =>
    [...new Intl.Segmenter().segment(text)].map(({ segment }) => segment).filter((each) => each.trim());
  const pieces = fc.constantFrom(
    'a',
    'word',
    ' ',
    '. ',
    '\r\n',
    '\n\n',
    '👩‍👩‍👧‍👦',
    '🇳🇴',
    '👍🏽',
    'e\u0301',
    ' \u0301',
    '漢。',
    'क्षि',
  );
  await fc.assert(
    fc.property(fc.array(pieces, { maxLength: 60, size: 'max' }), async (chosen) => {
      const text = `x${chosen.join('')}`;
      const parts = await partsOf(text);
      expect(parts.filter((part) => part.length > 24 || !part.trim())).toEqual([]);
      expect(parts.flatMap(graphemes)).toEqual(graphemes(text));
    }),
    runs(40),
  );
});

test('mistakes fail at set-up, by name', async () => {
  const { runtime } = await startFleet();
  runtime.agent({ id: 'a' });
  const channel = localChannel();
  const problem = async (bindings) => (await failure(startChannels(runtime, bindings))).message;
  expect(await problem({ 'a:b': { channel, agent: 'a' } })).toContain(`'a:b' is no name`);
  expect(await problem({ x: { channel, agent: 'a', alow: [] } })).toContain(`Did you mean 'allow'?`);
  expect(await problem({ x: { channel: {}, agent: 'a' } })).toContain(`'channel' must be a channel`);
  expect(await problem({ x: { channel, agent: 'a' } })).toMatch(
    /'x' would .* lose .* Workspace.dir.* 'allowEphemeral'/,
  );
  expect(await problem({ x: { channel, agent: 'b', allowEphemeral: true } })).toContain(`There is no agent 'b'`);
  expect(await problem({ x: { channel, agent: 'a' }, y: { channel, agent: 'a' } })).toContain('bound already');
  expect((await failure(() => declared({ x: { agent: 'a' } }, {}))).message).toContain(
    `either 'telegram' or 'webhook'`,
  );
  expect(declared({}, {}).operations.map(({ name }) => name)).toEqual(['channel.list', 'channel.refused']);
});

test('grammy is not loaded until a bot starts', async () => {
  const { stdout } = await runScript(`
    import { createRequire } from 'node:module';
    import { telegram } from 'rookery/channels';
    const isLoaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('/grammy/'));
    telegram({ token: '1:a', apiRoot: 'http://127.0.0.1' });
    const before = isLoaded();
    await import('grammy');
    console.log(before, isLoaded());`);
  expect(stdout).toBe('false true\n');
});
