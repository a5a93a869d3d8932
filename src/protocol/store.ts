export interface SessionInfo {
  id: string;
  /** Milliseconds since the epoch. */
  createdAt: number;
  updatedAt: number;
}

/** Pages through keys in a fixed order. Pass the last key of one page as `after` to get the next. */
export interface Page {
  after?: string | undefined;
  limit: number;
}

/** Consecutive records of one transcript. */
export interface TranscriptSlice {
  /** The sequence number of `records[0]`. With no records, the transcript's length. */
  from: number;
  records: string[];
}

/**
 * Where transcripts and keyed records are kept. A transcript is a list of opaque strings, numbered from 0. A write
 * that has resolved is durable, and is seen by every later read. `storeContract` in `rookery/testing` checks an
 * implementation.
 */
export interface Store {
  /**
   * Adds all of `records`, atomically, if the transcript holds exactly `expectedSeq` records. Otherwise writes nothing
   * and resolves to `false`.
   */
  append(agent: string, session: string, expectedSeq: number, records: string[]): Promise<boolean>;
  /**
   * Reads from record `from` to the end, or at most `limit` records. A negative `from` counts from the end, as in
   * `Array.slice`. An unknown session is an empty one.
   */
  read(agent: string, session: string, from: number, limit?: number): Promise<TranscriptSlice>;
  /** The agent's sessions, by id. */
  listSessions(agent: string, page: Page): Promise<SessionInfo[]>;
  /** Resolves to whether there was such a session. */
  deleteSession(agent: string, session: string): Promise<boolean>;
  /** Deletes up to `limit` sessions, of any agent, last appended to before `before`. Resolves to how many. */
  expireSessions(before: number, limit: number): Promise<number>;
  /** Deletes the agent's sessions and keyed records. */
  purge(agent: string): Promise<void>;

  /** Keyed records. `owner` is an agent's id, or `''` for the runtime's own. */
  getRecord(owner: string, collection: string, key: string): Promise<string | undefined>;
  putRecord(owner: string, collection: string, key: string, value: string): Promise<void>;
  deleteRecord(owner: string, collection: string, key: string): Promise<boolean>;
  listRecords(owner: string, collection: string, page: Page): Promise<{ key: string; value: string }[]>;
}
