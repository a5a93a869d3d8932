import type { ErrorData, RookeryError } from '../../protocol/errors.js';
import type { Carried, Topic } from '../../protocol/link.js';
import type { ShardEvent, TurnOrder, TurnReport } from '../../protocol/turn.js';
import type { Settings } from '../settings.js';

/** A running turn's place on a shard. */
export interface Placement {
  steer(text: string): void;
  stop(reason: ErrorData): void;
}

/** A turn as the shards see it. They end it with exactly one call of `finish` or `fail`. */
export interface Job {
  readonly settings: Settings;
  readonly startedAt: number;
  /** Not set between a crash and the next start. */
  placement: Placement | undefined;
  /** How many shards have died under it. */
  crashes: number;
  order(): TurnOrder;
  carried(): Carried | undefined;
  receive(event: ShardEvent): void;
  /** The answer, or a promise of it. */
  answer(topic: Topic, value: unknown): unknown;
  /** Tells the host tools that it is running that nobody waits for them. */
  abandonCalls(reason: RookeryError): void;
  finish(report: TurnReport): void;
  fail(error: RookeryError): void;
}
