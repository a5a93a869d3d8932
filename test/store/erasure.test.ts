import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { Workspace } from 'rookery';
import { expect, test, vi } from 'vitest';
import { tempFolder } from '../support/process.js';
import { open } from './open.js';

/** Where a database's header has the version of SQLite that last wrote it. */
const LAST_WRITER_AT = 96;

const AGENTS = Array.from({ length: 20 }, (_, index) => `agent-${index}`);
const secretOf = (agent) => `secret-of-${agent}.`;

function agentsWithTextIn(dir) {
  const files = ['rookery.db', 'rookery.db-wal'].map((name) => readFileSync(join(dir, name)));
  return AGENTS.filter((agent) => files.some((bytes) => bytes.includes(secretOf(agent))));
}

/** Texts of many sizes, with the agents mixed, so that SQLite has to move rows between pages. */
const mixed = (count) =>
  Array.from({ length: count }, (_, index) => {
    const agent = AGENTS[Math.floor(Math.abs(Math.sin(index)) * 1e6) % AGENTS.length];
    return { agent, id: `s${index}`, text: secretOf(agent).repeat(1 + ((index * 37) % (index % 500 ? 20 : 900))) };
  });

async function fill(store, entries) {
  for (const seq of [0, 1]) {
    await Promise.all(entries.map(({ agent, id, text }) => store.append(agent, id, seq, [text])));
    await Promise.all(entries.map(({ agent, id, text }) => store.putRecord(agent, 'notes', id, text.repeat(1 + seq))));
  }
}

test("each purge leaves none of an agent's text, and all of the others'", async () => {
  const dir = tempFolder();
  const { store } = await open(Workspace.dir(dir));
  const entries = mixed(4000);
  await fill(store, entries);
  for (const [index, agent] of AGENTS.slice(0, -1).entries()) {
    await store.purge(agent);
    expect(agentsWithTextIn(dir)).toEqual(AGENTS.slice(index + 1));
  }
  for (const { agent, id, text } of entries.filter(({ agent }) => agent === AGENTS.at(-1))) {
    expect((await store.read(agent, id, 0)).records).toEqual([text, text]);
    expect(await store.getRecord(agent, 'notes', id)).toBe(text + text);
  }
});

test('deleted and expired text soon leaves the files, and its room is used again', async () => {
  const dir = tempFolder();
  const { store } = await open(Workspace.dir(dir));
  const entries = mixed(2000);
  const sizes = [];
  for (const erase of [({ agent, id }) => store.deleteSession(agent, id), () => store.expireSessions(Infinity, 1)]) {
    await fill(store, entries);
    await Promise.all(entries.flatMap((entry) => [erase(entry), store.deleteRecord(entry.agent, 'notes', entry.id)]));
    await vi.waitFor(() => expect(agentsWithTextIn(dir)).toEqual([]), { timeout: 10_000, interval: 300 });
    sizes.push(statSync(join(dir, 'rookery.db')).size);
  }
  expect(sizes[1]).toBeLessThan(sizes[0] * 1.1);
});

test('a purge clears the log of a session that was deleted just before', async () => {
  const dir = tempFolder();
  const { store } = await open(Workspace.dir(dir));
  await store.append(AGENTS[0], 's', 0, [secretOf(AGENTS[0])]);
  await store.deleteSession(AGENTS[0], 's');
  await store.purge(AGENTS[0]);
  expect(agentsWithTextIn(dir)).toEqual([]);
});

test('a store that an older SQLite wrote opens with all that it holds, and without what was left behind', async () => {
  const dir = tempFolder();
  const entries = mixed(4000);
  const odd = ['', 'a\0b', 'ÿ 猫 🐦'];
  const db = new Database(join(dir, 'rookery.db')).exec(`
    PRAGMA application_id = 0x526f6f6b; PRAGMA user_version = 1; PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF;
    CREATE TABLE sessions (agent TEXT NOT NULL, id TEXT NOT NULL, key INTEGER NOT NULL, length INTEGER NOT NULL,
      created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, PRIMARY KEY (agent, id)) STRICT, WITHOUT ROWID;
    CREATE INDEX sessions_by_age ON sessions (updated_at);
    CREATE TABLE transcripts (position INTEGER PRIMARY KEY, size INTEGER NOT NULL, record TEXT NOT NULL) STRICT;
    CREATE TABLE keyed_records (owner TEXT NOT NULL, collection TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
      UNIQUE (owner, collection, key)) STRICT;
    BEGIN`);
  const addSession = db.prepare('INSERT INTO sessions VALUES (?, ?, ?, 2, 1, 1)');
  const addRecord = db.prepare('INSERT INTO transcripts VALUES (? << 24 | ?, ?, ?)');
  const addKeyed = db.prepare(`INSERT INTO keyed_records VALUES (?, 'notes', ?, ?)`);
  const second = (index) => odd[index % odd.length];
  for (const [index, { agent, id, text }] of entries.entries()) {
    addSession.run(agent, id, index + 1);
    addRecord.run(index + 1, 0, text.length, text);
    addKeyed.run(agent, id, second(index) + text);
  }
  for (const index of entries.keys()) addRecord.run(index + 1, 1, second(index).length, second(index));
  const kept = AGENTS.slice(-2);
  for (const agent of AGENTS.slice(0, -2)) {
    db.exec(`
      DELETE FROM transcripts WHERE position >> 24 IN (SELECT key FROM sessions WHERE agent = '${agent}');
      DELETE FROM sessions WHERE agent = '${agent}'; DELETE FROM keyed_records WHERE owner = '${agent}'`);
  }
  db.exec('COMMIT; PRAGMA wal_checkpoint(TRUNCATE)');
  expect(agentsWithTextIn(dir).length).toBeGreaterThan(kept.length);
  db.close();
  const bytes = readFileSync(db.name);
  bytes.writeInt32BE(3_053_000, LAST_WRITER_AT);
  writeFileSync(db.name, bytes);

  const { store } = await open(Workspace.dir(dir));
  expect(readFileSync(db.name).readInt32BE(LAST_WRITER_AT)).toBeGreaterThanOrEqual(3_055_000);
  expect(agentsWithTextIn(dir)).toEqual(kept);
  await store.purge(kept[0]);
  expect(agentsWithTextIn(dir)).toEqual([kept[1]]);
  for (const [index, { agent, id, text }] of entries.entries()) {
    if (agent !== kept[1]) continue;
    expect(await store.append(agent, id, 2, ['more'])).toBe(true);
    expect((await store.read(agent, id, 0)).records).toEqual([text, second(index), 'more']);
    expect(await store.getRecord(agent, 'notes', id)).toBe(second(index) + text);
  }
});
