import { RookeryError } from '../../protocol/errors.js';
import type { Connection } from '../queue/connection.js';

/** The share of a lease that is trusted without asking, which leaves room for clocks that run at different rates. */
const TRUSTED = 0.5;

/** A node's hold on a line: BullMQ's lock on that line's job. BullMQ renews it; this only tells whether it stands. */
export class LineLease {
  readonly jobId: string;
  readonly token: string;
  readonly lockKey: string;
  isLost = false;
  readonly #connection: Connection;
  #trustedUntil = 0;

  constructor(connection: Connection, jobId: string, token: string) {
    this.jobId = jobId;
    this.token = token;
    this.lockKey = `${connection.queue.toKey(jobId)}:lock`;
    this.#connection = connection;
  }

  /** Redis said that `leftMs` remained, in answer to a command sent at `askedAt`. */
  note(askedAt: number, leftMs: number): void {
    this.#trustedUntil = askedAt + leftMs * TRUSTED;
  }

  async check(): Promise<void> {
    // It asks again if the answer is stale by the time that it is read.
    while (!this.isLost && performance.now() >= this.#trustedUntil) {
      const askedAt = performance.now();
      const leftMs = await this.#connection.run<number | null>('lease', this.lockKey, this.token);
      if (leftMs === null) this.isLost = true;
      else this.note(askedAt, leftMs);
    }
    if (this.isLost) throw handedOver();
  }
}

export function handedOver(): RookeryError {
  return new RookeryError('STORE_FAILED', 'This node has given the turn up, and another goes on with it.');
}
