import { setTimeout as sleep } from 'node:timers/promises';
import { Workspace } from 'rookery';
import { telegram } from 'rookery/channels';
import { MemoryStore } from 'rookery/testing';
import { expect, test, vi } from 'vitest';
import { failure, gate, holding } from '../support/fleet.js';
import { pausable } from '../support/pausable.js';
import { startBotApi, TOKEN } from './bot-api.js';
import { eventually, localChannel, startBound, warnings } from './support.js';

async function join(shared, channel, { terms = {}, ...options } = {}) {
  const { store, ...faults } = pausable(shared);
  const workspace = Workspace.stateless(store, { leaseMs: 1500 });
  const node = { workspace, workers: 1, allowMultiple: true, terms: { leaseMs: 1500, ...terms }, ...options };
  return { ...(await startBound(channel, node)), ...faults, channel };
}

test('one runtime polls the bot, and another takes it when that one closes', async () => {
  const [bot, store] = [await startBotApi(), new MemoryStore()];
  const joinWith = (token) => join(store, telegram({ token, apiRoot: bot.apiRoot }), { terms: { allow: [1] } });
  const [one, other] = [await joinWith(TOKEN), await joinWith(TOKEN)];
  expect([one.info().status, other.info().status]).toEqual(['running', 'standby']);
  expect((await failure(joinWith('1:made-up'))).message).toContain(`Check 'token'`);
  const first = bot.say(1, 'first');
  await eventually(() => bot.textsTo(1)).toEqual(['re: first']);
  await one.runtime.close();
  bot.push(first);
  bot.say(1, 'second');
  await eventually(() => bot.textsTo(1)).toEqual(['re: first', 're: second']);
  expect([one.mock.requests.length, other.mock.requests.length, other.info().status]).toEqual([1, 1, 'running']);
});

test('a runtime that is paused past its lease sends nothing when it wakes, and can serve again', async () => {
  warnings();
  const [store, slow] = [new MemoryStore(), gate()];
  const one = await join(store, localChannel(), { script: holding(slow) });
  const other = await join(store, localChannel());
  await Promise.all([one.channel.say('hold'), one.channel.say('next')]);
  await eventually(() => one.mock.requests.length).toBe(1);
  const resume = one.pause();
  const late = failure(one.channel.say('late'));
  await eventually(() => other.channel.texts()).toEqual(['re: hold', 're: next']);
  resume();
  slow.open();
  expect((await late).code).toBe('RUNTIME_CLOSED');
  await one.runtime.idle();
  await eventually(() => one.info().status).toBe('standby');

  // It is not running until it has read its inbox, however long that takes.
  const listRecords = store.listRecords.bind(store);
  store.listRecords = (...given) => sleep(100).then(() => listRecords(...given));
  await other.runtime.close();
  await eventually(() => one.info().status).toBe('running');
  expect(await one.channel.say('hold', { id: '1' })).toBe('duplicate');
  await one.channel.say('late', { id: '3' });
  await one.settled();
  expect([one.channel.texts(), one.mock.requests.length]).toEqual([['re: late'], 2]);
});

test('a lease that is held for long stays short, and stays held', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  const store = new MemoryStore();
  const terms = { leaseMs: 60_000 };
  const one = await join(store, localChannel(), { terms });
  const length = async () => (await store.read('channels.leases', 'main', -1)).from;
  try {
    for (let last = 0, next = 0; next >= last; next = await length()) {
      last = next;
      expect(last).toBeLessThan(300);
      vi.advanceTimersByTime(15_000);
      await sleep(1);
    }
  } finally {
    vi.useRealTimers();
  }
  const other = await join(store, localChannel(), { terms });
  expect([await one.channel.say('hi'), other.info().status]).toEqual(['accepted', 'standby']);
});

test('a purge on another runtime erases the messages that wait', async () => {
  const [store, sending] = [new MemoryStore(), gate()];
  const beforeSend = vi.fn(() => sending.passed);
  const one = await join(store, localChannel({ beforeSend }));
  const other = await join(store, localChannel());
  await Promise.all([one.channel.say('first'), one.channel.say('secret')]);
  await eventually(() => beforeSend.mock.calls.length).toBe(1);
  await other.runtime.removeAgent('a', { purge: true });
  sending.open();
  await one.settled();
  expect([one.mock.requests.length, await one.agent.sessions.list()]).toEqual([1, []]);
});
