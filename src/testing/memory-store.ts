import type { Page, SessionInfo, Store, TranscriptSlice } from '../protocol/store.js';
import { sliceStart } from '../store/calls.js';

interface Session {
  records: string[];
  createdAt: number;
  updatedAt: number;
}

function pageOf<Value>(map: Map<string, Value> | undefined, { after, limit }: Page): [string, Value][] {
  return [...(map ?? [])]
    .filter(([key]) => after === undefined || key > after)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .slice(0, limit);
}

/** A `Store` on the heap: for tests, and to read before writing your own. */
export class MemoryStore implements Store {
  /** By agent, then id. */
  readonly #sessions = new Map<string, Map<string, Session>>();
  /** By owner, then collection, then key. */
  readonly #records = new Map<string, Map<string, Map<string, string>>>();

  async append(agent: string, session: string, expectedSeq: number, records: string[]): Promise<boolean> {
    const now = Date.now();
    const stored = this.#sessions.get(agent)?.get(session) ?? { records: [], createdAt: now, updatedAt: now };
    if (stored.records.length !== expectedSeq) return false;
    if (records.length === 0) return true;
    for (const record of records) stored.records.push(record);
    stored.updatedAt = now;
    this.#sessions.getOrInsert(agent, new Map()).set(session, stored);
    return true;
  }

  async read(agent: string, session: string, from: number, limit?: number): Promise<TranscriptSlice> {
    const records = this.#sessions.get(agent)?.get(session)?.records ?? [];
    return { from: sliceStart(from, records.length), records: records.slice(from).slice(0, limit) };
  }

  async listSessions(agent: string, page: Page): Promise<SessionInfo[]> {
    return pageOf(this.#sessions.get(agent), page).map(([id, { createdAt, updatedAt }]) => ({
      id,
      createdAt,
      updatedAt,
    }));
  }

  async deleteSession(agent: string, session: string): Promise<boolean> {
    return this.#sessions.get(agent)?.delete(session) ?? false;
  }

  async expireSessions(before: number, limit: number): Promise<number> {
    let expired = 0;
    for (const sessions of this.#sessions.values()) {
      for (const [id, { updatedAt }] of sessions) {
        if (expired === limit) return expired;
        if (updatedAt < before && sessions.delete(id)) expired++;
      }
    }
    return expired;
  }

  async purge(agent: string): Promise<void> {
    this.#sessions.delete(agent);
    this.#records.delete(agent);
  }

  async getRecord(owner: string, collection: string, key: string): Promise<string | undefined> {
    return this.#records.get(owner)?.get(collection)?.get(key);
  }

  async putRecord(owner: string, collection: string, key: string, value: string): Promise<void> {
    this.#records.getOrInsert(owner, new Map()).getOrInsert(collection, new Map()).set(key, value);
  }

  async deleteRecord(owner: string, collection: string, key: string): Promise<boolean> {
    return this.#records.get(owner)?.get(collection)?.delete(key) ?? false;
  }

  async listRecords(owner: string, collection: string, page: Page): Promise<{ key: string; value: string }[]> {
    return pageOf(this.#records.get(owner)?.get(collection), page).map(([key, value]) => ({ key, value }));
  }
}
