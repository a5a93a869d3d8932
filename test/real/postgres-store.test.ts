import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import * as fc from 'fast-check';
import postgresModule, { postgresStore } from 'rookery/postgres';
import { storeContract } from 'rookery/testing';
import { beforeAll, describe, expect, test } from 'vitest';
import { startFleet } from '../support/fleet.js';
import { sharedPostgres, startRelay } from '../support/postgres.js';
import { runScript } from '../support/process.js';

const postgres = sharedPostgres();
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const recordsOf = async (store, session) => (await store.read('ann', session, 0)).records;

function connectionsEnd(application) {
  const open = () => postgres.sql(`SELECT pid FROM pg_stat_activity WHERE application_name = '${application}'`);
  return expect.poll(open, { timeout: 20_000 }).toEqual([]);
}

describe('the contract', () => {
  for (const { name, run } of storeContract(postgres.open)) test(name, run);
});

describe('the contract, in LATIN1 with a Swedish collation and serializable transactions', () => {
  beforeAll(async () => {
    await postgres.sql(`CREATE DATABASE odd TEMPLATE template0 ENCODING LATIN1 LOCALE_PROVIDER icu ICU_LOCALE 'sv'`);
    await postgres.sql(`ALTER DATABASE odd SET default_transaction_isolation = serializable`);
    await postgres.sql(`ALTER DATABASE odd SET bytea_output = escape`);
  });
  const open = () => postgres.open({ url: postgres.server.url.replace(/postgres$/, 'odd') });
  for (const { name, run } of storeContract(open)) test(name, run);
});

describe('text', () => {
  test('any string comes back exactly, as a key or a value, lone surrogates included', async () => {
    const store = await postgres.open();
    const unit = fc.constantFrom('\ud800', '\udc00', '\ufffd', '\ufeff', '\0', '\xff', 'a', '\\');
    const texts = [...new Set(await fc.sample(fc.string({ unit, maxLength: 4 }), { seed: 8, numRuns: 300 }))];
    await Promise.all(
      texts.flatMap((text) => [store.putRecord('', 'c', text, text), store.append('ann', text, 0, [text])]),
    );
    const listed = [];
    for (let pages = 0; pages <= texts.length / 7; pages++) {
      listed.push(...(await store.listRecords('', 'c', { after: listed.at(-1)?.key, limit: 7 })));
    }
    expect(listed.map(({ key }) => key).sort()).toEqual(texts.toSorted());
    expect(listed.filter(({ key, value }) => key !== value)).toEqual([]);
    expect(await Promise.all(texts.map((text) => recordsOf(store, text)))).toEqual(texts.map((text) => [text]));
  });

  test('keys are in order of code point, as in SQLite', async () => {
    const store = await postgres.open();
    const keys = ['', 'B', 'a', 'a\0', 'a b', 'ab', 'z', 'é', '\uffff', '🐦'];
    await Promise.all(keys.toReversed().map((key) => store.putRecord('', 'c', key, '')));
    expect((await store.listRecords('', 'c', { limit: Infinity })).map(({ key }) => key)).toEqual(keys);
  });

  test('a key that an index cannot hold is refused', async () => {
    const store = await postgres.open();
    const [key] = await fc.sample(fc.base64String({ minLength: 2600, maxLength: 2600 }), { seed: 1, numRuns: 1 });
    await store.putRecord('', '', key, 'fits');
    await expect(store.putRecord('', 'c', key, 'x')).rejects.toMatchObject({ code: 'TOO_LARGE' });
  });

  test('a read of more than 128 MiB is refused before it is sent', async () => {
    const schema = postgres.newSchema();
    const store = await postgres.open({ schema });
    await store.append('ann', 's', 0, ['a', 'b']);
    await postgres.sql(`UPDATE ${schema}.transcripts SET size = 100 << 20`);
    const [whole, part] = await Promise.allSettled([store.read('ann', 's', 0), store.read('ann', 's', 1)]);
    expect(whole.reason.code).toBe('TOO_LARGE');
    expect(part.value.records).toEqual(['b']);
  });
});

describe('batches', () => {
  test("a tick's writes take one round trip, and its reads another", async () => {
    const relay = await startRelay(postgres.server);
    const store = await postgres.open({ url: relay.url });
    await times(300, (n) =>
      Promise.all([store.append('ann', `${n}`, 0, ['x']), store.putRecord('', 'c', `${n}`, 'x')]),
    );
    await times(300, (n) => Promise.all([store.read('ann', `${n}`, 0), store.getRecord('', 'c', `${n}`)]));
    expect(relay.batches).toEqual({ write: 1, read: 1 });
  });

  test('writes take effect in the order they were made', async () => {
    const store = await postgres.open();
    const results = await Promise.all([
      store.append('ann', 's', 0, ['old']),
      store.purge('ann'),
      store.append('ann', 's', 0, ['a']),
      store.deleteSession('ann', 's'),
      store.append('ann', 's', 0, ['b']),
      store.append('ann', 's', 1, ['c']),
    ]);
    expect(results).toEqual([true, undefined, true, true, true, true]);
    expect(await recordsOf(store, 's')).toEqual(['b', 'c']);
  });

  test('a write that the server refuses fails alone, and leaves nothing', async () => {
    const schema = postgres.newSchema();
    const store = await postgres.open({ schema });
    await postgres.sql(`ALTER TABLE ${schema}.transcripts ADD CONSTRAINT no_bad CHECK (record <> 'bad')`);
    const results = await Promise.allSettled(['a', 'bad', 'c'].map((id) => store.append('ann', id, 0, ['first', id])));
    expect(results.map(({ value, reason }) => value ?? reason.code)).toEqual([true, 'STORE_FAILED', true]);
    expect(results[1].reason.message).toContain('no_bad');
    expect((await store.listSessions('ann', { limit: 9 })).map(({ id }) => id)).toEqual(['a', 'c']);
  });

  test('replicas that write the same rows in opposite orders do not deadlock', async () => {
    const schema = postgres.newSchema();
    const stores = await times(4, () => postgres.open({ schema }));
    const keys = Array.from({ length: 100 }, (_, n) => `${n}`);
    await Promise.all(
      stores.map(async (store, replica) => {
        for (let round = 0; round < 15; round++) {
          const writes = keys.flatMap((key) => [
            () => store.putRecord('ann', 'c', key, 'x'),
            () => store.append('ann', key, round % 3, ['x']),
          ]);
          await Promise.all((replica % 2 ? writes.reverse() : writes).map((write) => write()));
          await (replica % 2 ? store.purge('ann') : store.expireSessions(Infinity, 50));
        }
        await store.close();
      }),
    );
    // A deadlock is retried, so only the server's count would show it. A backend reports that as it exits.
    await connectionsEnd('rookery');
    expect(await postgres.sql('SELECT sum(deadlocks) FROM pg_stat_database')).toEqual([{ sum: '0' }]);
  });
});

describe('a lost connection', () => {
  test('writes whose answer was lost get their own outcomes, and are not made again', async () => {
    const relay = await startRelay(postgres.server);
    const schema = postgres.newSchema();
    const [store, rival] = await Promise.all([postgres.open({ schema, url: relay.url }), postgres.open({ schema })]);
    await Promise.all([rival.append('ann', 'taken', 0, ['same']), rival.append('ann', 'doomed', 0, ['old'])]);
    const cut = relay.cutNext('answer');
    const results = Promise.all([
      store.append('ann', 's', 0, ['once']),
      store.append('ann', 'taken', 0, ['same']),
      store.deleteSession('ann', 'doomed'),
      store.putRecord('', 'c', 'k', 'earlier'),
    ]);
    await cut;
    await Promise.all([rival.append('ann', 'doomed', 0, ['new']), rival.putRecord('', 'c', 'k', 'later')]);
    expect(await results).toEqual([true, false, true, undefined]);
    expect(relay.batches.write).toBe(2);
    expect(await Promise.all(['s', 'doomed'].map((id) => recordsOf(store, id)))).toEqual([['once'], ['new']]);
    expect(await store.getRecord('', 'c', 'k')).toBe('later');
  });

  test('a batch that arrives after it was sent again does nothing', async () => {
    const relay = await startRelay(postgres.server);
    const store = await postgres.open({ url: relay.url });
    const cut = relay.cutNext('request');
    for (const value of ['earlier', 'later']) await store.putRecord('', 'c', 'k', value);
    await (await cut)();
    expect(await store.getRecord('', 'c', 'k')).toBe('later');
  });

  test.for([false, true])('calls wait out a restart (kill: %s), and each append is stored once', async (kill) => {
    const store = await postgres.open();
    let isOver = false;
    const writing = times(20, async (session) => {
      const written = [];
      do {
        const seq = written.push(`${session} ${written.length}`) - 1;
        expect(await store.append('ann', `${session}`, seq, written.slice(seq))).toBe(true);
        expect((await store.read('ann', `${session}`, -1)).from).toBe(seq);
      } while (!isOver);
      return written;
    });
    for (let restarts = 0; restarts < 2; restarts++) {
      await sleep(300);
      await postgres.server.restart({ kill });
    }
    isOver = true;
    const written = await writing;
    expect(await times(20, (session) => recordsOf(store, `${session}`))).toEqual(written);
  });

  test('calls fail at their deadline while the server is down, and work once it is back', async () => {
    const store = await postgres.open({ timeoutMs: 1000 });
    await postgres.server.down();
    const results = await Promise.allSettled([store.append('ann', 's', 0, ['a']), store.read('ann', 's', 0)]);
    await postgres.server.up();
    for (const { reason } of results) {
      expect(reason).toMatchObject({
        code: 'STORE_FAILED',
        message: expect.stringMatching(/within 1 s.*ECONNREFUSED/),
      });
    }
    expect(await store.append('ann', 'other', 0, ['a'])).toBe(true);
  });
});

describe('opening and closing', () => {
  test('many replicas can start on an empty database at once', async () => {
    const schema = postgres.newSchema();
    const stores = await times(12, () => postgres.open({ schema }));
    expect((await times(12, (n) => stores[n].append('ann', 's', 0, [`${n}`]))).filter(Boolean)).toHaveLength(1);
    expect(await postgres.sql(`SELECT version FROM ${schema}.rookery_migrations`)).toEqual([{ version: 1 }]);
  });

  test('a newer schema is refused', async () => {
    const schema = postgres.newSchema();
    await postgres.open({ schema });
    await postgres.sql(`INSERT INTO ${schema}.rookery_migrations VALUES (99)`);
    await expect(postgres.open({ schema })).rejects.toThrow(/has version 99.*Upgrade Rookery/);
  });

  test("a schema with another program's tables is left as it is", async () => {
    await postgres.sql('CREATE SCHEMA shop; CREATE TABLE shop.sessions (cart text)');
    await expect(postgres.open({ schema: 'shop' })).rejects.toThrow(/"sessions" already exists/);
    expect(await postgres.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'shop'`)).toHaveLength(1);
  });

  test('a role needs only a schema of its own, which the URL can name', async () => {
    await postgres.sql(`CREATE ROLE app LOGIN PASSWORD 'app-password'; CREATE SCHEMA "user" AUTHORIZATION app`);
    const url = `postgres://app:app-password@127.0.0.1:${postgres.server.port}/postgres?schema=user`;
    await (await postgres.open({ url, schema: undefined })).putRecord('', 'c', 'k', 'v');
    expect(await postgres.sql('SELECT key FROM "user".keyed_records')).toHaveLength(1);
  });

  test('no error or store shows the password', async () => {
    const { url, password, port } = postgres.server;
    const failures = [
      [url.replace(password, `wrong-${password}`), 'STORE_FAILED', /password authentication failed/],
      [url.replace(/postgres$/, password), 'STORE_FAILED', /does not exist/],
      [url.replace(password, `12/${password}`), 'INVALID_OPTION', /percent-encoded/],
      [url.replace(`${port}/`, 'port/'), 'INVALID_OPTION', /Invalid URL/],
      [url.replace('postgres', 'mysql'), 'INVALID_OPTION', /postgres:\/\//],
    ];
    for (const [bad, code, message] of failures) {
      const error = await postgresStore({ url: bad }).catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
      expect(inspect(error, { depth: 9, showHidden: true })).not.toContain(password);
    }
    expect(inspect(await postgres.open(), { depth: 9, showHidden: true })).not.toContain(password);
  });

  test('close waits for calls that were made, and refuses later ones', async () => {
    const store = await postgres.open();
    const [appended] = await Promise.all([store.append('ann', 's', 0, ['a']), store.close()]);
    expect(appended).toBe(true);
    await expect(store.read('ann', 's', 0)).rejects.toThrow(/has been closed/);
  });

  test('as a module, it is opened and closed by the runtime', async () => {
    const url = `${postgres.server.url}?application_name=module&schema=${postgres.newSchema()}`;
    for (const turns of [1, 2]) {
      const { runtime } = await startFleet({ modules: [postgresModule({ url })] });
      const agent = runtime.agent({ id: 'ann' });
      await agent.run('hello', { session: 's' });
      expect(await agent.sessions.messages('s')).toHaveLength(2 * turns);
      await runtime.close();
    }
    await connectionsEnd('module');
  });

  test('an idle store does not keep the process alive', async () => {
    const script = `
      import postgresModule, { postgresStore } from 'rookery/postgres';
      const store = await postgresStore({ url: process.env.URL });
      console.log(await store.append('ann', 's', 0, ['a']));`;
    expect(await runScript(script, { env: { URL: postgres.server.url } })).toMatchObject({
      status: 0,
      stdout: 'true\n',
    });
  });
});
