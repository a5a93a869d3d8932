import { setTimeout as sleep } from 'node:timers/promises';
import { Access, Workspace } from 'rookery';
import { MemoryStore } from 'rookery/testing';
import { expect, test, vi } from 'vitest';
import { echo, failure, gate, holding, simpleTool, startFleet } from '../support/fleet.js';
import { outline, paying } from '../support/replica-script.js';

const LEASE_MS = 1000;
const PAID = ['pay', 'call', 'paid', 're: pay'];
const HELLO = ['hello', 're: hello'];

const eventually = (read) => expect.poll(read, { timeout: 20_000 });

/** A runtime whose agent's `pay` tool waits for `payment.open()`. */
async function startReplica(store, { leaseMs = LEASE_MS, ...options } = {}) {
  const workspace = Workspace.stateless(store, { leaseMs });
  const fleet = await startFleet({ script: paying, workspace, workers: 1, allowMultiple: true, ...options });
  const payment = gate();
  const pay = vi.fn(() => payment.passed.then(() => 'paid'));
  const tools = [simpleTool('pay', pay, { effect: 'write' })];
  const agent = fleet.runtime.agent({ id: 'a', access: Access.full(), tools });
  const send = (text, more = {}) => agent.run(text, { session: 's', ...more });
  return { ...fleet, agent, payment, pay, send, said: async () => outline(await agent.sessions.messages('s')) };
}

/** Two replicas, the first of which is in the middle of a `write` call. */
async function midPayment({ store = new MemoryStore(), turn = {}, first: own = {}, second: other = {} } = {}) {
  const [first, second] = await Promise.all([startReplica(store, own), startReplica(store, other)]);
  const paid = first.send('pay', turn);
  paid.catch(() => {});
  await eventually(() => first.pay).toHaveBeenCalled();
  return { store, first, second, paid };
}

const parked = ({ runtime }) => eventually(() => runtime.stats().parkedTurns).toBe(1);

function withoutHeartbeats() {
  return Object.assign(new MemoryStore(), { putRecord: async () => {} });
}

test('a turn waits, holding no slot, for an open turn that outlasts its lease', async () => {
  const { store, first, second, paid } = await midPayment({ second: { maxActiveTurns: 1 } });
  const waiting = second.send('hello');
  await parked(second);
  await second.agent.run('another session');
  await sleep(2.5 * LEASE_MS);
  expect(second.mock.requests).toHaveLength(1);
  first.payment.open();
  await Promise.all([paid, waiting]);

  expect(await first.said()).toEqual([...PAID, ...HELLO]);
  expect(await store.listRecords('', 'replicas', { limit: 1 })).toEqual([]);
});

test('a turn that was at the model when another opened runs after that one', async () => {
  const [store, slow] = [new MemoryStore(), gate()];
  const [first, second] = await Promise.all([startReplica(store), startReplica(store, { script: holding(slow) })]);
  const loser = second.send('hold');
  await second.mock.waitForRequests(1);
  const paid = first.send('pay');
  await eventually(() => first.pay).toHaveBeenCalled();
  slow.open();
  await parked(second);
  first.payment.open();
  await Promise.all([paid, loser]);

  expect(await first.said()).toEqual([...PAID, 'hold', 're: hold']);
});

test('a wait can be cancelled or time out, and stores nothing', async () => {
  const { first, second, paid } = await midPayment();
  const turn = second.agent.turn('hello', { session: 's' });
  await parked(second);
  turn.cancel();
  expect((await failure(turn.outcome)).code).toBe('CANCELLED');
  expect((await failure(second.send('hello', { timeoutMs: 100 }))).code).toBe('TIMEOUT');
  expect(second.runtime.stats()).toMatchObject({ activeTurns: 0, parkedTurns: 0 });
  first.payment.open();
  await paid;

  expect(await first.said()).toEqual(PAID);
});

test('sessions.append waits too, until its runtime closes', async () => {
  const { store, first, second, paid } = await midPayment();
  const third = await startReplica(store);
  const appended = second.agent.sessions.append('s', { role: 'user', content: 'note' });
  const abandoned = failure(third.agent.sessions.append('s', { role: 'user', content: 'never' }));
  await third.runtime.close({ drainMs: 200 });
  expect((await abandoned).code).toBe('RUNTIME_CLOSED');
  first.payment.open();
  await Promise.all([paid, appended]);

  expect(await first.said()).toEqual([...PAID, 'note']);
});

test('a silent replica loses its open turn, and cannot go on with it', async () => {
  const { first, second, paid } = await midPayment({ store: withoutHeartbeats() });
  await second.send('hello');
  expect(second.mock.requests[0].body.messages[2].content).toMatch(/outcome is unknown/);
  first.payment.open();

  expect(await failure(paid)).toMatchObject({ code: 'WORKER_CRASHED', message: expect.stringMatching(/gone on/) });
  expect(await first.said()).toEqual(['pay', 'call', ...HELLO]);
  expect(first.pay).toHaveBeenCalledOnce();
});

test('time for which the store is down does not count as silence', async () => {
  const { store, first, second, paid } = await midPayment();
  const waiting = second.send('hello');
  await parked(second);
  const back = sleep(2 * LEASE_MS);
  for (const method of ['read', 'getRecord', 'putRecord']) {
    const call = store[method].bind(store);
    store[method] = (...args) => back.then(() => call(...args));
  }
  await sleep(2.5 * LEASE_MS);
  first.payment.open();
  await Promise.all([paid, waiting]);

  expect(await first.said()).toEqual([...PAID, ...HELLO]);
});

test.each([
  ['its own replica, at once', 'first', 600_000],
  ['another, though its replica lives on', 'second', LEASE_MS],
])('a turn left open by a failed commit is passed by %s', async (_, next, leaseMs) => {
  const { store, paid, ...replicas } = await midPayment({ first: { leaseMs } });
  const tools = [simpleTool('pay', () => gate().passed, { effect: 'write' })];
  const other = replicas.first.runtime.agent({ id: 'b', access: Access.full(), tools }).turn('pay', { session: 's' });
  await eventually(() => store.listSessions('b', { limit: 1 })).toHaveLength(1);
  vi.spyOn(store, 'append').mockRejectedValueOnce(new Error('disk full'));
  replicas.first.payment.open();
  expect((await failure(paid)).code).toBe('STORE_FAILED');

  expect((await replicas[next].send('hello')).reply).toBe('re: hello');
  other.cancel();
});

test('a repeat on another replica waits for a live owner, and gets the result of its write', async () => {
  const { first, second, paid } = await midPayment({ turn: { id: 't' }, first: { leaseMs: 600_000 } });
  const abandoned = second.agent.turn('pay', { session: 's', id: 't' });
  await parked(second);
  abandoned.cancel();
  expect((await failure(abandoned.outcome)).code).toBe('CANCELLED');
  const again = second.send('pay', { id: 't' });
  await parked(second);
  first.payment.open();

  expect(await again).toEqual(await paid);
  expect(await first.said()).toEqual(PAID);
  expect(second.mock.requests).toEqual([]);
});

test('a repeat goes on from the last commit of a silent replica', async () => {
  const { first, second, paid } = await midPayment({ store: withoutHeartbeats(), turn: { id: 't' } });
  const again = await second.send('pay', { id: 't' });
  first.payment.open();

  expect(await paid).toEqual(again);
  expect(await first.said()).toEqual(['pay', 'call', expect.stringMatching(/outcome is unknown/), 're: pay']);
  expect(second.pay).not.toHaveBeenCalled();
});

test('a repeat with takeOver does not wait, and its old owner gets the same outcome', async () => {
  const slow = gate();
  const script = async (request) => slow.passed.then(() => paying(request));
  const { first, second, paid } = await midPayment({
    turn: { id: 't' },
    first: { leaseMs: 600_000 },
    second: { script },
  });
  const again = second.send('pay', { id: 't', takeOver: true });
  await second.mock.waitForRequests(1);
  first.payment.open();
  await parked(first);
  slow.open();

  expect((await Promise.all([paid, again])).map(({ reply }) => reply)).toEqual(['re: pay', 're: pay']);
  expect(await first.said()).toEqual(['pay', 'call', expect.stringMatching(/outcome is unknown/), 're: pay']);
  expect([first, second].map(({ pay, mock }) => [pay.mock.calls.length, mock.requests.length])).toEqual([
    [1, 1],
    [0, 1],
  ]);
});

test('a turn keeps its place when its shard crashes', async () => {
  const { first, second, paid } = await midPayment({ first: { leaseMs: 600_000 } });
  const waiting = second.send('hello');
  await parked(second);
  await failure(first.agent.run('POISON:exit'));
  await Promise.all([paid, waiting]);

  expect(await first.said()).toEqual(['pay', 'call', expect.stringMatching(/outcome is unknown/), 're: pay', ...HELLO]);
  expect(first.pay).toHaveBeenCalledOnce();
});

test('a turn whose session is deleted elsewhere fails, and does not write again', async () => {
  const { first, second, paid } = await midPayment();
  await second.agent.sessions.delete('s');
  first.payment.open();

  expect((await failure(paid)).code).toBe('CANCELLED');
  expect(first.pay).toHaveBeenCalledOnce();
});

test('a slow turn among a stream of fast ones calls its model at most twice', async () => {
  const store = new MemoryStore();
  const script = (request) => ({ text: echo(request), latencyMs: 200 });
  const [slow, fast] = await Promise.all([startReplica(store, { script }), startReplica(store)]);
  let isOver = false;
  const streaming = (async () => {
    while (!isOver) await fast.send('hello');
  })();
  await slow.send('slow').finally(() => (isOver = true));
  await streaming;

  expect(slow.mock.requests.length).toBeLessThanOrEqual(2);
  expect((await slow.said()).filter((text) => !HELLO.includes(text))).toEqual(['slow', 're: slow']);
});

test('a store that refuses every append fails the call, which does not try for ever', async () => {
  const { agent, send } = await startReplica(Object.assign(new MemoryStore(), { append: async () => false }));
  expect((await failure(send('hello'))).code).toBe('STORE_FAILED');
  expect((await failure(agent.sessions.append('s', { role: 'user', content: 'note' }))).code).toBe('STORE_FAILED');
});

test("with no rival, a short turn's claim costs no write", async () => {
  const store = new MemoryStore();
  const [append, put, erase] = ['append', 'putRecord', 'deleteRecord'].map((method) => vi.spyOn(store, method));
  const { send, payment } = await startReplica(store, { leaseMs: 600_000 });
  payment.open();
  for (const text of ['hello', 'pay']) await send(text);

  expect(append).toHaveBeenCalledTimes(1 + 3);
  expect([...put.mock.calls, ...erase.mock.calls].filter(([owner]) => owner === '')).toEqual([]);
});
