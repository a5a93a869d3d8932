import { chmodSync, rmSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import Database from 'better-sqlite3';
import { asRookeryError, RookeryError } from '../protocol/errors.js';
import type { Price, Usage } from '../protocol/usage.js';
import { Account, type Balance } from './account.js';

/** `input` and `result` are JSON. Rows are numbered from 1. */
export type StoredRow = [number: number, id: string, input: string];
export type FinishedRow = [id: string, input: string, result: string];
export type Ending = 'ok' | 'cutShort' | 'failed';
export type Tally = Record<Ending, number>;

/** What is kept of the job as a whole. */
interface Facts {
  /** Names the job on a queue, once it has been on one. */
  id: string;
  /** What the results depend on, by the name that a refusal gives it. */
  settings: Record<string, string>;
  /** The input was read to its end, and not only to a limit. */
  isWhole: boolean;
  balance: Balance;
  /** The hashes of the output that was last written, and of the one that it was to replace. */
  outputs: string[];
}

const APPLICATION_ID = 0x526b4231;
const PAGE_ROWS = 256;
const PAGE_SIZE = 2 ** 20;

const TABLES = `
  PRAGMA application_id = ${APPLICATION_ID};
  CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE rows (number INTEGER PRIMARY KEY, id TEXT, place INTEGER NOT NULL, input TEXT NOT NULL);
  CREATE UNIQUE INDEX ids ON rows (id) WHERE id IS NOT NULL;
  CREATE TABLE results (number INTEGER PRIMARY KEY, ending TEXT NOT NULL, result TEXT NOT NULL);`;

const TRIES = 'CREATE TABLE IF NOT EXISTS tries (number INTEGER PRIMARY KEY, failed INTEGER NOT NULL)';

const ID = `coalesce(id, CAST(number AS TEXT))`;

function openDatabase(path: string): Database.Database {
  const db = new Database(path, { timeout: 0 });
  try {
    // The lock is held until the connection closes or its process dies.
    db.exec('PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE');
    if (db.pragma('application_id', { simple: true }) !== APPLICATION_ID) {
      if (db.prepare('SELECT 1 FROM sqlite_schema').get()) throw new Error('it is some other database');
      db.exec(TABLES);
      if (path) chmodSync(path, 0o600);
    }
    db.exec(TRIES);
    db.exec('COMMIT; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -4096');
    // A checkpoint blocks the event loop on the disk, so they are made rare.
    db.pragma('wal_autocheckpoint = 16384');
    return db;
  } catch (thrown) {
    db.close();
    throw thrown;
  }
}

/** A job's rows and results, in a SQLite file that one run holds at a time. An empty path gives a temporary one. */
export class Journal implements AsyncDisposable {
  /** It is saved by each `record`. */
  readonly account: Account;
  readonly #path: string;
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();
  #group: { results: [number, Ending, string][]; failedTries: number[]; committed: Promise<void> } | undefined;
  #log: Promise<FileHandle> | undefined;

  constructor(path: string, price?: Price) {
    this.#path = path;
    try {
      this.#db = openDatabase(path);
    } catch (thrown) {
      if (thrown instanceof Database.SqliteError && thrown.code.startsWith('SQLITE_BUSY')) {
        throw new RookeryError('OUTPUT_CONFLICT', `Another run holds ${path}. Wait for it, or choose another output.`);
      }
      throw asRookeryError(thrown, 'OUTPUT_CONFLICT', `${path} cannot be used as the job's journal`);
    }
    this.account = new Account(this.get('balance'), price);
  }

  get<Name extends keyof Facts>(name: Name): Facts[Name] | undefined {
    const value = this.#sql('SELECT value FROM facts WHERE name = ?').pluck().get(name);
    return value === undefined ? undefined : JSON.parse(value as string);
  }

  set<Name extends keyof Facts>(name: Name, value: Facts[Name]): void {
    this.#sql('REPLACE INTO facts VALUES (?, ?)').run(name, JSON.stringify(value));
  }

  /** Keeps all that `work` writes, or none of it. */
  async atomically<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#db.exec('BEGIN');
    try {
      const result = await work();
      this.#db.exec('COMMIT');
      return result;
    } finally {
      if (this.#db.inTransaction) this.#db.exec('ROLLBACK');
    }
  }

  /** Forgets rows and their results, from this one on. */
  forgetRows(first: number): void {
    for (const table of ['rows', 'results']) this.#sql(`DELETE FROM ${table} WHERE number >= ?`).run(first);
    this.set('isWhole', false);
  }

  forgetFailures(lastRow: number): void {
    this.#sql(`DELETE FROM results WHERE ending = 'failed' AND number <= ?`).run(lastRow);
  }

  rowCount(): number {
    return this.#sql('SELECT coalesce(max(number), 0) FROM rows').pluck().get() as number;
  }

  inputOf(number: number): string | undefined {
    return this.#sql('SELECT input FROM rows WHERE number = ?').pluck().get(number) as string | undefined;
  }

  /** If the id is taken, adds nothing, and returns the place of the row that has it. */
  addRow(number: number, id: string | null, place: number, input: string): number | undefined {
    if (this.#sql('INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?)').run(number, id, place, input).changes) return;
    return this.#sql('SELECT place FROM rows WHERE id = ?').pluck().get(id) as number;
  }

  tally(lastRow = Number.MAX_SAFE_INTEGER): Tally {
    const counts = ['ok', 'cutShort', 'failed'].map(
      (ending) => `count(*) FILTER (WHERE ending = '${ending}') AS ${ending}`,
    );
    return this.#sql(`SELECT ${counts.join()} FROM results WHERE number <= ?`).get(lastRow) as Tally;
  }

  /** The rows that have no result, in order. Results may be recorded meanwhile. */
  *pending(lastRow: number): Generator<StoredRow> {
    const select = this.#sql(
      `SELECT number, ${ID}, input FROM rows LEFT JOIN results USING (number)
       WHERE number > ? AND number <= ? AND ending IS NULL ORDER BY number`,
    ).raw();
    for (let after = 0; ;) {
      const page: StoredRow[] = [];
      let size = 0;
      for (const row of select.iterate(after, lastRow) as Iterable<StoredRow>) {
        size += row[2].length;
        after = row[0];
        if (page.push(row) === PAGE_ROWS || size > PAGE_SIZE) break;
      }
      if (page.length === 0) return;
      yield* page;
    }
  }

  /** In order. Nothing may be written meanwhile. */
  finished(): Iterable<FinishedRow> {
    const select = this.#sql(`SELECT ${ID}, input, result FROM results JOIN rows USING (number) ORDER BY number`);
    return select.raw().iterate() as Iterable<FinishedRow>;
  }

  /**
   * Adds what a turn used, and its result if it has one. All that arrive in one turn of the event loop share a commit.
   * Once this resolves they survive the process; after `sync`, the machine too.
   */
  record(usage: Usage | undefined, result?: [number: number, ending: Ending, result: string]): Promise<void> {
    if (usage) this.account.add(usage);
    this.#group ??= { results: [], failedTries: [], committed: new Promise(setImmediate).then(() => this.#commit()) };
    if (result) this.#group.results.push(result);
    return this.#group.committed;
  }

  /** As `record`, for a try that leaves its row with no result. */
  recordFailedTry(number: number, usage: Usage | undefined): Promise<void> {
    const committed = this.record(usage);
    this.#group?.failedTries.push(number);
    return committed;
  }

  /** Over all runs. */
  failedTries(number: number): number {
    return (this.#sql('SELECT failed FROM tries WHERE number = ?').pluck().get(number) as number | undefined) ?? 0;
  }

  /** Flushes every commit so far to the disk. SQLite would block the event loop to do so. */
  async sync(): Promise<void> {
    this.#log ??= open(`${this.#path}-wal`, 'r+');
    await (await this.#log).datasync();
  }

  /** A journal that holds nothing worth keeping is deleted. */
  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#log?.catch(() => undefined))?.close();
    const { inputTokens, costUsd } = this.account.balance.usage;
    const isKnownElsewhere = this.get('outputs') ?? this.get('id');
    const isWorthless = !this.#sql('SELECT 1 FROM results').get() && !inputTokens && !costUsd && !isKnownElsewhere;
    // It goes while the lock is held, so that it cannot be another run's by then.
    if (isWorthless && this.#path) rmSync(this.#path, { force: true });
    this.#db.close();
    if (isWorthless && this.#path) rmSync(`${this.#path}-wal`, { force: true });
  }

  #commit(): void {
    const { results = [], failedTries = [] } = this.#group ?? {};
    this.#group = undefined;
    const insert = this.#sql('INSERT INTO results VALUES (?, ?, ?)');
    const countTry = this.#sql('INSERT INTO tries VALUES (?, 1) ON CONFLICT DO UPDATE SET failed = failed + 1');
    try {
      this.#sql('BEGIN').run();
      for (const result of results) insert.run(result);
      for (const number of failedTries) countTry.run(number);
      this.set('balance', this.account.balance);
      this.#sql('COMMIT').run();
    } catch (thrown) {
      if (this.#db.inTransaction) this.#db.exec('ROLLBACK');
      throw asRookeryError(thrown, 'STORE_FAILED', `${this.#path} cannot be written`);
    }
  }

  #sql(source: string): Database.Statement {
    let statement = this.#statements.get(source);
    if (!statement) {
      statement = this.#db.prepare(source);
      this.#statements.set(source, statement);
    }
    return statement;
  }
}
