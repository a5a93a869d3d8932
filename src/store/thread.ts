import { dirname, join } from 'node:path';
import type { MessagePort } from 'node:worker_threads';
import Database from 'better-sqlite3';
import { asRookeryError, type ErrorData, messageOf, RookeryError, toErrorData } from '../protocol/errors.js';
import { workspaceLocked } from './owner.js';
import { type Connection, serveStore } from './serve.js';
import { DATABASE_FILE, openDatabase } from './sqlite/format.js';
import { isBusy, tryLock } from './sqlite/lock.js';
import { SqliteStore } from './sqlite/store.js';
import { sweep, withdrawNotice } from './sqlite/sweep.js';

export interface StoreFolder {
  dir: string;
  ephemeral: boolean;
}

/** Two runtimes that start together can each block the other for an instant. With a short wait, one of them wins. */
const RIVAL_WAIT_MS = 50;
/** Nobody else wants an ephemeral workspace's lock but a sweep, which gives it back. */
const SWEEP_WAIT_MS = 5000;

export function openFailure(thrown: unknown, dir: string): RookeryError {
  if (isBusy(thrown)) return workspaceLocked(dir);
  const context = `Cannot open ${join(dir, DATABASE_FILE)}`;
  if (thrown instanceof Database.SqliteError && /^SQLITE_(CORRUPT|NOTADB)/.test(thrown.code)) {
    const message = `${context}: ${messageOf(thrown)}. Restore it from a backup, or use another folder.`;
    return new RookeryError('STORE_FAILED', message, { cause: thrown });
  }
  return asRookeryError(thrown, 'STORE_FAILED', context);
}

/** What the store thread offers the supervisor. It ends by exiting, which closes whatever it still has open. */
export class StoreThread {
  readonly #connections = new Map<number, Connection>();
  #open: { store: SqliteStore; close(): void } | undefined;
  #sweeping: Promise<void> | undefined;

  /** Returns its error as data, since Comlink would drop the code. */
  open({ dir, ephemeral }: StoreFolder): ErrorData | undefined {
    try {
      const lock = tryLock(dir, ephemeral ? SWEEP_WAIT_MS : RIVAL_WAIT_MS);
      if (!lock) throw workspaceLocked(dir);
      withdrawNotice(dir);
      const db = openDatabase(join(dir, DATABASE_FILE), !ephemeral);
      const close = (): void => {
        db.close();
        lock.release();
      };
      this.#open = { store: new SqliteStore(db), close };
    } catch (thrown) {
      return toErrorData(openFailure(thrown, dir));
    }
    if (ephemeral) this.#sweeping = sweep(dirname(dir));
    return undefined;
  }

  serve(id: number, port: MessagePort): void {
    if (this.#open) this.#connections.set(id, serveStore(port, this.#open.store));
  }

  async fence(id: number): Promise<void> {
    await this.#connections.get(id)?.close();
    this.#connections.delete(id);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#sweeping, ...Array.from(this.#connections.keys(), (id) => this.fence(id))]);
    this.#open?.close();
    process.exit();
  }
}
