import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { StoreClient } from '../../src/store/client.js';
import { serveStore } from '../../src/store/serve.js';
import { failure, gate } from '../support/fleet.js';
import { open } from './open.js';

function link(client, store) {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  client.connect(port2);
  return serveStore(port1, store);
}

/** A store whose appends wait at a gate. */
function slowStore() {
  const [arrived, allowed] = [gate(), gate()];
  const store = new MemoryStore();
  const append = store.append.bind(store);
  store.append = (...args) => {
    arrived.open();
    return allowed.passed.then(() => append(...args));
  };
  return { store, arrived: arrived.passed, allow: allowed.open };
}

function fakeTimers() {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

test('a new port gets the unanswered calls, and an append is true only if its own records are there', async () => {
  const client = new StoreClient();
  const appends = ['committed', 'lost', 'beaten'].map((session) => client.append('ann', session, 0, ['a', 'b']));
  const { port1: silent, port2 } = new MessageChannel();
  client.connect(port2);
  await once(silent, 'message');

  const store = new MemoryStore();
  await store.append('ann', 'committed', 0, ['a', 'b', 'later']);
  await store.append('ann', 'beaten', 0, ['a', 'rival']);
  link(client, store);
  expect(await Promise.all(appends)).toEqual([true, true, false]);
  expect((await store.read('ann', 'lost', 0)).records).toEqual(['a', 'b']);
});

test('a call fails after a minute and is not sent later, and an idle client has no timer', async () => {
  fakeTimers();
  const client = new StoreClient();
  const late = failure(client.append('ann', 'late', 0, ['x']));
  vi.advanceTimersByTime(59_000);
  const inTime = client.append('ann', 'in time', 0, ['x']);
  expect(vi.getTimerCount()).toBe(1);
  vi.advanceTimersByTime(2000);
  expect(await late).toMatchObject({ code: 'STORE_FAILED', message: expect.stringContaining('60 s') });

  link(client, new MemoryStore());
  expect(await inTime).toBe(true);
  expect(await client.listSessions('ann', { limit: 9 })).toMatchObject([{ id: 'in time' }]);
  expect(vi.getTimerCount()).toBe(0);
});

test('the fence waits for the calls that were taken, and takes no more', async () => {
  fakeTimers();
  const { store, arrived, allow } = slowStore();
  const client = new StoreClient();
  const connection = link(client, store);
  const taken = client.append('ann', 'taken', 0, ['x']);
  await arrived;

  const stored = connection.close().then(() => store.listSessions('ann', { limit: 9 }));
  void client.append('ann', 'too late', 0, ['x']);
  for (let tick = 0; tick < 5; tick++) await new Promise(setImmediate);
  allow();
  expect(await stored).toMatchObject([{ id: 'taken' }]);
  expect(await taken).toBe(true);
});

test("a workspace closes even if the host's store never answers", async () => {
  fakeTimers();
  const { store, arrived } = slowStore();
  const workspace = await open(Workspace.stateless(store));
  const stuck = failure(workspace.store.append('ann', 's', 0, ['x']));
  await arrived;
  const closed = workspace.close();
  await vi.advanceTimersByTimeAsync(125_000);
  await closed;
  expect(await stuck).toMatchObject({ code: 'STORE_FAILED' });
});

test('a workspace finishes its calls before it closes, and then refuses more', async () => {
  const workspace = await open(Workspace.ephemeral());
  const inFlight = workspace.store.append('ann', 's', 0, ['x']);
  await Promise.all([workspace.close(), workspace.close()]);
  expect(await inFlight).toBe(true);
  expect(await failure(workspace.store.read('ann', 's', 0))).toMatchObject({ code: 'RUNTIME_CLOSED' });
});

test('a write that fails in a group fails alone, and leaves nothing', async () => {
  const { store } = await open(Workspace.ephemeral());
  const group = [['a'], ['b', null], ['c']].map((records, index) => store.append('ann', `${index}`, 0, records));
  const results = await Promise.allSettled(group);
  expect(results.map(({ value, reason }) => value ?? reason.code)).toEqual([true, 'STORE_FAILED', true]);
  expect(await store.listSessions('ann', { limit: 9 })).toMatchObject([{ id: '0' }, { id: '2' }]);
});
