import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';

const LOCK_FILE = 'rookery.lock';

export interface Lock {
  release(): void;
}

export function isBusy(thrown: unknown): boolean {
  return thrown instanceof Database.SqliteError && thrown.code.startsWith('SQLITE_BUSY');
}

/**
 * Locks `dir` until it is released or this thread ends, or returns undefined if someone else holds it. The lock is an
 * exclusive transaction on an empty database.
 *
 * Only SQLite may open the file: closing any descriptor of it drops the whole process's POSIX lock, which SQLite
 * knows to avoid among its own connections.
 */
export function tryLock(dir: string, waitMs: number): Lock | undefined {
  const file = join(dir, LOCK_FILE);
  const db = new Database(file, { timeout: waitMs });
  try {
    chmodSync(file, 0o600);
    db.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
    return { release: () => db.close() };
  } catch (thrown) {
    db.close();
    if (isBusy(thrown)) return undefined;
    throw thrown;
  }
}
