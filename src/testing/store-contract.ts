import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Page, Store } from '../protocol/store.js';

export interface StoreCheck {
  readonly name: string;
  /** Rejects if the store breaks the rule. */
  run(): Promise<void>;
}

/** Keys that a store may confuse with one another, by folding case, trimming, normalising, matching or cutting. */
const AWKWARD_KEYS = [
  ...['a', 'A', 'a ', ' a', 'a\0', 'a\0b', 'a\n', 'a%', 'a_', 'ab', 'a*', "a'", 'a"', 'a\\', 'a/b', 'a:b', '../a'],
  ...['1', '01', '1.0', 'null', '__proto__', 'constructor', '\u00e9', 'e\u0301', '鴉', '\uffff', '🐦', '🪶'],
  ...['x', 'y'].map((last) => '鴉'.repeat(511) + last),
];

/** Records are opaque: a store that parses, trims or re-encodes them changes one of these. */
const AWKWARD_VALUES = [
  '',
  ' x\r\n',
  '{"b": 1.0,  "a":"\\u0000"}',
  'null',
  '007',
  '\'\\"',
  'e\u0301鴉🐦',
  'same',
  'same',
];
const LARGE_VALUE = 'é🐦'.repeat(2 ** 19);

const ALL: Page = { limit: 1000 };

function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index).padStart(4, '0'));
}

async function transcript(store: Store, agent: string, session: string): Promise<string[]> {
  return (await store.read(agent, session, 0)).records;
}

async function slice(store: Store, session: string, start: number, limit?: number): Promise<[number, string[]]> {
  const { from, records } = await store.read('ann', session, start, limit);
  return [from, records];
}

async function sessionIds(store: Store, agent: string, page = ALL): Promise<string[]> {
  return (await store.listSessions(agent, page)).map(({ id }) => id);
}

async function entries(store: Store, owner: string, collection: string, page = ALL): Promise<string[][]> {
  return (await store.listRecords(owner, collection, page)).map(({ key, value }) => [key, value]);
}

/** The store's own clock is used throughout, since a database's may differ from this machine's. */
async function timesOf(store: Store, agent: string, session: string) {
  const found = (await store.listSessions(agent, ALL)).find(({ id }) => id === session);
  assert.ok(found, `listSessions lacks '${session}'`);
  return { createdAt: found.createdAt, updatedAt: found.updatedAt };
}

/** A store chooses how to order awkward keys, but its pages must follow that one order. */
async function checkPaging(add: (key: string) => Promise<unknown>, list: (page: Page) => Promise<unknown[]>) {
  assert.deepEqual(await list(ALL), []);
  for (const key of ['d', 'b', 'e', 'c']) await add(key);
  assert.deepEqual(await list({ limit: 3 }), ['b', 'c', 'd']);
  assert.deepEqual(await list({ after: 'c', limit: 3 }), ['d', 'e']);
  assert.deepEqual(await list({ after: 'bb', limit: 1 }), ['c'], '`after` need not be a key that exists');
  assert.deepEqual(await list({ after: 'e', limit: 3 }), []);

  for (const key of AWKWARD_KEYS) await add(key);
  const keys = (await list(ALL)) as string[];
  assert.deepEqual(keys.toSorted(), [...AWKWARD_KEYS, 'b', 'c', 'd', 'e'].sort());
  for (const [index, after] of keys.entries()) {
    assert.deepEqual(await list({ after, limit: 2 }), keys.slice(index + 1, index + 3));
  }
}

const RULES: Record<string, (store: Store) => Promise<void>> = {
  async 'an unknown session is empty, and reading does not create it'(store) {
    for (const from of [0, 3, -1]) assert.deepEqual(await slice(store, 's', from), [0, []]);
    assert.deepEqual(await sessionIds(store, 'ann'), []);
  },

  async 'a transcript keeps its order'(store) {
    const records = numbered(1200).reverse();
    assert.equal(await store.append('ann', 's', 0, records.slice(0, 1)), true);
    assert.equal(await store.append('ann', 's', 1, records.slice(1, 1198)), true);
    assert.equal(await store.append('ann', 's', 1198, records.slice(1198)), true);
    assert.deepEqual(await transcript(store, 'ann', 's'), records);
  },

  async 'read starts at `from`, which counts from the end if negative'(store) {
    await store.append('ann', 's', 0, ['a', 'b']);
    await store.append('ann', 's', 2, ['c']);
    for (const from of [0, -3, -9]) assert.deepEqual(await slice(store, 's', from), [0, ['a', 'b', 'c']]);
    for (const from of [1, -2]) assert.deepEqual(await slice(store, 's', from), [1, ['b', 'c']]);
    for (const from of [2, -1]) assert.deepEqual(await slice(store, 's', from), [2, ['c']]);
    for (const from of [1, -2]) assert.deepEqual(await slice(store, 's', from, 1), [1, ['b']]);
    assert.deepEqual(await slice(store, 's', 1, 9), [1, ['b', 'c']]);
    for (const from of [3, 9]) assert.deepEqual(await slice(store, 's', from), [3, []]);
  },

  async 'an append at the wrong sequence number changes nothing'(store) {
    assert.equal(await store.append('ann', 's', 1, ['x']), false);
    assert.deepEqual(await sessionIds(store, 'ann'), []);
    await store.append('ann', 's', 0, ['a', 'b']);
    const times = await timesOf(store, 'ann', 's');
    await sleep(5);
    for (const seq of [0, 1, 3]) assert.equal(await store.append('ann', 's', seq, ['x', 'y', 'z']), false);
    assert.deepEqual(await transcript(store, 'ann', 's'), ['a', 'b']);
    assert.deepEqual(await timesOf(store, 'ann', 's'), times);
  },

  async 'of appends that race, exactly one wins, whole'(store) {
    for (const seq of [0, 2, 4]) {
      const rivals = numbered(16).map((name) => [`${name} first`, `${name} second`]);
      const won = await Promise.all(rivals.map((records) => store.append('ann', 's', seq, records)));
      assert.deepEqual(
        [(await store.read('ann', 's', seq)).records],
        rivals.filter((_, index) => won[index]),
      );
    }
  },

  async 'a read never sees part of an append'(store) {
    const records = numbered(50);
    let settled = false;
    const watch = async (): Promise<void> => {
      for (let reads = 0; !settled && reads < 200; reads++) {
        const { length } = await transcript(store, 'ann', 's');
        assert.ok(length === 0 || length === records.length, `saw ${length} of ${records.length} records`);
      }
    };
    await Promise.all([store.append('ann', 's', 0, records).finally(() => (settled = true)), watch()]);
  },

  async 'appends to many sessions at once are each seen as soon as they resolve'(store) {
    const converse = async (id: string): Promise<void> => {
      assert.equal(await store.append('ann', id, 0, [id]), true);
      assert.equal(await store.append('ann', id, 1, ['next']), true);
      assert.deepEqual(await transcript(store, 'ann', id), [id, 'next']);
    };
    await Promise.all(numbered(300).map(converse));
    assert.deepEqual(await sessionIds(store, 'ann'), numbered(300));
  },

  async 'records and values come back exactly'(store) {
    const values = [...AWKWARD_VALUES, LARGE_VALUE];
    await store.append('ann', 's', 0, values);
    const stored = await transcript(store, 'ann', 's');
    assert.equal(stored.length, values.length);
    for (const [index, value] of values.entries()) {
      const shown = JSON.stringify(value.slice(0, 40));
      assert.ok(stored[index] === value, `the record ${shown} changed`);
      await store.putRecord('ann', 'c', 'k', value);
      assert.ok((await store.getRecord('ann', 'c', 'k')) === value, `the value ${shown} changed`);
    }
  },

  async 'the store shares no array with its caller'(store) {
    const records = ['a'];
    await store.append('ann', 's', 0, records);
    records.push('x');
    (await transcript(store, 'ann', 's')).push('y');
    assert.deepEqual(await transcript(store, 'ann', 's'), ['a']);
  },

  async 'every agent and session id names its own transcript'(store) {
    const joinAlike = ['', '-', '_'].flatMap((joint) => [
      [`p${joint}q`, 'r'],
      ['p', `q${joint}r`],
    ]);
    const pairs = [...AWKWARD_KEYS.map((id) => ['ann', id]), ['bob', 'a'], ...joinAlike] as [string, string][];
    for (const [index, pair] of pairs.entries()) assert.equal(await store.append(...pair, 0, [`${index}`]), true);
    for (const [index, pair] of pairs.entries()) assert.deepEqual(await transcript(store, ...pair), [`${index}`]);
  },

  async "listSessions pages through one agent's sessions by id"(store) {
    for (const other of ['an', 'anne']) await store.append(other, 'other', 0, ['x']);
    await checkPaging(
      (id) => store.append('ann', id, 0, ['x', 'y']),
      (page) => sessionIds(store, 'ann', page),
    );
  },

  async 'an append moves updatedAt, in milliseconds, and not createdAt'(store) {
    await store.append('ann', 's', 0, ['a']);
    const first = await timesOf(store, 'ann', 's');
    assert.equal(typeof first.createdAt, 'number');
    assert.ok(Math.abs(first.createdAt - Date.now()) < 600_000, 'createdAt is not near the present');
    await sleep(5);
    await store.append('ann', 's', 1, ['b']);
    const second = await timesOf(store, 'ann', 's');
    assert.equal(second.createdAt, first.createdAt);
    assert.ok(second.updatedAt > first.updatedAt, 'updatedAt did not move');
  },

  async 'deleteSession deletes that session alone, and frees its id'(store) {
    await store.append('ann', 'ab', 0, ['kept']);
    await store.append('bob', 'a_', 0, ['kept']);
    await store.append('ann', 'a_', 0, ['old', 'older']);
    assert.equal(await store.deleteSession('ann', 'a_'), true);
    assert.equal(await store.deleteSession('ann', 'a_'), false);
    assert.deepEqual(await sessionIds(store, 'ann'), ['ab']);
    assert.deepEqual(await transcript(store, 'bob', 'a_'), ['kept']);
    assert.equal(await store.append('ann', 'a_', 2, ['late']), false);
    assert.equal(await store.append('ann', 'a_', 0, ['new']), true);
    assert.deepEqual(await transcript(store, 'ann', 'a_'), ['new']);
  },

  async 'expireSessions deletes up to `limit` sessions last appended to before `before`'(store) {
    await store.putRecord('ann', 'c', 'k', 'kept');
    await store.append('ann', 'revived', 0, ['a']);
    for (const agent of ['ann', 'bob', 'cy']) await store.append(agent, 'old', 0, ['a', 'b']);
    await sleep(5);
    await store.append('ann', 'revived', 1, ['b']);
    const { updatedAt } = await timesOf(store, 'ann', 'revived');
    for (const count of [2, 1, 0]) assert.equal(await store.expireSessions(updatedAt, 2), count);
    assert.deepEqual(await sessionIds(store, 'ann'), ['revived']);
    assert.deepEqual(await transcript(store, 'ann', 'revived'), ['a', 'b']);
    assert.deepEqual(await slice(store, 'old', 0), [0, []]);
    assert.equal(await store.append('bob', 'old', 0, ['new']), true);
    assert.deepEqual(await transcript(store, 'bob', 'old'), ['new']);
    assert.equal(await store.getRecord('ann', 'c', 'k'), 'kept');
  },

  async "purge deletes all of one agent's data, and nobody else's"(store) {
    const others = ['a', 'a-b', 'a_bc'];
    for (const agent of [...others, 'a_b']) await store.append(agent, 's', 0, ['x', 'y']);
    for (const owner of [...others, '', 'a_b']) await store.putRecord(owner, 'c', 'k', 'x');
    await Promise.all(
      numbered(600).flatMap((id) => [store.append('a_b', id, 0, ['x']), store.putRecord('a_b', 'd', id, 'x')]),
    );
    await store.purge('a_b');
    await store.purge('unknown');
    assert.deepEqual(await sessionIds(store, 'a_b'), []);
    for (const collection of ['c', 'd']) assert.deepEqual(await entries(store, 'a_b', collection), []);
    assert.equal(await store.append('a_b', 's', 0, ['new']), true);
    assert.deepEqual(await transcript(store, 'a_b', 's'), ['new']);
    for (const agent of others) assert.deepEqual(await transcript(store, agent, 's'), ['x', 'y']);
    for (const owner of [...others, '']) assert.equal(await store.getRecord(owner, 'c', 'k'), 'x');
  },

  async 'a keyed record can be put, replaced and deleted'(store) {
    assert.equal(await store.getRecord('', 'c', 'k'), undefined);
    for (const value of ['first', 'second']) await store.putRecord('', 'c', 'k', value);
    assert.deepEqual(await entries(store, '', 'c'), [['k', 'second']]);
    assert.equal(await store.deleteRecord('', 'c', 'k'), true);
    assert.equal(await store.deleteRecord('', 'c', 'k'), false);
    assert.equal(await store.getRecord('', 'c', 'k'), undefined);
  },

  async 'every owner, collection and key names its own record'(store) {
    const joinAlike = ['', ':', '/'].flatMap((joint) => [
      ['ann', `p${joint}q`, 'r'],
      ['ann', 'p', `q${joint}r`],
    ]);
    const sameKey = [
      ['', 'c', 'a'],
      ['bob', 'c', 'a'],
      ['ann', 'd', 'a'],
    ];
    const names = [...AWKWARD_KEYS.map((key) => ['ann', 'c', key]), ...sameKey, ...joinAlike] as [
      string,
      string,
      string,
    ][];
    for (const [index, name] of names.entries()) await store.putRecord(...name, `${index}`);
    for (const [index, name] of names.entries()) {
      assert.equal(await store.getRecord(...name), `${index}`);
      assert.equal(await store.deleteRecord(...name), true);
    }
  },

  async 'listRecords pages through one collection by key'(store) {
    await store.putRecord('ann', 'cc', 'other', 'x');
    await store.putRecord('', 'c', 'other', 'x');
    await checkPaging(
      (key) => store.putRecord('ann', 'c', key, 'x'),
      async (page) => (await entries(store, 'ann', 'c', page)).map(([key]) => key),
    );
  },
};

/**
 * The checks that every `Store` must pass, for any test runner:
 *
 *     for (const { name, run } of storeContract(() => new MyStore())) test(name, run);
 *
 * Each check calls `makeStore` once, and needs an empty store that nothing else is using. It does not close it.
 */
export function storeContract(makeStore: () => Store | Promise<Store>): StoreCheck[] {
  return Object.entries(RULES).map(([name, check]) => ({ name, run: async () => check(await makeStore()) }));
}
