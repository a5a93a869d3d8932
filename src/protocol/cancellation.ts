import type { RookeryError } from './errors.js';

type Listener = (reason: RookeryError) => void;

/** Stops a turn's waits. It stands in for `AbortSignal`, which is too heavy to give every turn on a shard. */
export class Cancellation {
  reason: RookeryError | undefined;
  #listeners: Listener[] = [];

  cancel(reason: RookeryError): void {
    if (this.reason) return;
    this.reason = reason;
    for (const listener of this.#listeners) listener(reason);
  }

  /** A listener added after cancellation is not called: check `reason` first. */
  subscribe(listener: Listener): void {
    this.#listeners = [...this.#listeners, listener];
  }

  unsubscribe(listener: Listener): void {
    this.#listeners = this.#listeners.filter((other) => other !== listener);
  }
}
