import type { Database } from 'better-sqlite3';

const SMALLEST = 32;
/** Ends the text in a slot. UTF-8 never has this byte. */
const FILL = 0xff;

function prepare(db: Database) {
  const column = <Value>(sql: string) => db.prepare<unknown[], Value>(sql).pluck();
  return {
    append: db.prepare('INSERT INTO slots (bytes) VALUES (?)'),
    read: column<Buffer>('SELECT bytes FROM slots WHERE key = ?'),
    overwrite: db.prepare('UPDATE slots SET bytes = ? WHERE key = ?'),
    blank: column<number>('UPDATE slots SET bytes = zeroblob(length(bytes)) WHERE key = ? RETURNING length(bytes)'),
    findFree: column<number>('SELECT key FROM free_slots WHERE size = ? LIMIT 1'),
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

  /** Returns the slot's key. */
  put(text: string): number {
    const size = Math.max(SMALLEST, 2 ** Math.ceil(Math.log2(Buffer.byteLength(text) + 1)));
    const bytes = Buffer.allocUnsafe(size).fill(FILL);
    bytes.write(text);
    const key = this.#sql.findFree.get(size);
    if (key === undefined) return Number(this.#sql.append.run(bytes).lastInsertRowid);
    this.#sql.takeFree.run(size, key);
    this.#sql.overwrite.run(bytes, key);
    return key;
  }

  get(key: number): string {
    const bytes = this.#sql.read.get(key) as Buffer;
    return bytes.toString('utf8', 0, bytes.indexOf(FILL));
  }

  erase(key: number): void {
    this.#sql.addFree.run(this.#sql.blank.get(key), key);
  }
}
