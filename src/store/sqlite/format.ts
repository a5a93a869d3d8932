import { closeSync, openSync, readSync } from 'node:fs';
import Database from 'better-sqlite3';

export const DATABASE_FILE = 'rookery.db';

/** A kind of database file. Its header holds the id and the version. */
export interface Format {
  applicationId: number;
  version: number;
  schema: string;
}

/** A record's rowid is its session's key, then this many bits of sequence number: a transcript is one range of rows. */
export const SEQ_BITS = 24;

// A new session's record and its expiry entry go at the end of their trees. Only `sessions` is written at random.
const SCHEMA = `
  CREATE TABLE sessions (
    agent TEXT NOT NULL,
    id TEXT NOT NULL,
    key INTEGER NOT NULL,
    length INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    PRIMARY KEY (agent, id)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX sessions_by_age ON sessions (updated_at);
  CREATE TABLE transcripts (position INTEGER PRIMARY KEY, size INTEGER NOT NULL, record TEXT NOT NULL) STRICT;
  CREATE TABLE keyed_records (
    owner TEXT NOT NULL,
    collection TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    UNIQUE (owner, collection, key)
  ) STRICT;
`;

/** The id is "Rook" in ASCII. */
const STORE_FORMAT: Format = { applicationId: 0x526f6f6b, version: 1, schema: SCHEMA };

/** Before 3.55, SQLite left copies of the rows that it moved between pages, which `secure_delete` never clears. */
const FIRST_CLEAN_SQLITE = 3_055_000;

function checkVersion(version: number, format: Format): void {
  if (version === format.version) return;
  throw new Error(
    `it has format version ${version}, and this Rookery reads version ${format.version}. ` +
      'Upgrade Rookery, or use another folder.',
  );
}

/**
 * Creates the file, private, if it is missing. Otherwise reads its header without SQLite, which would replay a
 * leftover journal into a file that is not ours to change. Returns the version of SQLite that last wrote it.
 */
function checkHeader(file: string, format: Format): number | undefined {
  const header = Buffer.alloc(100);
  const descriptor = openSync(file, 'a+', 0o600);
  try {
    if (readSync(descriptor, header, 0, header.length, 0) === 0) return undefined;
  } finally {
    closeSync(descriptor);
  }
  if (header.toString('latin1', 0, 16) !== 'SQLite format 3\0' || header.readInt32BE(68) !== format.applicationId) {
    throw new Error('it is damaged, or is not a Rookery store. Restore it from a backup, or use another folder.');
  }
  checkVersion(header.readInt32BE(60), format);
  return header.readInt32BE(96);
}

/** Opens or creates the database. The caller holds its folder's lock. */
export function openDatabase(file: string, durable: boolean, format = STORE_FORMAT): Database.Database {
  const lastWriter = checkHeader(file, format) ?? FIRST_CLEAN_SQLITE;
  const db = new Database(file, { timeout: 0 });
  try {
    // Exclusive mode keeps the log's index on the heap, and takes no file lock for each transaction.
    db.exec(`
      PRAGMA locking_mode = EXCLUSIVE;
      PRAGMA synchronous = ${durable ? 'FULL' : 'OFF'};
      PRAGMA cache_size = -2048;
      PRAGMA mmap_size = 0;
      PRAGMA secure_delete = ON;
    `);
    // The schema goes in before the log is turned on, so that the file's own header always names the format.
    const version = db.pragma('user_version', { simple: true }) as number;
    const stamp = `PRAGMA application_id = ${format.applicationId}; PRAGMA user_version = ${format.version};`;
    if (version === 0) db.exec(`BEGIN; ${format.schema} ${stamp} COMMIT`);
    else checkVersion(version, format);
    db.exec(`PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = ${16 * 2 ** 20}`);
    if (lastWriter < FIRST_CLEAN_SQLITE) db.exec('VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
    return db;
  } catch (thrown) {
    db.close();
    throw thrown;
  }
}
