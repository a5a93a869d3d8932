import { setTimeout as sleep } from 'node:timers/promises';
import { ChannelError } from './channel.js';

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 60_000;
/** Keeps what a service asks for within what a timer can hold. */
const LONGEST_ASKED_MS = 86_400_000;

export interface RetryOptions {
  /** Ends the waits, with a rejection. It does not stop the first try. */
  signal: AbortSignal;
  /** Hears of each failure, and how many came before it. A throw gives up. */
  onFailure(thrown: unknown, earlier: number): void;
}

/** Tries until it works, with waits that grow, and are never shorter than a service asked for. */
export async function retry<Result>(work: () => Promise<Result>, { signal, onFailure }: RetryOptions): Promise<Result> {
  for (let failures = 0; ; failures++) {
    try {
      return await work();
    } catch (thrown) {
      signal.throwIfAborted();
      onFailure(thrown, failures);
      const askedMs = (thrown instanceof ChannelError && thrown.retryAfterMs) || 0;
      const backOffMs = Math.min(FIRST_WAIT_MS * 2 ** failures, LONGEST_WAIT_MS) * (1 - Math.random() / 4);
      await sleep(Math.max(backOffMs, Math.min(askedMs, LONGEST_ASKED_MS)), undefined, { signal });
    }
  }
}
