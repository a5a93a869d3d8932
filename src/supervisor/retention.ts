import type { Store } from '../protocol/store.js';
import { warn } from '../protocol/warn.js';

export interface Retention {
  /** A session is deleted once nothing has been added to it for this long. */
  maxAgeMs: number;
}

const LONGEST_INTERVAL_MS = 3_600_000;
const SHORTEST_INTERVAL_MS = 100;
/** Small enough that turns' commits get in between. */
const SESSIONS_AT_ONCE = 500;

/** Deletes old sessions, now and then at intervals. */
export class RetentionSweeper {
  readonly #store: Store;
  readonly #maxAgeMs: number;
  readonly #oldestTurnStart: () => number;
  #timer: NodeJS.Timeout | undefined;
  #sweep: Promise<void>;
  #isStopped = false;

  constructor(store: Store, { maxAgeMs }: Retention, oldestTurnStart: () => number) {
    this.#store = store;
    this.#maxAgeMs = maxAgeMs;
    this.#oldestTurnStart = oldestTurnStart;
    this.#sweep = this.#run();
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    return this.#sweep;
  }

  async #run(): Promise<void> {
    try {
      for (let deleted = SESSIONS_AT_ONCE; deleted === SESSIONS_AT_ONCE && !this.#isStopped;) {
        // A session that was live when a running turn began must outlast that turn.
        const before = Math.min(Date.now(), this.#oldestTurnStart()) - this.#maxAgeMs;
        deleted = await this.#store.expireSessions(before, SESSIONS_AT_ONCE);
      }
    } catch (thrown) {
      warn('Old sessions could not be deleted', thrown);
    }
    if (this.#isStopped) return;
    const intervalMs = Math.max(SHORTEST_INTERVAL_MS, Math.min(this.#maxAgeMs / 4, LONGEST_INTERVAL_MS));
    this.#timer = setTimeout(() => {
      this.#sweep = this.#run();
    }, intervalMs).unref();
  }
}
