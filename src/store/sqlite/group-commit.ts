import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Database } from 'better-sqlite3';

interface Write {
  run(): unknown;
  resolve(result: unknown): void;
  reject(thrown: unknown): void;
}

/** How long erased text may stay in the log when nobody waits for it to go. */
const LINGER_MS = 1000;

/** Runs all the writes of one turn of the event loop in one transaction, and so with one flush to disk. */
export class GroupCommit {
  readonly #db: Database;
  readonly #transact: (group: Write[]) => unknown[];
  #group: Write[] = [];
  #emptying: Promise<void> | undefined;
  #lingering: NodeJS.Timeout | undefined;

  constructor(db: Database) {
    this.#db = db;
    this.#transact = db.transaction((group: Write[]) => group.map((write) => write.run()));
  }

  /** Resolves once `run` is committed. It may be run a second time, after the first was rolled back. */
  write<Result>(run: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#group.push({ run, resolve, reject }) === 1) setImmediate(this.#commitGroup);
    });
  }

  /** Empties the log, once for all who ask in this turn of the event loop. */
  emptyLogSoon(): Promise<void> {
    this.#emptying ??= nextTurn().then(() => {
      this.#emptying = undefined;
      this.#emptyLog();
    });
    return this.#emptying;
  }

  /** Empties the log, once for all who ask in the next second. */
  emptyLogLater(): void {
    this.#lingering ??= setTimeout(() => this.#emptyLog(), LINGER_MS).unref();
  }

  #emptyLog(): void {
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
    try {
      this.#db.pragma('wal_checkpoint(TRUNCATE)');
    } catch {
      // The database has no room to grow. The log stays as it is, and nothing is lost.
    }
  }

  readonly #commitGroup = (): void => {
    const group = this.#group;
    this.#group = [];
    try {
      this.#commit(group);
    } catch {
      // On a full disk, the log may be what has taken the room.
      this.#emptyLog();
      for (const write of group) this.#commitAlone(write);
    }
  };

  #commitAlone(write: Write): void {
    try {
      this.#commit([write]);
    } catch (thrown) {
      write.reject(thrown);
    }
  }

  #commit(group: Write[]): void {
    const results = this.#transact(group);
    for (const [index, write] of group.entries()) write.resolve(results[index]);
  }
}
