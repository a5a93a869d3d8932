import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Store } from '../protocol/store.js';

type Transcript = [owner: string, session: string];

interface Sighting {
  length: number;
  token: string | undefined;
  /** When it was first seen so. */
  at: number;
}

export const DEFAULT_LEASE_MS = 20_000;
/** At this many records a holder starts its transcript afresh, so that a lease can be held for ever. */
const LONGEST_TRANSCRIPT = 200;

/** How often to look at a lease that another holds. */
export function pollMsOf(leaseMs: number): number {
  return Math.min(1000, leaseMs / 4);
}

/** One runtime's sole right to something. It renews itself until it is released. */
export class Lease {
  /** The last holder fell silent, perhaps in the middle of its work. */
  readonly wasAbandoned: boolean;
  readonly #store: Store;
  readonly #transcript: Transcript;
  readonly #leaseMs: number;
  readonly #token = randomUUID();
  #heldUntil = 0;
  #timer: NodeJS.Timeout | undefined;
  #renewal: Promise<boolean> | undefined;

  private constructor(store: Store, transcript: Transcript, leaseMs: number, wasAbandoned: boolean) {
    this.wasAbandoned = wasAbandoned;
    this.#store = store;
    this.#transcript = transcript;
    this.#leaseMs = leaseMs;
  }

  /** Gives nothing unless the transcript still has `length` records. */
  static async take(store: Store, transcript: Transcript, leaseMs: number, length: number): Promise<Lease | undefined> {
    const lease = new Lease(store, transcript, leaseMs, length > 0);
    if (!(await lease.#sign(length))) return undefined;
    lease.#timer = setInterval(() => lease.renew().catch(() => {}), leaseMs / 4).unref();
    return lease;
  }

  /** It was renewed so lately that no other runtime can have taken it. This asks nothing of the store. */
  get isHeld(): boolean {
    return performance.now() < this.#heldUntil;
  }

  /** Resolves to whether it is still held. */
  renew(): Promise<boolean> {
    this.#renewal ??= this.#extend().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** Never rejects: a lease that cannot be given back runs out. */
  async release(): Promise<void> {
    clearInterval(this.#timer);
    await this.renew()
      .then((isHeld) => isHeld && this.#store.deleteSession(...this.#transcript))
      .catch(() => {});
  }

  async #extend(): Promise<boolean> {
    const { from, records } = await this.#store.read(...this.#transcript, -1);
    let isHeld = records[0] === this.#token && (await this.#sign(from + 1));
    if (isHeld && from >= LONGEST_TRANSCRIPT) isHeld = await this.#startAfresh();
    if (!isHeld) this.#heldUntil = 0;
    return isHeld;
  }

  /** After a failure the transcript may be empty, and so free to take. */
  #startAfresh(): Promise<boolean> {
    return this.#store
      .deleteSession(...this.#transcript)
      .then(() => this.#sign(0))
      .catch(() => false);
  }

  async #sign(length: number): Promise<boolean> {
    const askedAt = performance.now();
    const isSigned = await this.#store.append(...this.#transcript, length, [this.#token]);
    if (isSigned) this.#heldUntil = askedAt + this.#leaseMs;
    return isSigned;
  }
}

/**
 * A lease is a transcript whose last record is its holder's token, so the store's sequence check picks one holder. It
 * has run out once this runtime has seen it stand still for `leaseMs`: no two clocks are ever compared.
 */
export class Leases {
  readonly #store: Store;
  readonly #owner: string;
  readonly #leaseMs: number;
  readonly #sightings = new LRUCache<string, Sighting>({ max: 100_000 });

  constructor(store: Store, module: string, leaseMs: number) {
    this.#store = store;
    // No agent can have this id.
    this.#owner = `${module}.leases`;
    this.#leaseMs = leaseMs;
  }

  /** Gives nothing while another has it. */
  async acquire(name: string): Promise<Lease | undefined> {
    const askedAt = performance.now();
    const { from, records } = await this.#store.read(this.#owner, name, -1);
    const [token] = records;
    const length = from + records.length;
    const last = this.#sightings.get(name);
    const isUnchanged = last?.length === length && last.token === token;
    if (!isUnchanged) this.#sightings.set(name, { length, token, at: performance.now() });
    // A long transcript that has just gone may be one that its holder is starting afresh.
    const isFree = token
      ? isUnchanged && askedAt - last.at >= this.#leaseMs
      : !last || last.length < LONGEST_TRANSCRIPT / 2;
    if (!isFree) return undefined;
    this.#sightings.delete(name);
    return Lease.take(this.#store, [this.#owner, name], this.#leaseMs, length);
  }
}
