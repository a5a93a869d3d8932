import type { AttemptReport } from '../../protocol/attempt.js';
import type { ErrorData, RookeryError } from '../../protocol/errors.js';
import type { Carried, Topic } from '../../protocol/link.js';
import type { ShardEvent, TurnOrder, TurnReport } from '../../protocol/turn.js';
import type { Kit } from '../settings.js';

/** A running turn's place on a shard. */
export interface Placement {
  steer(text: string): void;
  stop(reason: ErrorData): void;
  /** Passes on what a host's own model has written. */
  delta(kind: 'text' | 'reasoning', text: string): void;
}

/** A turn as the shards see it. They end it with exactly one call of `finish` or `fail`. */
export interface Job {
  readonly kit: Kit;
  readonly startedAt: number;
  readonly isParked: boolean;
  readonly stopReason: RookeryError | undefined;
  /** Not set between a crash and the next start. */
  placement: Placement | undefined;
  /** How many shards have died under it. */
  readonly crashes: number;
  order(): TurnOrder;
  carried(): Carried | undefined;
  receive(event: ShardEvent): void;
  /** The answer, or a promise of it. */
  answer(topic: Topic, value: unknown): unknown;
  noteAttempt(report: AttemptReport): void;
  /** Its shard has died: what it was doing for that shard is of no more use. */
  noteCrash(crash: RookeryError): void;
  finish(report: TurnReport): void;
  fail(error: RookeryError): void;
}
