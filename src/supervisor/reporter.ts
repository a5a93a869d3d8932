import { RookeryError } from '../protocol/errors.js';
import { addUsage, noUsage, type Usage } from '../protocol/usage.js';
import { warn } from '../protocol/warn.js';
import type { EventBus } from './event-bus.js';
import type { TurnJob } from './mail/turn-job.js';
import type { Outcome } from './turn-options.js';

/** Counts what happens in the fleet, and tells listeners of each turn, in the async context of that turn's caller. */
export class Reporter {
  readonly #events: EventBus;
  readonly #counts = { completedTurns: 0, failedTurns: 0, shardCrashes: 0, storeRestarts: 0 };
  readonly #usage = noUsage();
  readonly #codesWarnedOf = new Set<string>();

  constructor(events: EventBus) {
    this.#events = events;
    events
      .on('shard-crashed', () => this.#counts.shardCrashes++)
      .on('store-restarted', () => this.#counts.storeRestarts++);
  }

  get totals() {
    return { ...this.#counts, usage: { ...this.#usage } };
  }

  turnStarted(job: TurnJob): void {
    if (this.#events.listenerCount('turn-started') > 0) job.asCaller(() => this.#events.emit('turn-started', job.info));
  }

  /** `ownUsage` leaves out that of sub-agents, whose turns are counted by themselves. */
  turnEnded(job: TurnJob, result: Outcome | RookeryError, ownUsage: Usage): void {
    const hasFailed = result instanceof RookeryError;
    this.#counts[hasFailed ? 'failedTurns' : 'completedTurns']++;
    addUsage(this.#usage, ownUsage);
    if (this.#events.listenerCount('turn-ended') > 0) {
      const end = hasFailed
        ? ({ status: 'failed', error: result } as const)
        : ({ status: 'ok', outcome: result } as const);
      const durationMs = performance.now() - job.sentAt;
      job.asCaller(() => this.#events.emit('turn-ended', { ...job.info, durationMs, ...end }));
    } else if (hasFailed && job.isTold && !this.#codesWarnedOf.has(result.code)) {
      this.#codesWarnedOf.add(result.code);
      warn(
        `A message sent with tell() failed with ${result.code}, and nothing listens for 'turn-ended'`,
        result.message,
      );
    }
  }
}
