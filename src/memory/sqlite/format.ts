import type { Format } from '../../store/sqlite/format.js';

export const MEMORY_FILE = 'memory.db';

/**
 * The index holds each term as a digest under its namespace's own salt. So every namespace has lists of its own, which
 * no other lengthens or shows through, and no word is in the index. `seq` numbers a namespace's memories, and `key`
 * all of them. Small pages make a list quick to seek in. The id is "Rmem" in ASCII.
 */
export const MEMORY_FORMAT: Format = {
  applicationId: 0x526d656d,
  version: 1,
  schema: `
    CREATE TABLE namespaces (
      key INTEGER PRIMARY KEY,
      name TEXT NOT NULL UNIQUE,
      salt TEXT NOT NULL,
      last_seq INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE memories (
      key INTEGER PRIMARY KEY,
      namespace INTEGER NOT NULL,
      seq INTEGER NOT NULL,
      id TEXT NOT NULL,
      author TEXT,
      created_at INTEGER NOT NULL,
      text TEXT NOT NULL,
      UNIQUE (namespace, id)
    ) STRICT;
    CREATE INDEX memories_by_author ON memories (author) WHERE author IS NOT NULL;
    CREATE VIRTUAL TABLE postings USING fts5 (tokens, tokenize = ascii, detail = none, columnsize = 0);
    INSERT INTO postings (postings, rank) VALUES ('secure-delete', 1), ('pgsz', 1000);
  `,
};
