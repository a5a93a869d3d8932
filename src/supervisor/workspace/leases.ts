import type { Store } from '../../protocol/store.js';

/** The right to write a session, which can pass to another process while a turn runs here. */
export interface Lease {
  /** Rejects if these records may not be written, or acted on. */
  check(records: readonly string[]): Promise<void>;
}

/** The leases on a shared store's sessions. A session with none is written freely. */
export class Leases {
  readonly #held = new Map<string, Lease>();

  /** Returns the function that gives it up. */
  hold(agent: string, session: string, lease: Lease): () => void {
    this.#held.set(`${agent}/${session}`, lease);
    return () => this.#held.delete(`${agent}/${session}`);
  }

  /** A lease is checked after the write too: the process may have been paused in between, and a tool runs next. */
  guard(store: Store): Store {
    const append: Store['append'] = async (agent, session, expectedSeq, records) => {
      const lease = this.#held.size > 0 ? this.#held.get(`${agent}/${session}`) : undefined;
      if (!lease) return store.append(agent, session, expectedSeq, records);
      await lease.check(records);
      const isWritten = await store.append(agent, session, expectedSeq, records);
      await lease.check(records);
      return isWritten;
    };
    return { ...store, append };
  }
}

/** By the `store` of an open workspace. Only a stateless one has any, since no other can be shared. */
export const leasesByStore = new WeakMap<Store, Leases>();
