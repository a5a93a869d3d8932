/** Milliseconds since the epoch, on the clock that shards time their steps by. */
export function now(): number {
  return performance.timeOrigin + performance.now();
}

/** Any number of waits that one signal ends. A listener each would cost time by the square of their number. */
export class Clock implements Disposable {
  readonly #signal: AbortSignal | undefined;
  readonly #sleepers = new Set<() => void>();
  #isDisposed = false;

  constructor(signal: AbortSignal | undefined) {
    this.#signal = signal;
    signal?.addEventListener('abort', this.#wakeAll);
  }

  get isStopped(): boolean {
    return this.#isDisposed || (this.#signal?.aborted ?? false);
  }

  /** Never early, as a bare timer can be, unless the clock is stopped. */
  async until(time: number): Promise<void> {
    while (!this.isStopped && now() < time) await this.#sleep(time - now());
  }

  /** The tool of a request that timed out may still be waiting, and would keep the process alive. */
  [Symbol.dispose](): void {
    this.#isDisposed = true;
    this.#wakeAll();
    this.#signal?.removeEventListener('abort', this.#wakeAll);
  }

  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(Math.max(ms, 1), 2 ** 31 - 1));
      this.#sleepers.add(wake);
    });
  }

  readonly #wakeAll = (): void => {
    for (const wake of this.#sleepers) wake();
  };
}
