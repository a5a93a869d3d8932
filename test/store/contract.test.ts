import { Workspace } from 'rookery';
import { MemoryStore, storeContract } from 'rookery/testing';
import { describe, expect, test } from 'vitest';
import { tempFolder } from '../support/process.js';
import { open } from './open.js';

const STORES = {
  MemoryStore: () => new MemoryStore(),
  'SQLite, on the store thread': async () => (await open(Workspace.dir(tempFolder()))).store,
  "a host's store, behind a port": async () => (await open(Workspace.stateless(new MemoryStore()))).store,
};

describe.each(Object.entries(STORES))('%s', (_, makeStore) => {
  for (const { name, run } of storeContract(makeStore)) test(name, run);
});

const EVERYTHING = { limit: Infinity };
const lengthOf = async (store, agent, id) => (await store.read(agent, id, Infinity)).from;

/** Each gives the methods that it gets wrong, in terms of a store that is right. */
const FLAWS = {
  'checks the sequence number and then writes, without a lock': (good) => ({
    async append(agent, id, seq, records) {
      if ((await lengthOf(good, agent, id)) !== seq) return false;
      while (!(await good.append(agent, id, await lengthOf(good, agent, id), records)));
      return true;
    },
  }),
  'writes one record at a time': (good) => ({
    async append(agent, id, seq, records) {
      for (const record of records) if (!(await good.append(agent, id, seq++, [record]))) return false;
      return true;
    },
  }),
  'accepts a sequence number past the end': (good) => ({
    append: async (agent, id, seq, records) =>
      good.append(agent, id, Math.min(seq, await lengthOf(good, agent, id)), records),
  }),
  'folds the case of session ids': (good) => ({
    append: (agent, id, ...rest) => good.append(agent, id.toLowerCase(), ...rest),
    read: (agent, id, ...rest) => good.read(agent, id.toLowerCase(), ...rest),
  }),
  'cuts records at 64 KiB': (good) => ({
    append: (agent, id, seq, records) =>
      good.append(
        agent,
        id,
        seq,
        records.map((record) => record.slice(0, 65535)),
      ),
  }),
  'echoes a `from` past the end': (good) => ({
    read: async (agent, id, from, limit) => ({
      ...(await good.read(agent, id, from, limit)),
      ...(from >= 0 && { from }),
    }),
  }),
  'ignores the limit of a read': (good) => ({ read: (agent, id, from) => good.read(agent, id, from) }),
  'reads only the first thousand records': (good) => ({
    read: (...args) => good.read(...args).then(({ from, records }) => ({ from, records: records.slice(0, 1000) })),
  }),
  'repeats `after` on the next page': (good) => ({
    listSessions: async (agent, { after = '', limit }) =>
      (await good.listSessions(agent, EVERYTHING)).filter(({ id }) => id >= after).slice(0, limit),
  }),
  'sorts by one collation and pages by another': (good) => ({
    listRecords: async (owner, collection, { after, limit }) =>
      (await good.listRecords(owner, collection, { after, limit: Infinity }))
        .sort((a, b) => a.key.localeCompare(b.key))
        .slice(0, limit),
  }),
  'expires a session appended to exactly at `before`': (good) => ({
    expireSessions: (before, limit) => good.expireSessions(before + 1, limit),
  }),
  'ignores the limit on expiry': (good) => ({ expireSessions: (before) => good.expireSessions(before, Infinity) }),
  'purges sessions but not keyed records': (good) => ({
    async purge(agent) {
      for (const { id } of await good.listSessions(agent, EVERYTHING)) await good.deleteSession(agent, id);
    },
  }),
  'purges with LIKE': (good) => ({
    purge: (agent) => good.purge(agent).then(() => good.purge(agent.replace('_', '-'))),
  }),
  'takes an empty value for a missing one': (good) => ({
    getRecord: async (...args) => (await good.getRecord(...args)) || undefined,
  }),
  'resolves a put before it is written': (good) => ({
    putRecord: async (...args) => void setTimeout(() => good.putRecord(...args)),
  }),
};

test.each(Object.entries(FLAWS))('the contract fails a store that %s', async (_, flaw) => {
  const checks = storeContract(() => {
    const good = new MemoryStore();
    const wrong = flaw(good);
    return new Proxy(wrong, { get: (_, method) => wrong[method] ?? good[method]?.bind(good) });
  });
  const results = await Promise.allSettled(checks.map(({ run }) => run()));
  const failures = results.filter(({ status }) => status === 'rejected').map(({ reason }) => reason.code);
  expect(new Set(failures)).toEqual(new Set(['ERR_ASSERTION']));
  expect(failures.length).toBeLessThan(checks.length / 2);
});
