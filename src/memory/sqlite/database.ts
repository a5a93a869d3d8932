import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Database } from 'better-sqlite3';
import type { Page } from '../../protocol/store.js';
import { openDatabase } from '../../store/sqlite/format.js';
import { GroupCommit } from '../../store/sqlite/group-commit.js';
import type { StoredMemory } from '../engine.js';
import { Ranking } from '../search/ranking.js';
import { queryTermsOf } from '../search/terms.js';
import { MEMORY_FORMAT } from './format.js';
import { type Namespace, Postings } from './postings.js';

/** A purge deletes at most so many memories, or about so much text, at a time. Other calls go on between. */
const PURGE_STEP = 128;
const PURGE_STEP_LENGTH = 16_000;

interface Row {
  key: number;
  namespaceKey: number;
  namespace: string;
  id: string;
  author: string | null;
  createdAt: number;
  text: string;
}

function prepare(db: Database) {
  const rows = <Result>(sql: string) => db.prepare<unknown[], Result>(sql);
  const memories = `SELECT m.key, n.key AS namespaceKey, name AS namespace, id, author, created_at AS createdAt, text
    FROM memories m JOIN namespaces n ON n.key = m.namespace`;
  return {
    namespace: rows<Namespace>('SELECT key, salt, last_seq AS lastSeq FROM namespaces WHERE name = ?'),
    addNamespace: db.prepare('INSERT INTO namespaces VALUES (NULL, ?, ?, 1)'),
    growNamespace: db.prepare('UPDATE namespaces SET last_seq = last_seq + 1 WHERE name = ?'),
    dropIfEmpty: db.prepare(
      `DELETE FROM namespaces WHERE key = @namespaceKey
       AND NOT EXISTS (SELECT 1 FROM memories WHERE namespace = @namespaceKey)`,
    ),
    add: db.prepare('INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?)'),
    delete: db.prepare('DELETE FROM memories WHERE key = ?'),
    byKey: rows<Row>(`${memories} WHERE m.key = ?`),
    byId: rows<Row>(`${memories} WHERE name = ? AND id = ?`),
    byAuthor: rows<Row>(`${memories} WHERE author = ? LIMIT ${PURGE_STEP}`),
    page: rows<Row>(`${memories} WHERE name = ? AND id > ? ORDER BY id LIMIT ?`),
  };
}

function memoryOf({ namespace, id, text, author, createdAt }: Row): StoredMemory {
  return { namespace, id, text, createdAt, ...(author !== null && { author }) };
}

/** Blocks on the disk, so it belongs on the memory thread. Every method may be run a second time. */
export class MemoryDatabase {
  readonly #db: Database;
  readonly #sql: ReturnType<typeof prepare>;
  readonly #postings: Postings;
  readonly #commits: GroupCommit;

  constructor(file: string) {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    this.#db = openDatabase(file, true, MEMORY_FORMAT);
    this.#db.pragma('cache_size = -16384');
    this.#db.pragma('temp_store = MEMORY');
    this.#sql = prepare(this.#db);
    this.#postings = new Postings(this.#db);
    this.#commits = new GroupCommit(this.#db);
  }

  remember(memory: StoredMemory): Promise<StoredMemory> {
    const { namespace: name, id, text, author, createdAt } = memory;
    return this.#commits.write(() => {
      const kept = this.#sql.byId.get(name, id);
      if (kept) return memoryOf(kept);
      if (this.#sql.growNamespace.run(name).changes === 0) {
        this.#sql.addNamespace.run(name, randomBytes(12).toString('hex'));
      }
      const namespace = this.#sql.namespace.get(name) as Namespace;
      const { lastInsertRowid } = this.#sql.add.run(namespace.key, namespace.lastSeq, id, author, createdAt, text);
      this.#postings.add(namespace, Number(lastInsertRowid), text);
      return memory;
    });
  }

  recall(names: readonly string[], query: string, limit: number): StoredMemory[] {
    const terms = queryTermsOf(query);
    const ranking = new Ranking<number>(limit);
    for (const name of names) {
      const namespace = this.#sql.namespace.get(name);
      if (namespace) this.#postings.search(namespace, terms, ranking);
    }
    const memories = ranking.shortlist().map((key) => memoryOf(this.#sql.byKey.get(key) as Row));
    return ranking.best(memories);
  }

  list(name: string, { after = '', limit }: Page): StoredMemory[] {
    return this.#sql.page.all(name, after, limit).map(memoryOf);
  }

  async forget(name: string, id: string): Promise<boolean> {
    const wasKept = await this.#commits.write(() => this.#delete(this.#sql.byId.all(name, id)));
    if (wasKept) await this.#commits.emptyLogSoon();
    return wasKept;
  }

  /** Resolves to whether it deleted any. Once there are none left, the log is emptied of them too. */
  async purgeSome(author: string): Promise<boolean> {
    if (await this.#commits.write(() => this.#delete(this.#nextToPurge(author)))) return true;
    this.#db.pragma('wal_checkpoint(TRUNCATE)');
    return false;
  }

  close(): void {
    this.#db.close();
  }

  #nextToPurge(author: string): Row[] {
    const rows = [];
    let length = 0;
    for (const row of this.#sql.byAuthor.iterate(author)) {
      rows.push(row);
      length += row.text.length;
      if (length >= PURGE_STEP_LENGTH) break;
    }
    return rows;
  }

  #delete(rows: Row[]): boolean {
    for (const { key } of rows) this.#postings.delete(key);
    for (const { key, namespaceKey } of rows) {
      this.#sql.delete.run(key);
      this.#sql.dropIfEmpty.run({ namespaceKey });
    }
    return rows.length > 0;
  }
}
