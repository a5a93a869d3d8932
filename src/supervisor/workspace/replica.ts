import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { type Claim, decodeRecord, type TranscriptRecord } from '../../protocol/record.js';
import { ignore } from '../../protocol/rejections.js';
import type { Store } from '../../protocol/store.js';

/** A keyed record for each replica that has had a turn open for longer than a beat. */
const HEARTBEATS = 'replicas';
const DEFAULT_LEASE_MS = 15_000;
const BEATS_A_LEASE = 5;
const FIRST_POLL_MS = 10;
const LONGEST_POLL_MS = 500;

interface Heartbeat<Numbers> {
  beat: number;
  claims: Numbers;
}

type Heard = Heartbeat<Set<number>> | undefined;

export interface SessionEnd {
  length: number;
  last: TranscriptRecord | undefined;
}

export async function readEnd(store: Store, agent: string, session: string): Promise<SessionEnd> {
  const { from, records } = await store.read(agent, session, -1);
  return { length: from + records.length, last: records[0] === undefined ? undefined : decodeRecord(records[0]) };
}

/**
 * This runtime, as one of any number on a host's store. It tells the others which of its open turns are alive, and
 * waits for theirs. That only decides who waits: the store's sequence check is what fences a writer.
 *
 * No clocks are compared. A claim has lapsed once a waiter has watched it for a whole lease and seen no sign of life.
 */
export class Replica {
  readonly #id = randomUUID();
  readonly #store: Store;
  readonly #leaseMs: number;
  readonly #claims = new Set<number>();
  /** Shared by all who wait on one replica. */
  readonly #heard = new LRUCache<string, Promise<Heard>>({ max: 256, ttl: 100 });
  #lastClaim = 0;
  #lastBeat = 0;
  #isOnRecord = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store, leaseMs = DEFAULT_LEASE_MS) {
    this.#store = store;
    this.#leaseMs = leaseMs;
  }

  /** It is kept alive until it is released. */
  claim(): Claim {
    this.#claims.add(++this.#lastClaim);
    this.#timer ??= setInterval(this.#beat, this.#leaseMs / BEATS_A_LEASE).unref();
    return { replica: this.#id, number: this.#lastClaim, leaseMs: this.#leaseMs };
  }

  release({ number }: Claim): void {
    this.#claims.delete(number);
    if (this.#claims.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    if (this.#isOnRecord) this.#erase(this.#id);
    this.#isOnRecord = false;
  }

  /**
   * Waits until no other replica has a live turn open in the session. The caller is first in this runtime's line for
   * that session, so a claim of this runtime's own is one that a failed turn left behind.
   */
  async vacancy(agent: string, session: string, signal: AbortSignal): Promise<SessionEnd> {
    for (;;) {
      const end = await readEnd(this.#store, agent, session);
      const claim = end.last?.claim;
      if (!claim || claim.replica === this.#id) return end;
      const hasMoved = async () => (await this.#store.read(agent, session, end.length + 1, 1)).from !== end.length;
      if (await this.#lapses(claim, hasMoved, signal)) return end;
    }
  }

  /** Only time spent asleep counts as silence, so neither a store that is down nor a pause of this process does. */
  async #lapses(claim: Claim, hasMoved: () => Promise<boolean>, signal: AbortSignal): Promise<boolean> {
    const longestPollMs = Math.min(LONGEST_POLL_MS, claim.leaseMs / BEATS_A_LEASE);
    let last: Heard;
    for (let silentMs = 0, pollMs = FIRST_POLL_MS; silentMs < claim.leaseMs;) {
      // Waiters that kept in step would keep losing to the same rival.
      const ms = pollMs * (0.5 + Math.random() / 2);
      pollMs = Math.min(pollMs * 1.5, longestPollMs);
      await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
      const [moved, heartbeat] = await Promise.all([hasMoved(), this.#heartbeatOf(claim.replica)]);
      if (moved) return false;
      silentMs += ms;
      if (heartbeat?.claims.has(claim.number) && heartbeat.beat !== last?.beat) silentMs = 0;
      last = heartbeat;
    }
    // A live replica would have dropped the claim, or beaten again.
    if (last?.claims.has(claim.number)) this.#erase(claim.replica);
    return true;
  }

  #heartbeatOf(replica: string): Promise<Heard> {
    let heard = this.#heard.get(replica);
    if (heard) return heard;
    heard = this.#store.getRecord('', HEARTBEATS, replica).then((text) => {
      if (text === undefined) return undefined;
      const { beat, claims }: Heartbeat<number[]> = JSON.parse(text);
      return { beat, claims: new Set(claims) };
    });
    this.#heard.set(replica, heard);
    return heard;
  }

  /** One write, however many turns are open. If it fails, the next may not. */
  readonly #beat = (): void => {
    const heartbeat: Heartbeat<number[]> = { beat: ++this.#lastBeat, claims: [...this.#claims] };
    this.#isOnRecord = true;
    this.#store.putRecord('', HEARTBEATS, this.#id, JSON.stringify(heartbeat)).catch(ignore);
  };

  #erase(replica: string): void {
    this.#store.deleteRecord('', HEARTBEATS, replica).catch(ignore);
  }
}
