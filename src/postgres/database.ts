import { setTimeout as sleep } from 'node:timers/promises';
import type Pg from 'pg';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { masker } from '../protocol/masking.js';
import { invalidOption } from '../protocol/options.js';
import { importPeer } from '../protocol/peer.js';
import { type Settings, WHERE } from './options.js';

/** Asked after a fault that may pass: whether to try again. */
export type Patience = () => boolean;

const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 500;
const CONNECT_MS = 5000;
/** A connection that is silent for this long is given up for a new one. It doubles, in case the query is just slow. */
const FIRST_SILENCE_MS = 10_000;

/**
 * The SQLSTATEs of a lost connection, a transaction that lost a race, a server that is starting or stopping, one with
 * no connection to spare, a lock that was not granted in time, and a primary that has become a standby.
 */
const PASSING = /^(08|40|57P0[1235]|53300|55P03|25006)/;

/** Connections to Postgres. A query is sent again after a fault that may pass, so it must be safe to repeat. */
export class Database {
  /** Quoted, for use in SQL. */
  readonly schema: string;
  /** Why the last query failed, unless one has been answered since. */
  trouble: string | undefined;
  readonly #pg: typeof Pg;
  readonly #pool: Pg.Pool;
  readonly #place: string;
  readonly #timeoutMs: number;
  readonly #mask: (text: string) => string;

  private constructor(pg: typeof Pg, { url, schema, connections, timeoutMs }: Settings) {
    const config = { connectionString: url, fallback_application_name: 'rookery', keepAlive: true };
    let target: Pg.Client;
    try {
      target = new pg.Client(config);
    } catch (thrown) {
      // The error itself may hold the URL.
      throw invalidOption(WHERE, `'url' cannot be used: ${messageOf(thrown)}.`);
    }
    this.schema = `"${schema}"`;
    this.#pg = pg;
    this.#place = `${target.host}:${target.port}`;
    this.#timeoutMs = timeoutMs;
    this.#mask = masker(target.password ? [target.password] : []);
    this.#pool = new pg.Pool({
      ...config,
      max: connections,
      connectionTimeoutMillis: Math.min(CONNECT_MS, timeoutMs),
      idleTimeoutMillis: 60_000,
      allowExitOnIdle: true,
    });
    // An idle connection that breaks is dropped, and the next query makes another.
    this.#pool.on('error', () => {});
  }

  static async create(settings: Settings): Promise<Database> {
    const { default: pg } = await importPeer('The Postgres store', 'pg', () => import('pg'));
    return new Database(pg, settings);
  }

  async query<Row>(text: string, values: unknown[], patience: Patience): Promise<Row[]> {
    for (let attempt = 0; ; attempt++) {
      const query = { text, values, query_timeout: Math.min(FIRST_SILENCE_MS * 2 ** attempt, this.#timeoutMs) };
      try {
        const { rows } = await this.#pool.query(query);
        this.trouble = undefined;
        return rows;
      } catch (thrown) {
        // A host with several addresses fails with an AggregateError, which has no message of its own.
        const problem = messageOf(thrown instanceof AggregateError ? thrown.errors[0] : thrown);
        if (thrown instanceof this.#pg.DatabaseError && !PASSING.test(thrown.code ?? '')) throw this.failure(problem);
        this.trouble = problem;
        await sleep(Math.min(FIRST_BACKOFF_MS * 2 ** attempt, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2));
        if (!patience()) throw this.failure(`${problem}. Check that it is running, and that the URL is right.`);
      }
    }
  }

  failure(problem: string): RookeryError {
    return new RookeryError('STORE_FAILED', `Postgres at ${this.#mask(`${this.#place}: ${problem}`)}`);
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}
