import { Access, Workspace } from 'rookery';
import { startMock } from 'rookery/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { calling, gate, holding, simpleTool } from '../support/fleet.js';
import { startNode, tempFolder } from '../support/process.js';
import { startBotApi, TOKEN } from './bot-api.js';
import { eventually, FAILURE_REPLY, localChannel, startBound, warnings } from './support.js';

async function restart(workspace, { channel = localChannel(), ...options } = {}) {
  const bound = await startBound(channel, { workspace, ...options });
  await bound.settled();
  return { ...bound, channel };
}

test('after kill -9, what Telegram has forgotten is still answered, once and in order', async () => {
  const bot = await startBotApi();
  const slow = gate();
  const mock = await startMock({ script: holding(slow) });
  onTestFinished(() => mock.close());
  const source = `
    import { Provider, Runtime, Workspace } from 'rookery';
    import { channels, telegram } from 'rookery/channels';
    const channel = telegram({ token: '${TOKEN}', apiRoot: '${bot.apiRoot}' });
    const runtime = await Runtime.start({
      provider: Provider.openaiCompatible({ baseUrl: '${mock.baseUrl}', model: 'mock' }),
      workspace: Workspace.dir(${JSON.stringify(tempFolder())}),
      modules: [channels({ main: { channel, agent: 'a', allow: [1] } })],
    });
    runtime.agent({ id: 'a' });
    process.on('SIGTERM', () => runtime.close());`;
  const updates = ['done', 'hold', 'queued'].map((text) => bot.say(1, text));
  const first = startNode(['--input-type=module', '--eval', source]);
  await eventually(() => [mock.requests.length, bot.unconfirmed.length]).toEqual([2, 0]);
  first.child.kill('SIGKILL');
  await first.ended;

  slow.open();
  for (const update of updates) bot.push(update);
  bot.say(1, 'new');
  const second = startNode(['--input-type=module', '--eval', source]);
  await eventually(() => bot.textsTo(1)).toEqual(['re: done', 're: hold', 're: queued', 're: new']);
  expect(mock.requests.map(({ lastUserText }) => lastUserText)).toEqual(['done', 'hold', 'hold', 'queued', 'new']);
  second.child.kill('SIGTERM');
  expect(await second.ended).toMatchObject({ status: 0, stderr: '' });
});

test('a close sends the reply of a turn that drains, and keeps what waits behind it', async () => {
  const workspace = Workspace.dir(tempFolder());
  const [slow, channel] = [gate(), localChannel()];
  const { runtime, mock } = await startBound(channel, { workspace, script: holding(slow) });
  await Promise.all([channel.say('hold'), channel.say('next')]);
  await eventually(() => mock.requests.length).toBe(1);
  const closed = runtime.close();
  await expect(channel.say('late')).rejects.toMatchObject({ code: 'RUNTIME_CLOSED' });
  slow.open();
  await closed;
  expect(channel.texts()).toEqual(['re: hold']);
  expect((await restart(workspace)).channel.texts()).toEqual(['re: next']);
});

test.each(['readonly', 'full'])('a %s turn that a close cuts off before any call is answered later', async (access) => {
  const workspace = Workspace.dir(tempFolder());
  const channel = localChannel();
  const options = { agent: { access: Access.full() }, terms: { access } };
  const { runtime, mock } = await startBound(channel, { workspace, script: holding(gate()), ...options });
  await channel.say('hold');
  await eventually(() => mock.requests.length).toBe(1);
  await runtime.close({ drainMs: 0 });
  expect([channel.texts(), (await restart(workspace, options)).channel.texts()]).toEqual([[], ['re: hold']]);
});

test('a turn that a close cuts off after a write is not run again, and its sender is told', async () => {
  warnings();
  const workspace = Workspace.dir(tempFolder());
  const channel = localChannel();
  let payments = 0;
  const tools = [simpleTool('pay', () => ++payments && gate().passed, { effect: 'write' })];
  const options = {
    script: calling({ name: 'pay' }),
    agent: { access: Access.full(), tools },
    terms: { access: 'full' },
  };
  const { runtime } = await startBound(channel, { workspace, ...options });
  await channel.say('Pay.');
  await eventually(() => payments).toBe(1);
  await runtime.close({ drainMs: 0 });
  expect([(await restart(workspace, options)).channel.texts(), payments]).toEqual([[FAILURE_REPLY], 1]);
});

test('a reply that was sent in part goes on from there, with no new turn', async () => {
  const warned = warnings();
  const workspace = Workspace.dir(tempFolder());
  const beforeSend = ({ text }) => text === 'three' && Promise.reject(new Error('Down.'));
  const channel = localChannel({ maxReplyLength: 5, beforeSend });
  const { runtime } = await startBound(channel, { workspace, script: ['one two three'] });
  await channel.say('Count.');
  await eventually(() => warned.length).toBe(1);
  await runtime.close();
  const again = await restart(workspace);
  expect([channel.texts(), again.channel.texts(), again.mock.requests]).toEqual([['one ', 'two '], ['three'], []]);
});

test('a stored message is dropped if its sender is no longer allowed', async () => {
  const workspace = Workspace.dir(tempFolder());
  const channel = localChannel();
  const { runtime } = await startBound(channel, { workspace, script: holding(gate()) });
  await channel.say('hold');
  await runtime.close({ drainMs: 0 });
  const again = await restart(workspace, { terms: { allow: [] } });
  expect([again.channel.sent, again.mock.requests]).toEqual([[], []]);
});

test('an id is remembered for a week', async () => {
  const workspace = Workspace.dir(tempFolder());
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  for (const [days, receipt] of [
    [0, 'accepted'],
    [6, 'duplicate'],
    [2, 'accepted'],
  ]) {
    vi.setSystemTime(Date.now() + days * 86_400_000);
    const { channel, runtime, settled } = await restart(workspace);
    await eventually(() => channel.say('hi', { id: 'k' })).toBe(receipt);
    await settled();
    await runtime.close();
  }
});
