import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Database, Statement } from 'better-sqlite3';
import { RookeryError } from '../../protocol/errors.js';
import type { SessionInfo } from '../../protocol/store.js';
import { readOwner, stateOf, workspaceLocked } from '../owner.js';
import { openFailure } from '../thread.js';
import { DATABASE_FILE, openDatabase, SEQ_BITS } from './format.js';
import { type Lock, tryLock } from './lock.js';

const SLICE_SIZE = 2 ** 20;

export interface StoredSession extends SessionInfo {
  agent: string;
  key: number;
  length: number;
  /** Of all its records. */
  size: number;
}

export interface StoredRecord {
  owner: string;
  collection: string;
  key: string;
  value: string;
}

/** Reads all that a folder workspace's database holds. It has the folder's lock meanwhile, and blocks on the disk. */
export class FolderReader implements Disposable {
  readonly #lock: Lock;
  readonly #db: Database;
  readonly #tail: Statement<[object], string>;

  constructor(dir: string) {
    const file = join(dir, DATABASE_FILE);
    if (!existsSync(file)) {
      throw new RookeryError('INVALID_INPUT', `${dir} is not a workspace: it has no ${DATABASE_FILE}.`);
    }
    const owner = readOwner(dir);
    let lock: Lock | undefined;
    try {
      lock = owner && stateOf(owner) === 'alive' ? undefined : tryLock(dir, 0);
      if (!lock) throw workspaceLocked(dir, 'Stop it first.');
      this.#db = openDatabase(file, true);
    } catch (thrown) {
      lock?.release();
      throw openFailure(thrown, dir);
    }
    this.#lock = lock;
    this.#tail = this.#db
      .prepare<object, string>(
        `SELECT record FROM transcripts
         WHERE position >= (@key << ${SEQ_BITS} | @from) AND position < (@key + 1) << ${SEQ_BITS} ORDER BY position`,
      )
      .pluck();
  }

  sessions(): Iterable<StoredSession> {
    const size = `SELECT total(size) FROM transcripts WHERE position >= key << ${SEQ_BITS} AND position < (key + 1) << ${SEQ_BITS}`;
    const columns = `agent, id, key, length, created_at AS createdAt, updated_at AS updatedAt, (${size}) AS size`;
    return this.#db.prepare<[], StoredSession>(`SELECT ${columns} FROM sessions`).iterate();
  }

  /** About a mebibyte of a transcript, and at least one record. */
  slice({ key, id }: StoredSession, from: number): string[] {
    const records = [];
    let size = 0;
    for (const record of this.#tail.iterate({ key, from })) {
      records.push(record);
      size += record.length;
      if (size >= SLICE_SIZE) break;
    }
    if (records.length > 0) return records;
    throw new RookeryError('STORE_FAILED', `Session '${id}' lacks some of its records. Restore it from a backup.`);
  }

  keyedRecords(): Iterable<StoredRecord> {
    return this.#db.prepare<[], StoredRecord>('SELECT owner, collection, key, value FROM keyed_records').iterate();
  }

  [Symbol.dispose](): void {
    this.#db.close();
    this.#lock.release();
  }
}
