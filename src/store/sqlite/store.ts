import type { Database } from 'better-sqlite3';
import { RookeryError } from '../../protocol/errors.js';
import type { Page, SessionInfo, Store, TranscriptSlice } from '../../protocol/store.js';
import { checkHistorySize, sliceStart } from '../calls.js';
import { SEQ_BITS } from './format.js';
import { GroupCommit } from './group-commit.js';

const MAX_RECORDS = 2 ** SEQ_BITS;

/** A purge deletes this many sessions or keyed records at a time, so that other writes go on between them. */
const PURGE_STEP = 256;

interface SessionRow {
  agent: string;
  id: string;
  key: number;
}

function prepare(db: Database) {
  const column = <Value>(sql: string) => db.prepare<unknown[], Value>(sql).pluck();
  const rows = <Row>(sql: string) => db.prepare<unknown[], Row>(sql);
  // Numbers are bound as floats, which would round a position past 2 ** 53. Bit operators make them integers.
  const tail = `transcripts WHERE position >= (@key << ${SEQ_BITS} | @from) AND position < (@key << ${SEQ_BITS}) + (@to | 0)`;
  const session = 'agent = ? AND id = ?';
  const keyed = 'keyed_records WHERE owner = ? AND collection = ?';
  return {
    lastKey: column<number | null>(`SELECT max(position) >> ${SEQ_BITS} FROM transcripts`),
    addRecord: db.prepare(`INSERT INTO transcripts VALUES (? << ${SEQ_BITS} | ?, ?, ?)`),
    tailSize: column<number>(`SELECT total(size) FROM ${tail}`),
    tail: column<string>(`SELECT record FROM ${tail} ORDER BY position`),
    deleteTail: db.prepare(`DELETE FROM ${tail}`),

    addSession: db.prepare('INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?, ?, ?)'),
    session: rows<{ key: number; length: number }>(`SELECT key, length FROM sessions WHERE ${session}`),
    growSession: db.prepare(`UPDATE sessions SET length = ?, updated_at = ? WHERE ${session}`),
    deleteSession: db.prepare(`DELETE FROM sessions WHERE ${session}`),
    sessionsBefore: rows<SessionRow>(
      'SELECT agent, id, key FROM sessions WHERE updated_at < ? ORDER BY updated_at LIMIT ?',
    ),
    sessionsOf: rows<SessionRow>(`SELECT agent, id, key FROM sessions WHERE agent = ? LIMIT ${PURGE_STEP}`),
    listSessions: rows<SessionInfo>(
      `SELECT id, created_at AS createdAt, updated_at AS updatedAt FROM sessions
       WHERE agent = ? AND id >= ? ORDER BY id LIMIT ?`,
    ),

    getKeyed: column<string>(`SELECT value FROM ${keyed} AND key = ?`),
    putKeyed: db.prepare(
      'INSERT INTO keyed_records VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value',
    ),
    deleteKeyed: db.prepare(`DELETE FROM ${keyed} AND key = ?`),
    purgeKeyed: db.prepare(
      `DELETE FROM keyed_records WHERE rowid IN (SELECT rowid FROM keyed_records WHERE owner = ? LIMIT ${PURGE_STEP})`,
    ),
    listKeyed: rows<{ key: string; value: string }>(
      `SELECT key, value FROM ${keyed} AND key >= ? ORDER BY key LIMIT ?`,
    ),
  };
}

/** The least key that a page can hold. */
function firstKey({ after }: Page): string {
  return after === undefined ? '' : `${after}\0`;
}

/** Blocks on the disk, so it belongs on the store thread. */
export class SqliteStore implements Store {
  readonly #sql: ReturnType<typeof prepare>;
  readonly #commits: GroupCommit;
  #lastKey: number;

  constructor(db: Database) {
    this.#sql = prepare(db);
    this.#commits = new GroupCommit(db);
    this.#lastKey = this.#sql.lastKey.get() ?? 0;
  }

  append(agent: string, session: string, expectedSeq: number, records: string[]): Promise<boolean> {
    return this.#commits.write(() => {
      if (records.length === 0) return (this.#sql.session.get(agent, session)?.length ?? 0) === expectedSeq;
      const key = this.#reserve(agent, session, expectedSeq, expectedSeq + records.length);
      if (key === undefined) return false;
      let seq = expectedSeq;
      for (const record of records) this.#sql.addRecord.run(key, seq++, record.length, record);
      return true;
    });
  }

  async read(agent: string, session: string, from: number, limit = Infinity): Promise<TranscriptSlice> {
    const { key, length } = this.#sql.session.get(agent, session) ?? { key: 0, length: 0 };
    const start = sliceStart(from, length);
    const tail = { key, from: start, to: Math.min(start + limit, length) };
    if (tail.from === length) return { from: length, records: [] };
    checkHistorySize(this.#sql.tailSize.get(tail) ?? 0);
    return { from: tail.from, records: this.#sql.tail.all(tail) };
  }

  async listSessions(agent: string, page: Page): Promise<SessionInfo[]> {
    return this.#sql.listSessions.all(agent, firstKey(page), page.limit);
  }

  deleteSession(agent: string, id: string): Promise<boolean> {
    return this.#commits.write(() => {
      const found = this.#sql.session.get(agent, id);
      if (found) this.#deleteSessions([{ agent, id, key: found.key }]);
      return found !== undefined;
    });
  }

  expireSessions(before: number, limit: number): Promise<number> {
    return this.#commits.write(() => this.#deleteSessions(this.#sql.sessionsBefore.all(before, limit)));
  }

  async purge(agent: string): Promise<void> {
    const step = () => this.#deleteSessions(this.#sql.sessionsOf.all(agent)) + this.#sql.purgeKeyed.run(agent).changes;
    while ((await this.#commits.write(step)) >= PURGE_STEP);
    // Even if nothing was left to delete, the log may hold what was deleted or replaced before.
    await this.#commits.emptyLogSoon();
  }

  async getRecord(owner: string, collection: string, key: string): Promise<string | undefined> {
    return this.#sql.getKeyed.get(owner, collection, key);
  }

  async putRecord(owner: string, collection: string, key: string, value: string): Promise<void> {
    await this.#commits.write(() => this.#sql.putKeyed.run(owner, collection, key, value));
  }

  deleteRecord(owner: string, collection: string, key: string): Promise<boolean> {
    return this.#commits.write(() => {
      const wasKept = this.#sql.deleteKeyed.run(owner, collection, key).changes > 0;
      if (wasKept) this.#commits.emptyLogLater();
      return wasKept;
    });
  }

  async listRecords(owner: string, collection: string, page: Page): Promise<{ key: string; value: string }[]> {
    return this.#sql.listKeyed.all(owner, collection, firstKey(page), page.limit);
  }

  /** Sets a session's length, if it is `expected` now, and returns its key. */
  #reserve(agent: string, session: string, expected: number, length: number): number | undefined {
    const now = Date.now();
    let key: number | undefined;
    if (expected === 0) {
      if (this.#sql.addSession.run(agent, session, this.#lastKey + 1, length, now, now).changes === 0) return undefined;
      key = ++this.#lastKey;
    } else {
      const found = this.#sql.session.get(agent, session);
      if (found?.length !== expected) return undefined;
      this.#sql.growSession.run(length, now, agent, session);
      key = found.key;
    }
    if (length <= MAX_RECORDS) return key;
    throw new RookeryError('TOO_LARGE', `A session holds at most ${MAX_RECORDS} records. Start a new session.`);
  }

  #deleteSessions(sessions: SessionRow[]): number {
    for (const { agent, id, key } of sessions) {
      this.#sql.deleteTail.run({ key, from: 0, to: MAX_RECORDS });
      this.#sql.deleteSession.run(agent, id);
      this.#commits.emptyLogLater();
    }
    return sessions.length;
  }
}
