import { closeSync, openSync, readSync } from 'node:fs';
import Database from 'better-sqlite3';
import { SLOTS_SCHEMA } from './slots.js';

export const DATABASE_FILE = 'rookery.db';

/** A kind of database file. Its header holds the id and the version. */
export interface Format {
  applicationId: number;
  version: number;
  schema: string;
  /** For each older version that can be read, the SQL that brings it to this one. */
  upgrades?: Readonly<Record<number, string>>;
}

/** A record's rowid is its session's key, then this many bits of sequence number: a transcript is one range of rows. */
export const SEQ_BITS = 24;

const RECORDS_SCHEMA = `
  ${SLOTS_SCHEMA}
  CREATE TABLE transcripts (position INTEGER PRIMARY KEY, size INTEGER NOT NULL, slot INTEGER NOT NULL) STRICT;
  CREATE TABLE keyed_records (
    owner TEXT NOT NULL,
    collection TEXT NOT NULL,
    key TEXT NOT NULL,
    slot INTEGER NOT NULL,
    PRIMARY KEY (owner, collection, key)
  ) STRICT, WITHOUT ROWID;
`;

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
  ${RECORDS_SCHEMA}
`;

/** Version 1 had each text in its row. Slots are numbered in the order that they are added, and a dropped page is zeroed. */
const FROM_VERSION_1 = `
  ALTER TABLE transcripts RENAME TO old_transcripts;
  ALTER TABLE keyed_records RENAME TO old_keyed_records;
  ${RECORDS_SCHEMA}
  INSERT INTO slots (bytes) SELECT CAST(record || x'ff' AS BLOB) FROM old_transcripts ORDER BY position;
  INSERT INTO transcripts SELECT position, size, row_number() OVER (ORDER BY position) FROM old_transcripts;
  INSERT INTO slots (bytes) SELECT CAST(value || x'ff' AS BLOB) FROM old_keyed_records ORDER BY rowid;
  INSERT INTO keyed_records
    SELECT owner, collection, key, (SELECT count(*) FROM transcripts) + row_number() OVER (ORDER BY rowid)
    FROM old_keyed_records;
  DROP TABLE old_transcripts;
  DROP TABLE old_keyed_records;
`;

/** The id is "Rook" in ASCII. */
const STORE_FORMAT: Format = { applicationId: 0x526f6f6b, version: 2, schema: SCHEMA, upgrades: { 1: FROM_VERSION_1 } };

function checkVersion(version: number, format: Format): void {
  if (version === format.version || format.upgrades?.[version]) return;
  throw new Error(
    `it has format version ${version}, and this Rookery reads version ${format.version}. ` +
      'Upgrade Rookery, or use another folder.',
  );
}

/**
 * Creates the file, private, if it is missing. Otherwise reads its header without SQLite, which would replay a
 * leftover journal into a file that is not ours to change.
 */
function checkHeader(file: string, format: Format): void {
  const header = Buffer.alloc(100);
  const descriptor = openSync(file, 'a+', 0o600);
  try {
    if (readSync(descriptor, header, 0, header.length, 0) === 0) return;
  } finally {
    closeSync(descriptor);
  }
  if (header.toString('latin1', 0, 16) !== 'SQLite format 3\0' || header.readInt32BE(68) !== format.applicationId) {
    throw new Error('it is damaged, or is not a Rookery store. Restore it from a backup, or use another folder.');
  }
  checkVersion(header.readInt32BE(60), format);
}

/** Opens, creates or upgrades the database. The caller holds its folder's lock. */
export function openDatabase(file: string, durable: boolean, format = STORE_FORMAT): Database.Database {
  checkHeader(file, format);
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
    if (version !== 0) checkVersion(version, format);
    const change = version === 0 ? format.schema : format.upgrades?.[version];
    if (change) db.exec(`BEGIN; ${change} ${stamp} COMMIT; PRAGMA wal_checkpoint(TRUNCATE)`);
    db.exec(`PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = ${16 * 2 ** 20}`);
    return db;
  } catch (thrown) {
    db.close();
    throw thrown;
  }
}
