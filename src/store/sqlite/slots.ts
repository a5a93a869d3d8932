import type { Database } from 'better-sqlite3';

export const SLOTS_SCHEMA = `
  CREATE TABLE slots (key INTEGER PRIMARY KEY, bytes BLOB NOT NULL) STRICT;
  CREATE TABLE free_slots (size INTEGER, key INTEGER, PRIMARY KEY (size, key)) STRICT, WITHOUT ROWID;
`;

/** Ends the text in a slot. UTF-8 never has this byte. */
const FILL = 0xff;
const SMALLEST_STEP = 32;

/** Sizes come four to a doubling. With few of them, slots that are used again in turn lie side by side. */
function sizeFor(text: string): number {
  const needed = Buffer.byteLength(text) + 1;
  const step = Math.max(SMALLEST_STEP, 2 ** (29 - Math.clz32(needed)));
  return Math.ceil(needed / step) * step;
}

function prepare(db: Database) {
  const column = <Value>(sql: string) => db.prepare<unknown[], Value>(sql).pluck();
  return {
    append: db.prepare('INSERT INTO slots (bytes) VALUES (?)'),
    read: column<string>(`SELECT CAST(substr(bytes, 1, instr(bytes, x'ff') - 1) AS TEXT) FROM slots WHERE key = ?`),
    size: column<number>('SELECT length(bytes) FROM slots WHERE key = ?'),
    overwrite: db.prepare('UPDATE slots SET bytes = ? WHERE key = ?'),
    blank: db.prepare('UPDATE slots SET bytes = zeroblob(?) WHERE key = ?'),
    findFree: db
      .prepare<[number, number], [size: number, key: number]>(
        'SELECT size, key FROM free_slots WHERE size BETWEEN ? AND ? ORDER BY size, key LIMIT 1',
      )
      .raw(),
    takeFree: db.prepare('DELETE FROM free_slots WHERE size = ? AND key = ?'),
    addFree: db.prepare('INSERT INTO free_slots VALUES (?, ?)'),
  };
}

/**
 * Text that can be erased for certain. When SQLite rebalances a table, it leaves copies of the rows that it moves, which
 * `secure_delete` never clears. These rows never move: each is appended, keeps its size, and is overwritten in place.
 */
export class Slots {
  readonly #sql: ReturnType<typeof prepare>;

  constructor(db: Database) {
    this.#sql = prepare(db);
  }

  /** Returns the slot's key. A free slot is used if it is at most twice as large as a new one would be. */
  put(text: string): number {
    const least = sizeFor(text);
    const [size = least, key] = this.#sql.findFree.get(least, 2 * least) ?? [];
    const bytes = Buffer.allocUnsafe(size);
    bytes.fill(FILL, bytes.write(text));
    if (key === undefined) return Number(this.#sql.append.run(bytes).lastInsertRowid);
    this.#sql.takeFree.run(size, key);
    this.#sql.overwrite.run(bytes, key);
    return key;
  }

  get(key: number): string {
    const text = this.#sql.read.get(key);
    if (typeof text !== 'string') throw new Error('the database is damaged. Restore it from a backup.');
    return text;
  }

  erase(key: number): void {
    const size = this.#sql.size.get(key);
    this.#sql.blank.run(size, key);
    this.#sql.addFree.run(size, key);
  }
}
