import { RookeryError } from '../../protocol/errors.js';
import type { Job } from './job.js';
import type { ShardLink } from './shard-link.js';

const FIRST_BACKOFF_MS = 25;
const MAX_BACKOFF_MS = 1000;
/** A crash this long after the last one starts the back-off afresh. */
const CALM_MS = 10_000;
const MAX_FAILED_STARTS = 3;

export interface SlotOwner {
  startShard(delayMs: number): ShardLink;
  /** The slot's thread has died, and can no longer reach the store. These jobs were running on it. */
  crashed(slot: ShardSlot, suspects: Job[], reason: string): void;
  /** The same, where its threads keep dying before they serve. */
  cannotStart(jobs: Job[], reason: string): void;
}

export function workerCrashed(what: string, reason: string): RookeryError {
  return new RookeryError('WORKER_CRASHED', `${what} (${reason}).`);
}

/** A place for a shard. Its thread starts on first use, and is replaced, with back-off, when it dies. */
export class ShardSlot {
  link: ShardLink | undefined;
  readonly #owner: SlotOwner;
  #recentCrashes = 0;
  #lastCrashAt = -Infinity;
  #failedStarts = 0;
  /** Resolves when every thread that this slot has had is gone. */
  #allEnded: Promise<unknown> = Promise.resolve();

  constructor(owner: SlotOwner) {
    this.#owner = owner;
  }

  open(): ShardLink {
    if (this.link) return this.link;
    const isCalm = this.#recentCrashes <= 1 || performance.now() - this.#lastCrashAt > CALM_MS;
    const delayMs = isCalm ? 0 : Math.min(FIRST_BACKOFF_MS * 2 ** (this.#recentCrashes - 2), MAX_BACKOFF_MS);
    const link = this.#owner.startShard(delayMs);
    const ended = link.thread.ended.then((reason) => this.#onEnd(link, reason));
    this.#allEnded = this.#allEnded.then(() => ended);
    this.link = link;
    return link;
  }

  /** Ends the thread, which must have no jobs. The slot can be opened again. */
  async close(): Promise<void> {
    this.link?.thread.end('it was closed');
    this.link = undefined;
    await this.#allEnded;
  }

  #onEnd(link: ShardLink, reason: string): void {
    if (link !== this.link) return;
    this.link = undefined;
    const now = performance.now();
    this.#recentCrashes = now - this.#lastCrashAt > CALM_MS ? 1 : this.#recentCrashes + 1;
    this.#lastCrashAt = now;
    this.#failedStarts = link.thread.isServing ? 0 : this.#failedStarts + 1;

    const jobs = link.jobs();
    for (const job of jobs) job.placement = undefined;
    if (this.#failedStarts < MAX_FAILED_STARTS) this.#owner.crashed(this, jobs, reason);
    else this.#owner.cannotStart(jobs, reason);
  }
}
