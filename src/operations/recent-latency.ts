import { createHistogram } from 'node:perf_hooks';

const WINDOW_MS = 2500;

/** Percentiles of the last few seconds. Windows turn over when they are used, so an idle runtime has no timer. */
export class RecentLatency {
  #current = createHistogram();
  #previous = createHistogram();
  #window = 0;

  record(ms: number): void {
    this.#turnOver();
    this.#current.record(Math.max(1, Math.round(ms * 1000)));
  }

  read(): { p50: number; p99: number } | undefined {
    this.#turnOver();
    const both = createHistogram();
    both.add(this.#previous);
    both.add(this.#current);
    return both.count > 0 ? { p50: both.percentile(50) / 1000, p99: both.percentile(99) / 1000 } : undefined;
  }

  #turnOver(): void {
    const window = Math.floor(performance.now() / WINDOW_MS);
    if (window === this.#window) return;
    this.#previous = window === this.#window + 1 ? this.#current : createHistogram();
    this.#current = createHistogram();
    this.#window = window;
  }
}
