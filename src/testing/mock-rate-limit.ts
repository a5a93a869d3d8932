/** A token bucket for each key. It holds one second's worth, as real servers allow no burst of a whole minute's. */
export class RateLimit {
  readonly #perMs: number;
  readonly #capacity: number;
  readonly #buckets = new Map<string, { tokens: number; at: number }>();

  constructor(requestsPerMinute: number) {
    this.#perMs = requestsPerMinute / 60_000;
    this.#capacity = Math.max(requestsPerMinute / 60, 1);
  }

  /** Returns 0 for a request that is let through, else the milliseconds until one would be. */
  take(key: string): number {
    const at = performance.now();
    const bucket = this.#buckets.get(key) ?? { tokens: this.#capacity, at };
    const tokens = Math.min(bucket.tokens + (at - bucket.at) * this.#perMs, this.#capacity);
    if (tokens < 1) return Math.ceil((1 - tokens) / this.#perMs);
    this.#buckets.set(key, { tokens: tokens - 1, at });
    return 0;
  }
}
