export interface Blocked {
  limit: string;
  /** Given if the node now has a place in that limit's line in Redis. */
  waitMs?: number | undefined;
}

export interface Waiter {
  /** Tries once, and resolves to what it must wait for, or to nothing if it waits no more. It does not reject. */
  attempt(waitingAt: string): Promise<Blocked | undefined>;
}

interface Bench {
  readonly waiters: Set<Waiter>;
  wake(): void;
}

/**
 * This node's requests that wait for shared limits. For each limit the node takes one place in a line in Redis, and only
 * its first request asks, when it is called or its time has come. So the cost does not grow with the number waiting.
 */
export class WaitingRoom {
  readonly #benches = new Map<string, Bench>();
  readonly #leaveLine: (limit: string) => void;

  constructor(leaveLine: (limit: string) => void) {
    this.#leaveLine = leaveLine;
  }

  hasWaitersAt(limit: string): boolean {
    return this.#benches.has(limit);
  }

  join(limit: string, waiter: Waiter): void {
    const known = this.#benches.get(limit);
    if (known) known.waiters.add(waiter);
    else void this.#serve(limit, new Set([waiter]));
  }

  leave(limit: string, waiter: Waiter): void {
    const bench = this.#benches.get(limit);
    if (!bench) return;
    const [first] = bench.waiters;
    bench.waiters.delete(waiter);
    if (waiter === first) bench.wake();
  }

  /** With no limit, at all of them. */
  wake(limit?: string): void {
    if (limit === undefined) for (const bench of this.#benches.values()) bench.wake();
    else this.#benches.get(limit)?.wake();
  }

  async #serve(limit: string, waiters: Set<Waiter>): Promise<void> {
    let woken = Promise.withResolvers<void>();
    let hasPlace = false;
    this.#benches.set(limit, { waiters, wake: () => woken.resolve() });
    for (const waiter of waiters) {
      let blocked: Blocked | undefined;
      do {
        // Made first, since the call can overtake the answer.
        woken = Promise.withResolvers<void>();
        blocked = await waiter.attempt(limit);
        hasPlace = blocked?.limit === limit;
        if (!hasPlace) break;
        const timer = setTimeout(woken.resolve, blocked?.waitMs);
        await woken.promise;
        clearTimeout(timer);
      } while (waiters.has(waiter));
      if (waiters.delete(waiter) && blocked) this.join(blocked.limit, waiter);
    }
    this.#benches.delete(limit);
    if (hasPlace) this.#leaveLine(limit);
  }
}
