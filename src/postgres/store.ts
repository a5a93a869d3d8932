import type { Page, SessionInfo, Store, TranscriptSlice } from '../protocol/store.js';
import { checkHistorySize } from '../store/calls.js';
import { fromBytes, toBytea, toBytes } from './bytes.js';
import type { Row, Wire } from './wire.js';

/** A purge deletes this many sessions and keyed records at a time, so that other writes go on between them. */
const PURGE_STEP = 256;

/** A number that Postgres takes as a `bigint`. One that it did not take would fail its whole batch. */
function whole(number: number, least = 0): number {
  return Math.max(least, Math.min(Math.ceil(number), Number.MAX_SAFE_INTEGER));
}

function sessionName(agent: string, session: string) {
  return { owner: toBytea(agent), key: toBytea(session) };
}

function recordName(owner: string, collection: string, key: string) {
  return { owner: toBytea(owner), collection: toBytea(collection), key: toBytea(key) };
}

/** `key` is the least that the page can hold. */
function range({ after, limit }: Page) {
  return { key: after === undefined ? toBytea('') : `${toBytea(after)}00`, take: whole(limit) };
}

export class WireStore implements Store {
  readonly #wire: Wire;

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  /** `times` is for a session that is copied from elsewhere. */
  async append(agent: string, session: string, seq: number, records: string[], times?: SessionInfo): Promise<boolean> {
    const changed = await this.#wire.write({
      op: 'append',
      ...sessionName(agent, session),
      seq: Number.isSafeInteger(seq) ? seq : -1,
      texts: records.map(toBytes),
      sizes: records.map((record) => record.length),
      created_at: times?.createdAt,
      updated_at: times?.updatedAt,
    });
    return changed > 0;
  }

  async read(agent: string, session: string, from: number, limit = Infinity): Promise<TranscriptSlice> {
    const span = { seq: whole(from, Number.MIN_SAFE_INTEGER), take: whole(limit) };
    const rows = await this.#wire.read({ op: 'read', ...sessionName(agent, session), ...span });
    const { a: start, b: size } = rows[0] as Row;
    checkHistorySize(size);
    return { from: start, records: rows.slice(1).map(({ body }) => fromBytes(body)) };
  }

  async listSessions(agent: string, page: Page): Promise<SessionInfo[]> {
    const rows = await this.#wire.read({ op: 'listSessions', owner: toBytea(agent), ...range(page) });
    return rows.map(({ name, a, b }) => ({ id: fromBytes(name), createdAt: a, updatedAt: b }));
  }

  async deleteSession(agent: string, session: string): Promise<boolean> {
    return (await this.#wire.write({ op: 'deleteSession', ...sessionName(agent, session) })) > 0;
  }

  expireSessions(before: number, limit: number): Promise<number> {
    return this.#wire.write({ op: 'expireSessions', updated_at: whole(before), take: whole(limit) });
  }

  async purge(agent: string): Promise<void> {
    const step = { op: 'purge', owner: toBytea(agent), take: PURGE_STEP };
    while ((await this.#wire.write(step)) >= PURGE_STEP);
  }

  async getRecord(owner: string, collection: string, key: string): Promise<string | undefined> {
    const [row] = await this.#wire.read({ op: 'getRecord', ...recordName(owner, collection, key) });
    return row && fromBytes(row.body);
  }

  async putRecord(owner: string, collection: string, key: string, value: string): Promise<void> {
    await this.#wire.write({ op: 'putRecord', ...recordName(owner, collection, key), texts: [toBytes(value)] });
  }

  /** Puts a keyed record unless there is one, and resolves to whether it did. */
  async addRecord(owner: string, collection: string, key: string, value: string): Promise<boolean> {
    const request = { op: 'addRecord', ...recordName(owner, collection, key), texts: [toBytes(value)] };
    return (await this.#wire.write(request)) > 0;
  }

  async deleteRecord(owner: string, collection: string, key: string): Promise<boolean> {
    return (await this.#wire.write({ op: 'deleteRecord', ...recordName(owner, collection, key) })) > 0;
  }

  async listRecords(owner: string, collection: string, page: Page): Promise<{ key: string; value: string }[]> {
    const rows = await this.#wire.read({ op: 'listRecords', ...recordName(owner, collection, ''), ...range(page) });
    return rows.map(({ name, body }) => ({ key: fromBytes(name), value: fromBytes(body) }));
  }

  close(): Promise<void> {
    return this.#wire.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
