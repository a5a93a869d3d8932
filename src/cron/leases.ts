import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Store } from '../protocol/store.js';
import { ignore } from '../supervisor/deferred.js';

/** No agent can have this id. */
const OWNER = 'cron.leases';

/** The right to run one job. It renews itself until it is released. */
export class Lease {
  /** The last holder fell silent, perhaps in the middle of a run. */
  readonly wasAbandoned: boolean;
  readonly #store: Store;
  readonly #name: string;
  readonly #token: string;
  readonly #timer: NodeJS.Timeout;
  #renewal: Promise<boolean> | undefined;

  constructor(store: Store, name: string, token: string, renewMs: number, wasAbandoned: boolean) {
    this.wasAbandoned = wasAbandoned;
    this.#store = store;
    this.#name = name;
    this.#token = token;
    this.#timer = setInterval(() => this.renew().catch(ignore), renewMs).unref();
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
      .then((isHeld) => isHeld && this.#store.deleteSession(OWNER, this.#name))
      .catch(ignore);
  }

  async #extend(): Promise<boolean> {
    const { from, records } = await this.#store.read(OWNER, this.#name, -1);
    return records[0] === this.#token && this.#store.append(OWNER, this.#name, from + 1, [this.#token]);
  }
}

/**
 * A lease is a transcript whose last record is its holder's token, so the store's sequence check picks one holder. It
 * has run out once this runtime has seen it stand still for `leaseMs`: no two clocks are ever compared.
 */
export class Leases {
  readonly #store: Store;
  readonly #leaseMs: number;
  readonly #sightings = new LRUCache<string, { state: string; at: number }>({ max: 100_000 });

  constructor(store: Store, leaseMs: number) {
    this.#store = store;
    this.#leaseMs = leaseMs;
  }

  /** Gives nothing while another has it. */
  async acquire(name: string): Promise<Lease | undefined> {
    const askedAt = performance.now();
    const { from, records } = await this.#store.read(OWNER, name, -1);
    const isTaken = records.length > 0;
    if (isTaken && askedAt - this.#firstSeen(name, `${from} ${records[0]}`) < this.#leaseMs) return undefined;
    const token = randomUUID();
    if (!(await this.#store.append(OWNER, name, from + records.length, [token]))) return undefined;
    this.#sightings.delete(name);
    return new Lease(this.#store, name, token, this.#leaseMs / 4, isTaken);
  }

  #firstSeen(name: string, state: string): number {
    const known = this.#sightings.get(name);
    if (known?.state === state) return known.at;
    const at = performance.now();
    this.#sightings.set(name, { state, at });
    return at;
  }
}
