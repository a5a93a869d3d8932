import { LRUCache } from 'lru-cache';
import type { buildConnector, Client as Connection } from 'undici';
import Client from 'undici/lib/dispatcher/client.js';
import type { Address } from '../protocol/endpoint.js';
import { connectorFor } from './connector.js';

export type { Connection };

/** Thousands of connections opened at once overflow a server's backlog, and time out. */
const MAX_OPENING = 128;
/** How long an idle connection is kept, unless the server names a shorter time; then the most it may ask for. */
const IDLE_MS = 4000;
const MAX_IDLE_MS = 60_000;

export interface Borrower {
  /** The connection is the borrower's until it calls `release` or `discard`. */
  onConnection(connection: Connection): void;
}

/** The connections to one origin. Each step takes constant time, whereas undici's pool scans every connection. */
export class Pool {
  readonly #origin: string;
  readonly #options: Connection.Options;
  /** The most recently used is last, so that spare connections stay idle and close. */
  readonly #idle: Connection[] = [];
  readonly #opening = new Set<Connection>();
  readonly #waiting = new Set<Borrower>();
  #queue: Iterator<Borrower, undefined> | undefined;
  #serving = false;

  constructor(origin: string, connect: buildConnector.connector) {
    this.#origin = origin;
    // Deadlines are the borrower's job.
    this.#options = {
      connect,
      headersTimeout: 0,
      bodyTimeout: 0,
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: MAX_IDLE_MS,
    };
  }

  borrow(borrower: Borrower): void {
    const connection = this.#waiting.size === 0 ? this.#take() : undefined;
    if (connection) borrower.onConnection(connection);
    else this.#waiting.add(borrower);
  }

  stopWaiting(borrower: Borrower): void {
    this.#waiting.delete(borrower);
  }

  /** Takes back a connection whose response has been read to its end. */
  release(connection: Connection): void {
    this.#idle.push(connection);
    this.#serveSoon();
  }

  /** Takes back a connection on which nothing was sent. */
  giveBack(connection: Connection): void {
    if (this.#opening.has(connection)) this.discard(connection);
    else this.release(connection);
  }

  discard(connection: Connection): void {
    connection.destroy(ignore);
    if (this.#opening.delete(connection)) this.#serveSoon();
  }

  #take(): Connection | undefined {
    for (let idle = this.#idle.pop(); idle; idle = this.#idle.pop()) if (idle.stats.connected) return idle;
    if (this.#opening.size >= MAX_OPENING) return undefined;
    const connection = new Client(this.#origin, this.#options);
    this.#opening.add(connection);
    return connection.on('connect', this.#onConnect).on('disconnect', this.#onDisconnect);
  }

  readonly #onConnect = (_origin: URL, [connection]: readonly unknown[]): void => {
    if (this.#opening.delete(connection as Connection)) this.#serveSoon();
  };

  readonly #onDisconnect = (_origin: URL, [connection]: readonly unknown[]): void => {
    const at = this.#idle.indexOf(connection as Connection);
    if (at >= 0) this.#idle.splice(at, 1);
  };

  /** Not at once: undici is still in its callback, and has yet to close a connection that cannot be reused. */
  #serveSoon(): void {
    if (this.#serving || this.#waiting.size === 0) return;
    this.#serving = true;
    queueMicrotask(this.#serve);
  }

  readonly #serve = (): void => {
    this.#serving = false;
    while (this.#waiting.size > 0) {
      const connection = this.#take();
      if (!connection) return;
      // One live iterator, since a new one would step over every deleted entry again.
      this.#queue ??= this.#waiting.values();
      const borrower = this.#queue.next().value as Borrower;
      this.#waiting.delete(borrower);
      borrower.onConnection(connection);
    }
    this.#queue = undefined;
  };
}

function ignore(): void {}

/** A pool that is dropped from here needs no closing: its connections close as they fall idle. */
const pools = new LRUCache<string, Pool>({ max: 256 });

export function poolOf(origin: string, { proxyUrl, ca }: Address): Pool {
  const key = proxyUrl || ca ? `${origin} ${proxyUrl} ${ca}` : origin;
  let pool = pools.get(key);
  if (!pool) {
    pool = new Pool(origin, connectorFor(origin, proxyUrl, ca));
    pools.set(key, pool);
  }
  return pool;
}
