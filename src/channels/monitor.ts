import { messageOf } from '../protocol/errors.js';
import { printable } from '../protocol/printable.js';
import { warn } from '../protocol/warn.js';

/** Since the channel started. */
export interface ChannelCounts {
  accepted: number;
  duplicates: number;
  refused: number;
  /** Messages whose whole reply was sent, even if it only told of a failure. */
  answered: number;
  failedTurns: number;
  /** Replies that were given up on. */
  undelivered: number;
}

type Stage = 'receiving' | 'store' | 'agent' | 'sending';

const WARNING_INTERVAL_MS = 60_000;

/** Counts what a channel does, and tells the operator what goes wrong: of each kind, once a minute at most. */
export class Monitor {
  readonly counts: ChannelCounts = {
    accepted: 0,
    duplicates: 0,
    refused: 0,
    answered: 0,
    failedTurns: 0,
    undelivered: 0,
  };
  readonly #name: string;
  readonly #problems = new Map<string, string>();
  readonly #warnedAt = new Map<string, number>();

  constructor(name: string) {
    this.#name = name;
  }

  /** The oldest that has not passed. */
  get problem(): string | undefined {
    return this.#problems.values().next().value;
  }

  /** It stands until `key` is cleared, so that one chat's success does not hide another's trouble. */
  report(key: string, stage: Stage, problem: string): void {
    this.#problems.set(key, problem);
    this.#warn(stage, 'is held up', problem);
  }

  clear(key: string): void {
    this.#problems.delete(key);
  }

  noteLoss(count: 'failedTurns' | 'undelivered', what: string, thrown: unknown): void {
    this.counts[count]++;
    this.#warn(count, what, messageOf(thrown));
  }

  #warn(kind: string, what: string, why: string): void {
    if (Date.now() - (this.#warnedAt.get(kind) ?? 0) < WARNING_INTERVAL_MS) return;
    this.#warnedAt.set(kind, Date.now());
    warn(`Channel '${this.#name}' ${what}`, printable(why));
  }
}
