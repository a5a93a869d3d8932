import { setTimeout as sleep } from 'node:timers/promises';
import { Workspace } from 'rookery';
import { expect, test } from 'vitest';
import { gate } from '../support/fleet.js';
import { pausable } from '../support/pausable.js';
import { JOB, startNode, until } from './support.js';

const LEASE_MS = 1500;

/** What must hold for runtimes on one store. `newStore` makes an empty one, and gives a way to connect to it. */
export function sharedStoreTests(newStore) {
  async function join(connect, options = {}) {
    const { store, ...faults } = pausable(await connect());
    const node = await startNode({ workspace: Workspace.stateless(store), cron: { leaseMs: LEASE_MS }, ...options });
    return { ...node, ...faults };
  }

  test('each due time fires once in all', async () => {
    const connect = await newStore();
    const nodes = await Promise.all([join(connect), join(connect), join(connect)]);
    const turns = [];
    for (const { runtime } of nodes) runtime.events.on('turn-started', ({ turnId }) => turns.push(turnId));
    const names = Array.from({ length: 20 }, (_, index) => `job-${index}`);
    const setAll = ({ cron }) => Promise.all(names.map((name) => cron.set({ ...JOB, name, schedule: '* * * * * *' })));
    await Promise.all(nodes.map(setAll));
    const histories = () => Promise.all(names.map((name) => nodes[0].cron.history(name)));
    await until(async () => (await histories()).every((runs) => runs.length >= 2));
    await Promise.all(nodes.map(({ cron }) => cron.close()));
    expect(new Set(turns).size).toBe(turns.length);
    expect(nodes.flatMap(({ calls }) => calls)).toHaveLength(turns.length);
  });

  test('a job that is set or removed on one reaches the other, which alone has its agent', async () => {
    const connect = await newStore();
    const [one, other] = await Promise.all([join(connect, { agents: [] }), join(connect)]);
    await one.cron.set({ ...JOB, schedule: 'every 1s' });
    await until(() => other.calls.length === 1);
    await one.cron.remove('job');
    // As retention would. The other can then no longer follow the log.
    await (await connect()).expireSessions(Date.now() + 60_000, 100);
    await one.cron.set({ ...JOB, name: 'later', message: 'later', schedule: 'in 2s' });
    await until(() => other.calls.includes('later'));
    expect(other.calls).toEqual(['tick', 'later']);
    expect(await other.cron.list()).toMatchObject([{ name: 'later' }]);
  });

  test('a run that outlasts the lease is not overlapped, and is taken over when its runtime dies', async () => {
    const connect = await newStore();
    const one = await join(connect, { reply: () => gate().passed });
    await one.cron.set({ ...JOB, schedule: 'every 1s' });
    await until(() => one.calls.length === 1);
    const [{ nextRunAt: dueAt }] = await one.cron.list();
    const other = await join(connect);
    await sleep(LEASE_MS * 1.6);
    expect(other.calls).toEqual([]);
    one.cutOff();
    await until(async () => (await other.cron.history('job')).length > 0);
    expect((await other.cron.history('job')).at(-1)).toMatchObject({ dueAt, status: 'ok' });
  });

  test('a runtime that is paused past its lease stores nothing of its run when it wakes', async () => {
    const connect = await newStore();
    const slow = gate();
    const one = await join(connect, { reply: () => slow.passed });
    await one.cron.set({ ...JOB, schedule: 'in 1s', session: 's' });
    await until(() => one.calls.length === 1);
    const resume = one.pause();
    const other = await join(connect);
    await other.settled();
    const runs = await other.cron.history('job');
    expect(runs).toMatchObject([{ status: 'ok', reply: 're: tick' }]);
    resume();
    slow.open('stale');
    await one.settled();
    await one.cron.close();
    expect(await other.cron.history('job')).toEqual(runs);
    const messages = await other.runtime.getAgent('a').sessions.messages('s');
    expect([messages.map(({ content }) => content), one.calls.length]).toEqual([['tick', 're: tick'], 1]);
  });

  test('a turn that had ended when its runtime died is recorded, and not run again', async () => {
    const connect = await newStore();
    const one = await join(connect);
    const ended = gate();
    one.runtime.events.on('turn-ended', () => ended.open(one.cutOff()));
    await one.cron.set({ ...JOB, schedule: 'in 1s' });
    await ended.passed;
    const other = await join(connect);
    await other.settled();
    expect(await other.cron.history('job')).toMatchObject([{ status: 'ok', reply: 're: tick' }]);
    expect(other.calls).toEqual([]);
  });
}
