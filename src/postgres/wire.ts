import { randomUUID } from 'node:crypto';
import { RookeryError } from '../protocol/errors.js';
import { inMiB, LIMITS } from '../protocol/limits.js';
import { Batcher } from './batcher.js';
import { bytesIn } from './bytes.js';
import { Database } from './database.js';
import { migrate } from './migrate.js';
import type { Settings } from './options.js';

/** The schema's `request` type. Names are `bytea` literals. */
export interface Request {
  op: string;
  /** An agent's id, for a session. */
  owner?: string;
  collection?: string;
  /** A session's id, or a record's key. */
  key?: string;
  seq?: number;
  take?: number;
  texts?: Buffer[];
  sizes?: number[];
  created_at?: number | undefined;
  updated_at?: number | undefined;
}

/** A row of `read_batch`. Each op fills the columns that it needs. */
export interface Row {
  n: number;
  a: number;
  b: number;
  name: Buffer;
  body: Buffer;
}

/** An entry of a Postgres index holds 2,704 bytes, headers included. */
const LONGEST_NAME_BYTES = 2600;
/** A record comes back as one string, with two digits a byte, and this keeps that well within what V8 allows. */
const LARGEST_WRITE_BYTES = 120 * 2 ** 20;
/** A wrong address should be reported soon, so a store waits less to open than a call waits. */
const OPENING_MS = 5000;

/** A batch's requests as JSON, and all their texts end to end, which Postgres takes with no parsing. */
function pack(requests: Request[]): [json: string, texts: Buffer] {
  let end = 1;
  const place = ({ length }: Buffer): number => {
    end += length;
    return end - length;
  };
  const numbered = requests.map(({ texts, ...request }, n) => ({
    ...request,
    n,
    starts: texts?.map(place),
    lengths: texts?.map(({ length }) => length),
  }));
  return [JSON.stringify(numbered), Buffer.concat(requests.flatMap(({ texts }) => texts ?? []))];
}

/** Carries requests to the schema's functions in batches. Each write takes effect once, in the order it was made. */
export class Wire {
  readonly #db: Database;
  readonly #writes: Batcher<Request, number | string>;
  readonly #reads: Batcher<Request, Row[]>;
  #closed: Promise<void> | undefined;

  private constructor(db: Database, { connections, timeoutMs }: Settings) {
    this.#db = db;
    const writer = randomUUID();
    let batches = 0;
    const lateness = () => {
      const reason = db.trouble ? ` (${db.trouble})` : '';
      return db.failure(`no answer within ${timeoutMs / 1000} s${reason}. Check that it is running.`);
    };
    this.#writes = new Batcher({
      lanes: 1,
      timeoutMs,
      lateness,
      async send(requests, patience) {
        const sql = `SELECT ${db.schema}.write_batch($1, $2, $3, $4)::text AS outcomes`;
        const [row] = await db.query(sql, [writer, ++batches, ...pack(requests)], patience);
        return JSON.parse((row as { outcomes: string }).outcomes);
      },
    });
    this.#reads = new Batcher({
      lanes: connections - 1,
      timeoutMs,
      lateness,
      async send(requests, patience) {
        const sql = `SELECT * FROM ${db.schema}.read_batch($1, $2)`;
        const answers = requests.map((): Row[] => []);
        const rows = await db.query<Row>(sql, [pack(requests)[0], LIMITS.historySize], patience);
        for (const row of rows) answers[row.n]?.push(row);
        return answers;
      },
    });
  }

  static async open(settings: Settings): Promise<Wire> {
    const db = await Database.create(settings);
    const deadline = performance.now() + Math.min(OPENING_MS, settings.timeoutMs);
    const patience = () => performance.now() < deadline;
    try {
      await migrate(db, patience);
      // A row matters only while its batch may still be sent again. A writer that lives on makes a new one.
      await db.query(`DELETE FROM ${db.schema}.writers WHERE seen_at < now() - interval '30 days'`, [], patience);
    } catch (thrown) {
      await db.close();
      throw thrown;
    }
    return new Wire(db, settings);
  }

  read(request: Request): Promise<Row[]> {
    this.#checkOpen();
    return this.#reads.call(request, request.key?.length ?? 0);
  }

  /** Resolves to how many sessions or keyed records it changed. */
  async write(request: Request): Promise<number> {
    this.#checkOpen();
    const { owner, collection, key, texts } = request;
    const nameBytes = bytesIn([owner, collection, key].filter((part) => part !== undefined));
    const textBytes = texts?.reduce((sum, { length }) => sum + length, 0) ?? 0;
    if (texts && nameBytes > LONGEST_NAME_BYTES) {
      const limit = `In Postgres, a key and its owner and collection hold at most ${LONGEST_NAME_BYTES} bytes together`;
      throw new RookeryError('TOO_LARGE', `${limit}, and these hold ${nameBytes}. Use a shorter key.`);
    }
    if (textBytes > LARGEST_WRITE_BYTES) {
      const limit = `One write to Postgres holds at most ${inMiB(LARGEST_WRITE_BYTES)}`;
      throw new RookeryError('TOO_LARGE', `${limit}, and this one holds ${inMiB(textBytes)}. Store less at a time.`);
    }
    // A write to many rows goes alone, since among others it would lock them out of order.
    const outcome = await this.#writes.call(request, key === undefined ? Infinity : nameBytes + textBytes);
    if (typeof outcome === 'string') throw this.#db.failure(outcome);
    return outcome;
  }

  close(): Promise<void> {
    this.#closed ??= Promise.all([this.#writes.drain(), this.#reads.drain()]).then(() => this.#db.close());
    return this.#closed;
  }

  #checkOpen(): void {
    if (this.#closed) throw new RookeryError('STORE_FAILED', 'This Postgres store has been closed. Open another.');
  }
}
